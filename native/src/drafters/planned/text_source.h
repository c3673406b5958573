#pragma once

#include "drafters/planned/sources.h"
#include "drafters/planned/text_matches.h"

namespace speculative {

// Proposes what followed the end of the text earlier in that same text.
class TextSource : public Source {
  public:
    static std::unique_ptr<Source> make(const SourceEnvironment &environment) {
        return std::make_unique<TextSource>(environment.options.tree_expansion);
    }

    explicit TextSource(Expansion expansion) : expansion_(expansion) {}

    Cursor follow(TokenSpan text, size_t n_known) override;
    Cursor advance(const Cursor &cursor, TokenSpan text) const override;
    void propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const override;

  private:
    // The passage that the text is copying. An edit breaks every exact match, and this keeps the
    // place through it.
    struct Copy {
        uint32_t next = 0;    // the position of the token expected next, or 0 if there is none
        uint16_t run = 0;     // tokens copied since the last difference
        uint8_t strength = 0; // tokens copied lately, less some for each difference
        uint8_t misses = 0;   // differences in a row
    };

    static Cursor pack(SuffixAutomaton::Match match, Copy copy);
    static Copy copy_of(const Cursor &cursor);
    Copy track(Copy copy, SuffixAutomaton::Match match, TokenSpan text) const;

    Expansion expansion_;
    SuffixAutomaton automaton_;
    Copy copy_;
};

} // namespace speculative

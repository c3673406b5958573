#pragma once

#include "drafters/planned/copy.h"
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
    Expansion expansion_;
    SuffixAutomaton automaton_;
    Copy copy_;
};

} // namespace speculative

#pragma once

#include "index/suffix_automaton.h"
#include "plan/source.h"

namespace speculative {

// Proposes what followed the end of the text earlier in that same text.
class TextSource : public Source {
  public:
    Cursor follow(TokenSpan text, size_t n_known) override;
    Cursor advance(const Cursor &cursor, TokenSpan text) const override;
    void propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const override;

  private:
    SuffixAutomaton automaton_;
};

} // namespace speculative

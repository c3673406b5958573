#pragma once

#include "drafters/planned/text_matches.h"
#include "plan/source.h"
#include "store/history.h"

namespace speculative {

// Proposes what followed the end of the text in earlier outputs.
class HistorySource : public Source {
  public:
    HistorySource(const History &history, Expansion expansion)
        : history_(history), expansion_(expansion) {}

    Cursor follow(TokenSpan text, size_t n_known) override;
    Cursor advance(const Cursor &cursor, TokenSpan text) const override;
    void propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const override;

  private:
    Cursor step(const Cursor &cursor, Token token, uint32_t max_hops) const;

    const History &history_;
    Expansion expansion_;
    uint64_t version_ = 0;
    Cursor end_{}; // a match in each generation
};

} // namespace speculative

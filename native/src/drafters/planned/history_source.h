#pragma once

#include "drafters/planned/sources.h"
#include "drafters/planned/text_matches.h"
#include "store/history.h"

namespace speculative {

// Proposes what followed the end of the text in earlier outputs.
class HistorySource : public Source {
  public:
    static std::unique_ptr<Source> make(const SourceEnvironment &environment) {
        return std::make_unique<HistorySource>(environment.scope.get<History>(),
                                               environment.options);
    }

    HistorySource(History &history, const Options &options)
        : history_(history), options_(options) {}

    Cursor follow(TokenSpan text, size_t n_known) override;
    Cursor advance(const Cursor &cursor, TokenSpan text) const override;
    void propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const override;

    void learn_output(TokenSpan text, size_t start) override;

  private:
    Cursor step(const Cursor &cursor, Token token, uint32_t max_hops) const;

    History &history_;
    const Options &options_;
    uint64_t version_ = 0;
    Cursor end_{}; // a match in each generation
};

} // namespace speculative

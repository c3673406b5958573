#pragma once

#include "drafters/planned/copy.h"
#include "drafters/planned/sources.h"

namespace speculative {

// Proposes from the text that a request expects as its answer, and follows it across edits.
class PredictionSource : public Source {
  public:
    static std::unique_ptr<Source> make(const SourceEnvironment & /*environment*/) {
        return std::make_unique<PredictionSource>();
    }

    void open_request(const Request &request) override;

    Cursor follow(TokenSpan text, size_t n_known) override;
    Cursor advance(const Cursor &cursor, TokenSpan text) const override;
    void propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const override;

  private:
    Tokens prediction_; // empty, or after a token that stands for the prompt
    SuffixAutomaton index_;
    Cursor end_{};
    size_t n_followed_ = 0; // 0 until the request's first token
};

} // namespace speculative

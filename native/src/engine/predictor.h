#pragma once

#include "drafters/chain.h"

namespace speculative {

// Drafting with no model: it is told the true text, and counts how well it guessed.
class Predictor {
  public:
    Predictor(const speculative_predictor_host &host, std::shared_ptr<const Corpora> corpora,
              Config config);

    void begin(TokenSpan prompt, const Request &request);
    // Appends `tokens`, and drafts at most `capacity` guesses at what follows them.
    const Draft &step(TokenSpan tokens, size_t capacity);

    const DrafterChain &chain() const { return chain_; }
    const speculative_stats &stats() const { return stats_; }

  private:
    size_t n_vocab_;
    CostProfile profile_;
    ScopeStore knowledge_;
    DrafterChain chain_;
    Tokens history_; // the text before the draft's root
    Draft draft_;
    Drafter *author_ = nullptr;
    speculative_stats stats_{};
};

} // namespace speculative

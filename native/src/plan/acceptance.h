#pragma once

#include "plan/evidence.h"

namespace speculative {

struct Rating {
    Token token;
    float chance;
    const EvidenceKind *kind; // of the evidence that spoke for it most
    float strongest;          // the score that that one alone would give
    Hidden hidden;
};

// Turns evidence into the chance that each token is the next, and learns from what came.
//
// It is a multinomial logistic model whose classes are the proposed tokens and "none of them". A
// token's score sums its evidence, so sources that agree strengthen each other and those that
// disagree compete. A few rectified units add how they qualify each other; only the linear
// weights go on learning.
class AcceptanceModel {
  public:
    // A match says less where recycled logits could have confirmed it and do not.
    explicit AcceptanceModel(bool with_recycling);

    void rate(std::span<const Evidence> evidences, std::vector<Rating> &ratings) const;
    void learn(std::span<const Evidence> evidences, Token actual);

  private:
    void weigh(const Evidence &evidence, Rating &rating) const;

    const SharedWeights &shared_;
    EvidenceWeights Prior::*weights_;
    float bias_;
    std::array<Features, std::size(kPriors)> linear_{};
    std::vector<Rating> rated_;
};

} // namespace speculative

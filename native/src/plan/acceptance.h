#pragma once

#include "plan/evidence.h"

namespace speculative {

struct Rating {
    Token token;
    float chance;
    Witness witness; // the one that spoke for it most
    float strongest; // what that one added to its score
};

struct Weights {
    float bias;
    std::array<Features, static_cast<size_t>(Witness::count)> by_witness;
};

// Turns evidence into the chance that each token is the next, and learns from what came.
//
// It is a multinomial logistic model whose classes are the proposed tokens and "none of them". A
// token's score is the sum over its evidence, so witnesses that agree strengthen each other and
// those that disagree compete.
class AcceptanceModel {
  public:
    // A match says less where recycled logits could have confirmed it and do not.
    explicit AcceptanceModel(bool with_recycling);

    void rate(Span<Evidence> evidences, std::vector<Rating> &ratings) const;
    void learn(Span<Evidence> evidences, Token actual);

  private:
    Weights weights_;
    std::vector<Rating> rated_;
};

} // namespace speculative

#pragma once

#include "plan/evidence.h"

namespace speculative {

constexpr size_t kHiddenUnits = 12;
using Hidden = std::array<float, kHiddenUnits>;

struct Rating {
    Token token;
    float chance;
    EvidenceKind witness; // the one that spoke for it most
    float strongest;      // the score that that one alone would give
    Hidden hidden;
};

template <typename T>
using ByWitness = std::array<T, static_cast<size_t>(EvidenceKind::count)>;

struct LinearWeights {
    float bias;
    ByWitness<Features> features;
};

struct HiddenWeights {
    Hidden bias;
    Hidden output;
    ByWitness<std::array<Hidden, kFeatures>> features;
};

// Turns evidence into the chance that each token is the next, and learns from what came.
//
// It is a multinomial logistic model whose classes are the proposed tokens and "none of them". A
// token's score sums its evidence, so witnesses that agree strengthen each other and those that
// disagree compete. A few rectified units add how witnesses qualify each other; only the linear
// weights go on learning.
class AcceptanceModel {
  public:
    // A match says less where recycled logits could have confirmed it and do not.
    explicit AcceptanceModel(bool with_recycling);

    void rate(Span<Evidence> evidences, std::vector<Rating> &ratings) const;
    void learn(Span<Evidence> evidences, Token actual);

  private:
    void weigh(const Evidence &evidence, Rating &rating) const;

    LinearWeights linear_;
    const HiddenWeights &hidden_;
    std::vector<Rating> rated_;
};

} // namespace speculative

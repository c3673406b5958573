#include "plan/acceptance.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace speculative {
namespace {

constexpr float kLearningRate = 0.02F;
constexpr float kMaxScore = 20;

constexpr float kPriorBias = -2.0F;
constexpr std::array<Features, static_cast<size_t>(Witness::count)> kPriorWeights = {{
    {0.4F, 2.0F, -0.4F, 0.6F, 0.6F, 0.4F, 0.6F, 0.2F}, // text
    {0.0F, 0.1F, 0.0F, 0.2F, 0.2F, 0.1F, 0.2F, 0.1F},  // text_shorter
    {2.6F, 1.6F, 0.0F, 0.0F, 0.0F, 0.0F, 0.0F, 0.0F},  // model
}};

template <typename Candidates>
auto find_token(Candidates &candidates, Token token) {
    return std::find_if(candidates.begin(), candidates.end(),
                        [&](const Candidate &candidate) { return candidate.token == token; });
}

} // namespace

AcceptanceModel::AcceptanceModel() : weights_(kPriorWeights), bias_(kPriorBias) {}

void AcceptanceModel::rate(Span<Evidence> evidences, std::vector<Candidate> &candidates) const {
    candidates.clear();
    for (const Evidence &evidence : evidences) {
        const Features &weights = weights_[static_cast<size_t>(evidence.witness)];
        const float score =
            std::inner_product(weights.begin(), weights.end(), evidence.features.begin(), 0.0F);
        if (const auto known = find_token(candidates, evidence.token); known != candidates.end()) {
            known->chance += score;
        } else {
            candidates.push_back({evidence.token, bias_ + score});
        }
    }
    float total = 1;
    for (Candidate &candidate : candidates) {
        candidate.chance = std::exp(std::min(candidate.chance, kMaxScore));
        total += candidate.chance;
    }
    for (Candidate &candidate : candidates) {
        candidate.chance /= total;
    }
}

void AcceptanceModel::learn(Span<Evidence> evidences, Token actual) {
    rate(evidences, rated_);
    const auto step = [&](const Candidate &candidate) {
        return kLearningRate * ((candidate.token == actual ? 1.0F : 0.0F) - candidate.chance);
    };
    for (const Candidate &candidate : rated_) {
        bias_ += step(candidate);
    }
    for (const Evidence &evidence : evidences) {
        const float size = step(*find_token(rated_, evidence.token));
        Features &weights = weights_[static_cast<size_t>(evidence.witness)];
        for (size_t i = 0; i < kFeatures; ++i) {
            weights[i] += size * evidence.features[i];
        }
    }
}

} // namespace speculative

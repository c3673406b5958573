#include "plan/acceptance.h"

#include "plan/priors.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>

namespace speculative {
namespace {

constexpr float kLearningRate = 0.02F;
constexpr float kMaxScore = 20;

template <typename Ratings>
auto find_token(Ratings &ratings, Token token) {
    return std::find_if(ratings.begin(), ratings.end(),
                        [&](const Rating &rating) { return rating.token == token; });
}

} // namespace

AcceptanceModel::AcceptanceModel(bool with_recycling)
    : weights_(with_recycling ? kPriorWithRecycling : kPriorWithoutRecycling) {}

void AcceptanceModel::rate(Span<Evidence> evidences, std::vector<Rating> &ratings) const {
    ratings.clear();
    for (const Evidence &evidence : evidences) {
        const Features &weights = weights_.by_witness[static_cast<size_t>(evidence.witness)];
        const float score =
            std::inner_product(weights.begin(), weights.end(), evidence.features.begin(), 0.0F);
        const auto known = find_token(ratings, evidence.token);
        if (known == ratings.end()) {
            ratings.push_back({evidence.token, weights_.bias + score, evidence.witness, score});
            continue;
        }
        known->chance += score;
        if (score > known->strongest) {
            known->witness = evidence.witness;
            known->strongest = score;
        }
    }
    float total = 1;
    for (Rating &rating : ratings) {
        rating.chance = std::exp(std::min(rating.chance, kMaxScore));
        total += rating.chance;
    }
    for (Rating &rating : ratings) {
        rating.chance /= total;
    }
}

void AcceptanceModel::learn(Span<Evidence> evidences, Token actual) {
#ifdef SPECULATIVE_TRACE_FILE
    // tools/acceptance reads each evidence, and then the token with a witness that is none.
    Evidences record(evidences.begin(), evidences.end());
    record.push_back({actual, Witness::count, {}});
    std::ofstream(SPECULATIVE_TRACE_FILE, std::ios::binary | std::ios::app)
        .write(reinterpret_cast<const char *>(record.data()), record.size() * sizeof(Evidence));
#endif
    rate(evidences, rated_);
    const auto step = [&](const Rating &rating) {
        return kLearningRate * ((rating.token == actual ? 1.0F : 0.0F) - rating.chance);
    };
    for (const Rating &rating : rated_) {
        weights_.bias += step(rating);
    }
    for (const Evidence &evidence : evidences) {
        const float size = step(*find_token(rated_, evidence.token));
        Features &weights = weights_.by_witness[static_cast<size_t>(evidence.witness)];
        for (size_t i = 0; i < kFeatures; ++i) {
            weights[i] += size * evidence.features[i];
        }
    }
}

} // namespace speculative

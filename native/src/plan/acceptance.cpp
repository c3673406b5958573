#include "plan/acceptance.h"

#include "plan/priors.h"

#include <algorithm>
#include <cmath>
#include <fstream>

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
    : linear_(with_recycling ? kLinearWithRecycling : kLinearWithoutRecycling),
      hidden_(with_recycling ? kHiddenWithRecycling : kHiddenWithoutRecycling) {}

// Until all evidence is in, a rating's chance is its linear score.
void AcceptanceModel::weigh(const Evidence &evidence, Rating &rating) const {
    const auto witness = static_cast<size_t>(evidence.witness);
    Hidden added{};
    float score = 0;
    for (size_t i = 0; i < kFeatures; ++i) {
        score += evidence.features[i] * linear_.features[witness][i];
        for (size_t unit = 0; unit < kHiddenUnits; ++unit) {
            added[unit] += evidence.features[i] * hidden_.features[witness][i][unit];
        }
    }
    rating.chance += score;
    for (size_t unit = 0; unit < kHiddenUnits; ++unit) {
        rating.hidden[unit] += added[unit];
        score += std::max(hidden_.bias[unit] + added[unit], 0.0F) * hidden_.output[unit];
    }
    if (score > rating.strongest) {
        rating.witness = evidence.witness;
        rating.strongest = score;
    }
}

void AcceptanceModel::rate(Span<Evidence> evidences, std::vector<Rating> &ratings) const {
    ratings.clear();
    for (const Evidence &evidence : evidences) {
        auto rating = find_token(ratings, evidence.token);
        if (rating == ratings.end()) {
            rating = ratings.insert(
                rating, {evidence.token, linear_.bias, evidence.witness, -kMaxScore, hidden_.bias});
        }
        weigh(evidence, *rating);
    }
    float total = 1;
    for (Rating &rating : ratings) {
        for (size_t unit = 0; unit < kHiddenUnits; ++unit) {
            rating.chance += std::max(rating.hidden[unit], 0.0F) * hidden_.output[unit];
        }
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
    record.push_back({actual, EvidenceKind::count, {}});
    std::ofstream(SPECULATIVE_TRACE_FILE, std::ios::binary | std::ios::app)
        .write(reinterpret_cast<const char *>(record.data()), record.size() * sizeof(Evidence));
#endif
    rate(evidences, rated_);
    const auto step = [&](const Rating &rating) {
        return kLearningRate * ((rating.token == actual ? 1.0F : 0.0F) - rating.chance);
    };
    for (const Rating &rating : rated_) {
        linear_.bias += step(rating);
    }
    for (const Evidence &evidence : evidences) {
        const float size = step(*find_token(rated_, evidence.token));
        Features &weights = linear_.features[static_cast<size_t>(evidence.witness)];
        for (size_t i = 0; i < kFeatures; ++i) {
            weights[i] += size * evidence.features[i];
        }
    }
}

} // namespace speculative

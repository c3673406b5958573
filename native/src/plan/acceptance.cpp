#include "plan/acceptance.h"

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
    : shared_(with_recycling ? kSharedWithRecycling : kSharedWithoutRecycling),
      weights_(with_recycling ? &Prior::with_recycling : &Prior::without_recycling),
      bias_(shared_.bias) {
    std::ranges::transform(kPriors, linear_.begin(),
                           [&](const Prior &prior) { return (prior.*weights_).linear; });
}

// Until all evidence is in, a rating's chance is its linear score.
void AcceptanceModel::weigh(const Evidence &evidence, Rating &rating) const {
    const size_t prior = evidence.kind->prior;
    const auto &hidden = (kPriors[prior].*weights_).hidden;
    Hidden added{};
    float score = 0;
    for (size_t i = 0; i < kFeatures; ++i) {
        score += evidence.features[i] * linear_[prior][i];
        for (size_t unit = 0; unit < kHiddenUnits; ++unit) {
            added[unit] += evidence.features[i] * hidden[i][unit];
        }
    }
    rating.chance += score;
    for (size_t unit = 0; unit < kHiddenUnits; ++unit) {
        rating.hidden[unit] += added[unit];
        score += std::max(shared_.hidden_bias[unit] + added[unit], 0.0F) * shared_.output[unit];
    }
    if (score > rating.strongest) {
        rating.kind = evidence.kind;
        rating.strongest = score;
    }
}

void AcceptanceModel::rate(std::span<const Evidence> evidences,
                           std::vector<Rating> &ratings) const {
    ratings.clear();
    for (const Evidence &evidence : evidences) {
        auto rating = find_token(ratings, evidence.token);
        if (rating == ratings.end()) {
            rating = ratings.insert(
                rating, {evidence.token, bias_, evidence.kind, -kMaxScore, shared_.hidden_bias});
        }
        weigh(evidence, *rating);
    }
    float total = 1;
    for (Rating &rating : ratings) {
        for (size_t unit = 0; unit < kHiddenUnits; ++unit) {
            rating.chance += std::max(rating.hidden[unit], 0.0F) * shared_.output[unit];
        }
        rating.chance = std::exp(std::min(rating.chance, kMaxScore));
        total += rating.chance;
    }
    for (Rating &rating : ratings) {
        rating.chance /= total;
    }
}

void AcceptanceModel::learn(std::span<const Evidence> evidences, Token actual) {
#ifdef SPECULATIVE_TRACE_FILE
    // For tools/fit_priors: a line for each evidence, and then one with the token that came.
    std::ofstream trace(SPECULATIVE_TRACE_FILE, std::ios::app);
    for (const auto &[token, kind, features] : evidences) {
        trace << token << ' ' << kind->source << ' ' << kind->name;
        std::ranges::for_each(features, [&](float feature) { trace << ' ' << feature; });
        trace << '\n';
    }
    trace << actual << " - - 0 0 0 0 0 0 0 0\n";
#endif
    rate(evidences, rated_);
    const auto step = [&](const Rating &rating) {
        return kLearningRate * ((rating.token == actual ? 1.0F : 0.0F) - rating.chance);
    };
    for (const Rating &rating : rated_) {
        bias_ += step(rating);
    }
    for (const Evidence &evidence : evidences) {
        const float size = step(*find_token(rated_, evidence.token));
        Features &weights = linear_[evidence.kind->prior];
        for (size_t i = 0; i < kFeatures; ++i) {
            weights[i] += size * evidence.features[i];
        }
    }
}

} // namespace speculative

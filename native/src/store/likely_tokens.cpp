#include "store/likely_tokens.h"

#include <algorithm>
#include <numeric>

namespace speculative {
namespace {

constexpr double kMemoryInTokens = 48;
// English and code miss less than half as often, and other languages more.
constexpr double kMostMisses = 0.15;

size_t count_groups(size_t n_tokens) {
    return (n_tokens + TokenGroups::kSize - 1) / TokenGroups::kSize;
}

} // namespace

LikelyTokens::LikelyTokens(size_t n_vocab, size_t n_lowest)
    : likely_{n_vocab, {}}, n_lowest_(n_lowest == 0 ? n_vocab : std::min(n_lowest, n_vocab)) {
    start_again();
}

void LikelyTokens::start_again() {
    likely_.groups.resize(count_groups(n_lowest_));
    std::iota(likely_.groups.begin(), likely_.groups.end(), 0);
    n_followed_ = 0;
    miss_rate_ = 0;
}

void LikelyTokens::follow(TokenSpan text, size_t n_known) {
    if (n_known < n_followed_) {
        start_again();
    }
    std::vector<uint32_t> &groups = likely_.groups;
    for (const Token token : text.subspan(n_followed_)) {
        if (static_cast<size_t>(token) < likely_.n_vocab) {
            const auto group = static_cast<uint32_t>(token / TokenGroups::kSize);
            const auto place = std::ranges::lower_bound(groups, group);
            const bool is_missed = place == groups.end() || *place != group;
            if (is_missed) {
                groups.insert(place, group);
            }
            miss_rate_ += ((is_missed ? 1 : 0) - miss_rate_) / kMemoryInTokens;
        }
    }
    n_followed_ = text.size();
}

const TokenGroups *LikelyTokens::groups() const {
    const bool is_all = likely_.groups.size() == count_groups(likely_.n_vocab);
    return is_all || miss_rate_ > kMostMisses ? nullptr : &likely_;
}

double LikelyTokens::share() const {
    const auto n_likely = static_cast<double>(likely_.groups.size() * TokenGroups::kSize);
    return groups() == nullptr ? 1 : n_likely / static_cast<double>(likely_.n_vocab);
}

} // namespace speculative

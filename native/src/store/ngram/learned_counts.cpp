#include "store/ngram/learned_counts.h"

#include <utility>

namespace speculative {

void LearnedCounts::add(Tail context, TokenSpan tokens) {
    // Entering a context and counting a token make at most this many nodes.
    constexpr size_t kRoom = (kMaxOrder + 1) * (kMaxOrder + 1);
    auto place = counts_.enter(context.last(context.size()));
    for (const Token token : tokens) {
        if (counts_.n_nodes() + kRoom > kNodeMask) {
            *this = {};
            place = counts_.enter(context.last(context.size()));
        }
        auto before = std::exchange(place, counts_.count(place, {&token, 1}));
        for (; before.order > 0; before = counts_.shorter(before)) {
            const auto followers = counts_.followers(before);
            const uint64_t total = followers.total();
            if (total >= 2 && 100 * uint64_t{followers.best_count()} >= 66 * total) {
                index(context.ngram(before.order), before.node);
            }
        }
        context.push(token);
    }
}

void LearnedCounts::index(const Ngram &ngram, uint32_t node) {
    if (2 * (n_indexed_ + 1) > slots_.size()) {
        const auto old = std::exchange(slots_, std::vector<uint64_t>(2 * slots_.size()));
        --shift_;
        for (const uint64_t kept : old) {
            if (kept != 0) {
                slots_[slot_of(kept)] = kept;
            }
        }
    }
    const uint64_t hash = hash_of(ngram);
    uint64_t &slot = slots_[slot_of(hash)];
    n_indexed_ += static_cast<size_t>(slot == 0);
    slot = (hash & ~kNodeMask) | node;
}

} // namespace speculative

#include "store/shortlist.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace speculative {

void Shortlist::insert(Candidate candidate) {
    size_t slot = size_;
    for (; slot > 0 && items_[slot - 1].chance < candidate.chance; --slot) {
        if (slot < kSize) {
            items_[slot] = items_[slot - 1];
        }
    }
    if (slot < kSize) {
        items_[slot] = candidate;
        size_ = std::min<uint32_t>(size_ + 1, kSize);
    }
}

Shortlist Shortlist::of_logits(std::span<const float> logits) {
    // Few blocks hold a token that makes the list, and the test for that vectorises.
    constexpr size_t kBlock = 128;
    Shortlist list;
    float bar = std::numeric_limits<float>::lowest();
    for (size_t first = 0; first < logits.size(); first += kBlock) {
        const size_t end = std::min(first + kBlock, logits.size());
        int32_t n_above = 0;
        for (size_t token = first; token < end; ++token) {
            n_above += logits[token] > bar ? 1 : 0;
        }
        for (size_t token = first; n_above > 0 && token < end; ++token) {
            if (logits[token] > bar && std::isfinite(logits[token])) {
                list.insert({static_cast<Token>(token), logits[token]});
                bar = list.size_ == kSize ? list.items_.back().chance : bar;
            }
        }
    }
    const float top = list.items_[0].chance;
    float total = 0;
    for (size_t i = 0; i < list.size_; ++i) {
        total += list.items_[i].chance = std::exp(list.items_[i].chance - top);
    }
    for (size_t i = 0; i < list.size_; ++i) {
        list.items_[i].chance /= total;
    }
    return list;
}

float Shortlist::chance_of(Token token) const {
    const auto *found = std::find_if(
        begin(), end(), [&](const Candidate &candidate) { return candidate.token == token; });
    return found == end() ? 0 : found->chance;
}

void Shortlist::blend(const Shortlist &other, float weight) {
    const Shortlist old = *this;
    size_ = 0;
    for (const auto [token, chance] : old) {
        insert({token, (1 - weight) * chance + weight * other.chance_of(token)});
    }
    for (const auto [token, chance] : other) {
        if (old.chance_of(token) == 0 && chance > 0) {
            insert({token, weight * chance});
        }
    }
}

} // namespace speculative

#include "store/recycler.h"

#include <algorithm>
#include <utility>

namespace speculative {
namespace {

constexpr size_t kSlotsPerOrder = size_t{1} << 14U;
// An entry is about the mean of this many of its latest visits, by order.
constexpr std::array<uint32_t, Recycler::kMaxOrder + 1> kMemory = {64, 6, 4, 3};

// A slot, and a key that tells the contexts of that slot apart.
std::pair<size_t, uint32_t> locate(TokenSpan text, size_t order) {
    uint64_t hash = 0;
    for (const Token token : text.last(order)) {
        hash = (hash + static_cast<uint32_t>(token) + 1) * 0x9E3779B97F4A7C15ULL;
        hash ^= hash >> 29U;
    }
    const size_t slot = order == 0 ? 0 : 1 + (order - 1) * kSlotsPerOrder + hash % kSlotsPerOrder;
    return {slot, static_cast<uint32_t>(hash >> 32U)};
}

} // namespace

void Recycler::record(TokenSpan text, const Shortlist &next) {
    entries_.resize(1 + kMaxOrder * kSlotsPerOrder);
    for (size_t order = 0; order <= std::min(kMaxOrder, text.size()); ++order) {
        const auto [slot, key] = locate(text, order);
        Entry &entry = entries_[slot];
        if (entry.key != key) {
            entry = {key, 0, 0, {}};
        }
        ++entry.visits;
        entry.step = step_;
        entry.next.blend(next, 1 / static_cast<float>(std::min(entry.visits, kMemory[order])));
    }
}

const Recycler::Entry *Recycler::find(TokenSpan text, size_t order) const {
    if (entries_.empty() || order > text.size()) {
        return nullptr;
    }
    const auto [slot, key] = locate(text, order);
    const Entry &entry = entries_[slot];
    return entry.visits > 0 && entry.key == key ? &entry : nullptr;
}

} // namespace speculative

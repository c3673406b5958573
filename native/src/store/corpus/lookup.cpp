#include "store/corpus/lookup.h"

#include <algorithm>

namespace speculative {

Lookup::Lookup(const IndexFile &index, TokenSpan text) : index_(index), text_(text) {
    const auto size = static_cast<uint32_t>(text.size());
    auto [low, high] = index.bucket(text.empty() ? kNoToken : text[size - 1]);
    // Until the place is known, distances count from row 0.
    before_.add({-(low - 1), 0});
    after_.add({high + 1, 0});
    while (low < high) {
        const uint32_t row = low + ((high - low) / 2);
        const uint32_t position = index.position(row);
        if (row + 1 < high) {
            // Each probe misses the cache twice, so the next one's misses start now.
            index.prefetch(low + ((row - low) / 2));
            index.prefetch(row + 1 + ((high - row - 1) / 2));
        }
        const uint32_t length =
            matched(position, std::min(before_.nearest().length, after_.nearest().length), size);
        if (length < size && index.symbol(position - length - 1) < text[size - length - 1]) {
            before_.add({-row, length});
            low = row + 1;
        } else {
            after_.add({row + 1, length});
            high = row;
        }
    }
    place_ = low;
    for (size_t i = 0; i < before_.size; ++i) {
        before_.probes[i].distance += place_;
    }
    for (size_t i = 0; i < after_.size; ++i) {
        after_.probes[i].distance -= place_;
    }
}

uint32_t Lookup::matched(uint32_t position, uint32_t n_known, uint32_t limit) const {
    uint32_t length = n_known;
    for (; length < limit; ++length) {
        const Token symbol = index_.symbol(position - length - 1);
        if (symbol != text_[text_.size() - length - 1] || symbol == IndexFile::kSeparator) {
            break;
        }
    }
    return length;
}

uint32_t Lookup::longest() const {
    return std::max(before_.nearest().length, after_.nearest().length);
}

uint32_t Lookup::shorter(uint32_t n_rows) const {
    uint32_t length = 1;
    for (const Side *side : {&before_, &after_}) {
        for (size_t i = 0; i < side->size && side->probes[i].distance >= n_rows; ++i) {
            if (side->probes[i].length < longest()) {
                length = std::max(length, side->probes[i].length);
            }
        }
    }
    return length;
}

IndexFile::Rows Lookup::rows(uint32_t length) const {
    return {place_ - reach(before_, length), place_ + reach(after_, length)};
}

// How many rows on this side match `length` tokens.
uint32_t Lookup::reach(const Side &side, uint32_t length) const {
    size_t inner = 1;
    while (inner < side.size && side.probes[inner].length < length) {
        ++inner;
    }
    Probe outside = side.probes[inner - 1];
    uint32_t inside = inner < side.size ? side.probes[inner].distance : 0;
    const auto row_at = [&](uint32_t distance) {
        return &side == &before_ ? place_ - distance : place_ + distance - 1;
    };
    while (outside.distance - inside > 1) {
        const uint32_t distance = inside + ((outside.distance - inside) / 2);
        if (distance - inside > 1) {
            index_.prefetch(row_at(inside + ((distance - inside) / 2)));
            index_.prefetch(row_at(distance + ((outside.distance - distance) / 2)));
        }
        const uint32_t found = matched(index_.position(row_at(distance)), outside.length, length);
        if (found < length) {
            outside = {distance, found};
        } else {
            inside = distance;
        }
    }
    return inside;
}

} // namespace speculative

#pragma once

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

// A scale, a word of fifth bits, then the nibbles.
template <typename V>
struct Q5_0 : SmallBlock {
    static constexpr ggml_type kType = GGML_TYPE_Q5_0;
    static constexpr size_t kBytes = 22;
    static constexpr int kLargest = 31;
    static constexpr unsigned kSplitBits = 5;
    static constexpr size_t kWeightsOffset = 2;
    static constexpr int kZero = 16;

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t /*group*/, size_t i) {
        return five_bits(block, 2, i);
    }
    static KERNEL_INLINE F32<V> scale(Block<V> block) { return block.half(0); }

    static KERNEL_INLINE U32<V> packed_word(size_t /*offset*/, U32<V> word) {
        return by_byte(word);
    }

    // Weight n has bit n. Two exchanges bring it into byte n % 4, where its nibble is.
    static KERNEL_INLINE U32<V> by_byte(U32<V> fifth_bits) {
        return exchange(exchange(fifth_bits, 0x00AA00AA, 7), 0x0000CCCC, 14);
    }
    static KERNEL_INLINE U32<V> five_bits(Block<V> block, size_t offset, size_t i) {
        return nibbles(block, offset + 4, i) | bits<V, 1>(block.word(offset), i % 2 * 4 + i / 2, 4);
    }

  private:
    // Exchanges the bits of `mask` with those `distance` above them.
    static KERNEL_INLINE U32<V> exchange(U32<V> words, uint32_t mask, unsigned distance) {
        const U32<V> different = (words ^ (words >> distance)) & mask;
        return words ^ different ^ (different << distance);
    }
};

} // namespace speculative::kernel

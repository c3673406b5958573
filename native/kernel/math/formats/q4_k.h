#pragma once

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

// Both units, 8 scales and 8 minimums of 6 bits, then 32 bytes for each pair of groups.
template <typename V>
struct Q4_K : SuperBlock {
    static constexpr ggml_type kType = GGML_TYPE_Q4_K;
    static constexpr size_t kBytes = 144;
    static constexpr int kLargest = 15;
    static constexpr bool kHasMinimums = true;

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t group, size_t i) {
        return paired_nibbles(block, 16, group, i);
    }
    static KERNEL_INLINE U32<V> scales(Block<V> block, size_t i) { return six_bits(block, 0, i); }
    static KERNEL_INLINE U32<V> minimums(Block<V> block, size_t i) { return six_bits(block, 4, i); }
    static KERNEL_INLINE F32<V> unit(Block<V> block) { return low_halves<V>(block.word(0)); }
    static KERNEL_INLINE F32<V> minimum_unit(Block<V> block) {
        return high_halves<V>(block.word(0));
    }

    static KERNEL_INLINE U32<V> paired_nibbles(Block<V> block, size_t offset, size_t group,
                                               size_t i) {
        return bits<V, 4>(block.from(group / 2 * 32).word(offset + 4 * i), group % 2 * 4);
    }

  private:
    // The last four have a nibble each, and the spare bits of the first four.
    static KERNEL_INLINE U32<V> six_bits(Block<V> block, size_t which, size_t i) {
        const U32<V> first = block.word(4 + which);
        return i == 0 ? bits<V, 6>(first, 0)
                      : bits<V, 4>(block.word(12), which) | bits<V, 2>(first, 6, 4);
    }
};

} // namespace speculative::kernel

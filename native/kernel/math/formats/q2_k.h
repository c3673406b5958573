#pragma once

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

// A byte for each span, with its scale and its minimum; 32 bytes for each four groups; both units.
template <typename V>
struct Q2_K : SuperBlock {
    static constexpr ggml_type kType = GGML_TYPE_Q2_K;
    static constexpr size_t kBytes = 84;
    static constexpr int kLargest = 3;
    static constexpr bool kHasMinimums = true;
    static constexpr size_t kSpan = 16;

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t group, size_t i) {
        return bits<V, 2>(block.from(group / 4 * 32).word(16 + 4 * i), group % 4 * 2);
    }
    static KERNEL_INLINE U32<V> scales(Block<V> block, size_t i) {
        return bits<V, 4>(block.word(4 * i), 0);
    }
    static KERNEL_INLINE U32<V> minimums(Block<V> block, size_t i) {
        return bits<V, 4>(block.word(4 * i), 4);
    }
    static KERNEL_INLINE F32<V> unit(Block<V> block) { return low_halves<V>(block.word(80)); }
    static KERNEL_INLINE F32<V> minimum_unit(Block<V> block) {
        return high_halves<V>(block.word(80));
    }
};

} // namespace speculative::kernel

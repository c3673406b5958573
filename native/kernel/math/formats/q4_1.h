#pragma once

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

// A scale and a minimum, then the nibbles.
template <typename V>
struct Q4_1 : SmallBlock {
    static constexpr ggml_type kType = GGML_TYPE_Q4_1;
    static constexpr size_t kBytes = 20;
    static constexpr int kLargest = 15;
    static constexpr bool kHasMinimums = true;

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t /*group*/, size_t i) {
        return nibbles(block, 4, i);
    }
    static KERNEL_INLINE F32<V> scale(Block<V> block) { return low_halves<V>(block.word(0)); }
    static KERNEL_INLINE F32<V> minimum(Block<V> block) { return high_halves<V>(block.word(0)); }
};

} // namespace speculative::kernel

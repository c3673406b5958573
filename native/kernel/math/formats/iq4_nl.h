#pragma once

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

// A scale, then nibbles that choose among 16 levels.
template <typename V>
struct IQ4_NL : SmallBlock {
    static constexpr ggml_type kType = GGML_TYPE_IQ4_NL;
    static constexpr size_t kBytes = 18;
    static constexpr int kLargest = 255;
    static constexpr int kZero = kSignedBias<V>;

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t /*group*/, size_t i) {
        return levels(nibbles(block, 2, i));
    }
    static KERNEL_INLINE F32<V> scale(Block<V> block) { return block.half(0); }

    static KERNEL_INLINE U32<V> levels(U32<V> indices) {
        return look_up<V, kZero, -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69,
                       89, 113>(indices);
    }
};

} // namespace speculative::kernel

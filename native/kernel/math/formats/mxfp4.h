#pragma once

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

// An exponent, then nibbles that are floats of four bits.
template <typename V>
struct MXFP4 : SmallBlock {
    static constexpr ggml_type kType = GGML_TYPE_MXFP4;
    static constexpr size_t kBytes = 17;
    static constexpr int kLargest = 24;
    static constexpr int kZero = 12;

    // Doubled, to be whole numbers.
    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t /*group*/, size_t i) {
        return look_up<V, kZero, 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12>(
            nibbles(block, 1, i));
    }
    // 2 ** (exponent - 128), or 0 where that would be subnormal, which is slow to multiply.
    static KERNEL_INLINE F32<V> scale(Block<V> block) {
        return F32<V>(larger<V>(I32<V>(block.byte(0)) - 1, I32<V>{}) << 23);
    }
};

} // namespace speculative::kernel

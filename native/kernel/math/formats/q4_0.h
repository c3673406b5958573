#pragma once

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

// A scale, then the nibbles.
template <typename V>
struct Q4_0 : SmallBlock {
    static constexpr ggml_type kType = GGML_TYPE_Q4_0;
    static constexpr size_t kBytes = 18;
    static constexpr int kLargest = 15;
    static constexpr int kZero = 8;

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t /*group*/, size_t i) {
        return nibbles(block, 2, i);
    }
    static KERNEL_INLINE F32<V> scale(Block<V> block) { return block.half(0); }
};

} // namespace speculative::kernel

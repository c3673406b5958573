#pragma once

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

// A scale, then 32 signed bytes.
template <typename V>
struct Q8_0 : SmallBlock {
    static constexpr ggml_type kType = GGML_TYPE_Q8_0;
    static constexpr size_t kBytes = 34;
    static constexpr int kLargest = 255;
    static constexpr int kZero = kSignedBias<V>;

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t /*group*/, size_t i) {
        return block.word(2 + 4 * i) ^ each_byte(kZero);
    }
    static KERNEL_INLINE F32<V> scale(Block<V> block) { return block.half(0); }
};

} // namespace speculative::kernel

#pragma once

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

// 128 bytes of nibbles, 64 of upper bit pairs, 16 signed scales, and their unit.
template <typename V>
struct Q6_K : SuperBlock {
    static constexpr ggml_type kType = GGML_TYPE_Q6_K;
    static constexpr size_t kBytes = 210;
    static constexpr int kLargest = 63;
    static constexpr int kZero = 32;
    static constexpr size_t kSpan = 16;

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t group, size_t i) {
        const size_t half = group / 4;
        const size_t quarter = group % 4;
        return bits<V, 4>(block.word(64 * half + quarter % 2 * 32 + 4 * i), quarter / 2 * 4) |
               bits<V, 2>(block.word(128 + 32 * half + 4 * i), 2 * quarter, 4);
    }
    static KERNEL_INLINE U32<V> scales(Block<V> block, size_t i) { return block.word(192 + 4 * i); }
    static KERNEL_INLINE F32<V> unit(Block<V> block) { return block.half(208); }
};

} // namespace speculative::kernel

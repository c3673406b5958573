#pragma once

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

// 128 bytes of nibbles, 64 of upper bit pairs, 16 signed scales, and their unit.
template <typename V>
struct Q6_K : SuperBlock {
    static constexpr ggml_type kType = GGML_TYPE_Q6_K;
    static constexpr size_t kBytes = 210;
    static constexpr int kLargest = 63;
    static constexpr unsigned kSplitBits = 6;
    static constexpr size_t kWeightsOffset = 0;
    static constexpr int kZero = 32;
    static constexpr size_t kSpan = 16;

    // A pair shares its bytes, so that it is known in advance which way each shift goes.
    static constexpr size_t group_at(size_t step) {
        return step / 4 * 4 + step % 2 * 2 + step / 2 % 2;
    }

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t group, size_t i) {
        const size_t half = group / 4;
        const uint32_t odd = group % 2;
        const U32<V> lower = block.from(64 * half + 32 * odd).word(4 * i);
        const U32<V> upper = block.from(32 * half).word(128 + 4 * i);
        if (group / 2 % 2 == 0) {
            return bits<V, 4>(lower, 0) | (upper << (4 - 2 * odd) & each_byte(0x30));
        }
        return bits<V, 4>(lower, 4) | (upper >> (2 * odd) & each_byte(0x30));
    }
    static KERNEL_INLINE U32<V> scales(Block<V> block, size_t i) { return block.word(192 + 4 * i); }
    static KERNEL_INLINE F32<V> unit(Block<V> block) { return block.half(208); }
};

} // namespace speculative::kernel

#pragma once

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

// 32 bytes of third bits, 32 of bit pairs for each four groups, 16 scales of 6 bits, and their
// unit.
template <typename V>
struct Q3_K : SuperBlock {
    static constexpr ggml_type kType = GGML_TYPE_Q3_K;
    static constexpr size_t kBytes = 110;
    static constexpr int kLargest = 7;
    static constexpr unsigned kSplitBits = 3;
    static constexpr size_t kWeightsOffset = 0;
    static constexpr int kZero = 4;
    static constexpr size_t kSpan = 16;

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t group, size_t i) {
        return bits<V, 2>(block.from(group / 4 * 32).word(32 + 4 * i), group % 4 * 2) |
               V::move_bit(block.word(4 * i), group, 2);
    }
    static KERNEL_INLINE U32<V> scales(Block<V> block, size_t i) {
        return centred<V>(bits<V, 4>(block.word(96 + i % 2 * 4), i / 2 * 4) |
                          bits<V, 2>(block.word(104), 2 * i, 4));
    }
    static KERNEL_INLINE F32<V> unit(Block<V> block) { return block.half(108); }
};

} // namespace speculative::kernel

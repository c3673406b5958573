#pragma once

#include "kernel/math/formats/q4_k.h"

namespace speculative::kernel {

// Q4_K, with 32 bytes of fifth bits before the nibbles.
template <typename V>
struct Q5_K : Q4_K<V> {
    static constexpr ggml_type kType = GGML_TYPE_Q5_K;
    static constexpr size_t kBytes = 176;
    static constexpr int kLargest = 31;
    static constexpr unsigned kSplitBits = 5;
    static constexpr size_t kWeightsOffset = 16;

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t group, size_t i) {
        return Q4_K<V>::paired_nibbles(block, 48, group, i) |
               V::move_bit(block.word(16 + 4 * i), group, 4);
    }
};

} // namespace speculative::kernel

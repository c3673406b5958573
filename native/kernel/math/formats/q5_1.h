#pragma once

#include "kernel/math/formats/q4_1.h"
#include "kernel/math/formats/q5_0.h"

namespace speculative::kernel {

// Q4_1's scale and minimum, then Q5_0's weights.
template <typename V>
struct Q5_1 : Q4_1<V> {
    static constexpr ggml_type kType = GGML_TYPE_Q5_1;
    static constexpr size_t kBytes = 24;
    static constexpr int kLargest = 31;
    static constexpr unsigned kSplitBits = 5;
    static constexpr size_t kWeightsOffset = 4;

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t /*group*/, size_t i) {
        return Q5_0<V>::five_bits(block, 4, i);
    }
    static KERNEL_INLINE U32<V> packed_word(size_t offset, U32<V> word) {
        return offset == 4 ? Q5_0<V>::by_byte(word) : word;
    }
};

} // namespace speculative::kernel

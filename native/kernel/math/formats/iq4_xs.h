#pragma once

#include "kernel/math/formats/iq4_nl.h"

namespace speculative::kernel {

// The unit, the upper bit pairs and the nibbles of 8 scales, then each group as in IQ4_NL.
template <typename V>
struct IQ4_XS : SuperBlock {
    static constexpr ggml_type kType = GGML_TYPE_IQ4_XS;
    static constexpr size_t kBytes = 136;
    static constexpr int kLargest = 255;
    static constexpr int kZero = kSignedBias<V>;

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t group, size_t i) {
        return IQ4_NL<V>::levels(nibbles(block.from(16 * group), 8, i));
    }
    // The even groups, and then the odd ones.
    static constexpr size_t scale_byte(size_t span) { return span % 2 * 4 + span / 2; }
    static KERNEL_INLINE U32<V> scales(Block<V> block, size_t i) {
        U32<V> upper = block.word(0) >> 16;
        upper = (upper | upper << 8) & 0x00FF00FF;
        upper |= upper << 4;
        return centred<V>(bits<V, 4>(block.word(4), 4 * i) | bits<V, 2>(upper, 2 * i, 4));
    }
    static KERNEL_INLINE F32<V> unit(Block<V> block) { return low_halves<V>(block.word(0)); }
};

} // namespace speculative::kernel

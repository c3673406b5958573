#pragma once

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

template <typename V, size_t Size>
struct Float16 : FloatBlock<Size> {
    static constexpr ggml_type kType = GGML_TYPE_F16;
    static constexpr size_t kBytes = 2 * Size;

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t group, size_t i) {
        const U32<V> pair = block.from(2 * kGroupWords * group).word(i / 2 * 4);
        return U32<V>(i % 2 == 0 ? low_halves<V>(pair) : high_halves<V>(pair));
    }
};

} // namespace speculative::kernel

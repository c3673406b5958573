#pragma once

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

template <typename V, size_t Size>
struct Float32 : FloatBlock<Size> {
    static constexpr ggml_type kType = GGML_TYPE_F32;
    static constexpr size_t kBytes = 4 * Size;

    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t group, size_t i) {
        return block.from(4 * kGroupWords * group).word(4 * i);
    }
};

} // namespace speculative::kernel

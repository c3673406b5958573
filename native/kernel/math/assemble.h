#pragma once

#include "kernel/math/delta_net.h"
#include "kernel/math/flash_attention.h"
#include "kernel/math/formats/table.h"
#include "kernel/math/stepwise_attention.h"

namespace speculative::kernel {

template <typename V>
constexpr Routines assemble_routines() {
    return {V::kLanes,
            kProducts<V>,
            sizeof kProducts<V> / sizeof(Product),
            FlashAttention<V>::attend,
            FlashAttention<V>::conclude,
            StepwiseAttention<V>::score,
            StepwiseAttention<V>::softmax,
            StepwiseAttention<V>::attend_values,
            StepwiseAttention<V>::scatter,
            DeltaNet<V>::advance};
}

} // namespace speculative::kernel

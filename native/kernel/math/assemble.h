#pragma once

#include "kernel/math/flash_attention.h"
#include "kernel/math/product.h"
#include "kernel/math/stepwise_attention.h"

namespace speculative::kernel {

template <typename V>
constexpr Routines assemble_routines() {
    return {V::kLanes,
            QuantizedProduct<V, Q4_0>::routines(),
            QuantizedProduct<V, Q8_0>::routines(),
            QuantizedProduct<V, Q4_K>::routines(),
            QuantizedProduct<V, Q6_K>::routines(),
            FlashAttention<V>::attend,
            StepwiseAttention<V>::score,
            StepwiseAttention<V>::softmax,
            StepwiseAttention<V>::attend_values};
}

} // namespace speculative::kernel

#pragma once

// The gated delta net's recurrence, for one head. Each row of its state goes its own way, so a few
// of them stay in the first cache while all tokens pass by, in one sweep for each.

#include "kernel/math/routines.h"
#include "kernel/math/vectors.h"

namespace speculative::kernel {

template <typename V>
class DeltaNet {
  public:
    static void advance(const DeltaHead &head) {
        alignas(kCacheLine) float rows[kRows * kMaxStateSize];
        const float scale = 1 / __builtin_sqrtf(static_cast<float>(head.size));
        for (size_t first = 0; first < head.size; first += kRows) {
            const float *from = head.state + first * head.size;
            for (size_t token = 0; token < head.n_tokens; ++token) {
                const size_t age = head.n_tokens - 1 - token;
                float *to = age < head.n_snapshots
                                ? head.snapshots + age * head.snapshot_stride + first * head.size
                                : rows;
                advance_rows(head, token, first, scale, from, to);
                from = to;
            }
        }
    }

  private:
    static constexpr size_t kRows = 4;

    static KERNEL_INLINE void advance_rows(const DeltaHead &head, size_t token, size_t first,
                                           float scale, const float *from, float *to) {
        const float *query = of(head.queries, token);
        const float *key = of(head.keys, token);
        const float decay = head.decays[token];
        F32<V> recalled[kRows]{};
        for (size_t i = 0; i < head.size; i += V::kLanes) {
            KERNEL_UNROLL
            for (size_t row = 0; row < kRows; ++row) {
                recalled[row] = V::fma(at(from + row * head.size + i), at(key + i), recalled[row]);
            }
        }
        F32<V> deltas[kRows];
        KERNEL_UNROLL
        for (size_t row = 0; row < kRows; ++row) {
            const float error = of(head.values, token)[first + row] - decay * V::sum(recalled[row]);
            deltas[row] = V::splat(error * *of(head.betas, token));
        }
        F32<V> answers[kRows]{};
        for (size_t i = 0; i < head.size; i += V::kLanes) {
            const F32<V> of_key = at(key + i);
            const F32<V> of_query = at(query + i);
            KERNEL_UNROLL
            for (size_t row = 0; row < kRows; ++row) {
                const size_t index = row * head.size + i;
                __builtin_prefetch(to + index + 2 * kRows * head.size);
                const F32<V> state = V::fma(deltas[row], of_key, at(from + index) * decay);
                std::memcpy(to + index, &state, sizeof state);
                answers[row] = V::fma(state, of_query, answers[row]);
            }
        }
        KERNEL_UNROLL
        for (size_t row = 0; row < kRows; ++row) {
            of(head.outputs, token)[first + row] = scale * V::sum(answers[row]);
        }
    }

    static KERNEL_INLINE float *of(ByToken all, size_t token) {
        return all.first + token * all.stride;
    }
    static KERNEL_INLINE F32<V> at(const float *values) { return load<V, F32<V>>(values); }
};

} // namespace speculative::kernel

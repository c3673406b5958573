#pragma once

// Attention works on halves. A quantised cache's rows become halves just before they are used, at
// a sixteenth of the error that Q8_0 already has.

#include "kernel/math/routines.h"
#include "kernel/math/vectors.h"

namespace speculative::kernel {

template <typename V>
class DequantizedRows {
  public:
    // Converts a row of `length` values for each lane, and fetches the `next` ones.
    template <typename Rows>
    StridedRows<V> fill(ggml_type type, const Rows &rows, const Rows &next, size_t length) {
        if (type == GGML_TYPE_Q8_0) {
            convert<8>(rows, next, length);
        } else {
            convert<4>(rows, next, length);
        }
        return {halves_, 2 * length};
    }

  private:
    // Both formats have a scale and 32 values in a block.
    static constexpr size_t kBlockSize = 32;

    template <size_t Bits, typename Rows>
    KERNEL_INLINE void convert(const Rows &rows, const Rows &next, size_t length) {
        constexpr size_t kBlockBytes = 2 + kBlockSize * Bits / 8;
        const size_t n_bytes = length / kBlockSize * kBlockBytes;
        char *to = halves_;
        for (size_t lane = 0; lane < V::kLanes; ++lane) {
            for (size_t at = 0; at < n_bytes; at += kCacheLine) {
                prefetch<V>(next[lane] + at);
            }
            prefetch<V>(next[lane] + n_bytes - 1);
            const char *const end = rows[lane] + n_bytes;
            for (const char *block = rows[lane]; block < end; block += kBlockBytes) {
                const F32<V> scale = V::splat(V::from_half(load<V, uint16_t>(block)));
                KERNEL_UNROLL
                for (size_t i = 0; i < kBlockSize; i += V::kLanes, to += 2 * V::kLanes) {
                    V::store_halves(to, to_float<V>(integers<Bits>(block + 2, i)) * scale);
                }
            }
        }
    }

    template <size_t Bits>
    static KERNEL_INLINE I32<V> integers(const char *bytes, size_t first) {
        if constexpr (Bits == 8) {
            return V::load_bytes(bytes + first);
        } else {
            return ((V::load_bytes(bytes + first % 16) >> (first / 16 * 4)) & 15) - 8;
        }
    }

    alignas(kCacheLine) char halves_[V::kLanes * kMaxQuantizedHead * 2];
};

} // namespace speculative::kernel

#pragma once

// Reading the cache, whose rows lie far apart, often by a power of two: the processor foresees no
// such order, and its first cache has room for only a few of them.

#include "kernel/math/routines.h"
#include "kernel/math/vectors.h"

namespace speculative::kernel {

// A row for each lane, side by side, as halves. Rounding a quantised row to those adds a sixteenth
// to the error that Q8_0 already has.
template <typename V>
class GatheredRows {
  public:
    template <typename Rows>
    KERNEL_INLINE StridedRows<V> fill(ggml_type type, const Rows &rows, size_t offset,
                                      size_t length) {
        for (size_t lane = 0; lane < V::kLanes; ++lane) {
            char *to = halves_ + 2 * length * lane;
            if (type == GGML_TYPE_F16) {
                copy(rows[lane] + offset, length, to);
            } else if (type == GGML_TYPE_Q8_0) {
                convert<8>(rows[lane] + offset, length, to);
            } else {
                convert<4>(rows[lane] + offset, length, to);
            }
        }
        return {halves_, 2 * length};
    }

  private:
    static KERNEL_INLINE void copy(const char *row, size_t length, char *to) {
        for (size_t at = 0; at < 2 * length; at += 2 * kAttentionStep) {
            std::memcpy(to + at, row + at, 2 * kAttentionStep);
            asm(""); // or else the loop becomes a call
        }
    }

    // Both formats have a scale and 32 values in a block.
    template <size_t Bits>
    static KERNEL_INLINE void convert(const char *block, size_t length, char *to) {
        for (size_t first = 0; first < length; first += 32, block += 2 + 4 * Bits) {
            const F32<V> scale = V::splat(V::from_half(load<V, uint16_t>(block)));
            KERNEL_UNROLL
            for (size_t i = 0; i < 32; i += V::kLanes) {
                const I32<V> bytes = V::load_bytes(block + 2 + i % (4 * Bits));
                const I32<V> values = Bits == 8 ? bytes : ((bytes >> (i / 16 * 4)) & 15) - 8;
                V::store_halves(to + 2 * (first + i), to_float<V>(values) * scale);
            }
        }
    }

    alignas(kCacheLine) char halves_[V::kLanes * kMaxHeadSize * 2];
};

// Prefetches `size` bytes of a row for each lane, in the order of memory, in so many even steps.
template <typename V, typename Rows>
class RowFetcher {
  public:
    KERNEL_INLINE RowFetcher(const Rows &rows, size_t size, size_t n_steps)
        : rows_(rows), size_(size), next_(rows[0]), end_(next_ + size),
          n_lines_((V::kLanes * ((size + kCacheLine - 1) / kCacheLine) + n_steps - 1) / n_steps) {}

    KERNEL_INLINE void step() {
        for (size_t line = 0; line < n_lines_; ++line) {
            prefetch<V>(next_);
            next_ += kCacheLine;
            if (next_ >= end_) {
                lane_ += lane_ + 1 < V::kLanes ? 1 : 0;
                next_ = rows_[lane_];
                end_ = next_ + size_;
            }
        }
    }

  private:
    const Rows &rows_;
    const size_t size_;
    const char *next_;
    const char *end_;
    const size_t n_lines_;
    size_t lane_ = 0;
};

} // namespace speculative::kernel

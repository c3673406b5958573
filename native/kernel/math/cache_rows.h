#pragma once

// Reading the cache, whose rows lie far apart, often by a power of two: the processor foresees no
// such order, and its first cache has room for only a few of them.

#include "kernel/math/routines.h"
#include "kernel/math/vectors.h"

namespace speculative::kernel {

// Some of a row for each lane, as floats: one vector's worth of every row, and then the next.
template <typename V>
class GatheredRows {
  public:
    // `fetch` is called for each vector's worth.
    template <typename Rows, typename Fetch>
    KERNEL_INLINE const F32<V> *fill(ggml_type type, const Rows &rows, size_t offset, size_t length,
                                     const Fetch &fetch) {
        if (type == GGML_TYPE_F16) {
            for (size_t first = 0; first < length; first += V::kLanes) {
                fetch();
                KERNEL_UNROLL
                for (size_t lane = 0; lane < V::kLanes; ++lane) {
                    slices_[first + lane] = V::load_halves(rows[lane] + offset + 2 * first);
                }
            }
        } else if (type == GGML_TYPE_Q8_0) {
            convert<8>(rows, offset, length, fetch);
        } else {
            convert<4>(rows, offset, length, fetch);
        }
        return slices_;
    }

  private:
    // Both formats have a scale and 32 values in a block.
    template <size_t Bits, typename Rows, typename Fetch>
    KERNEL_INLINE void convert(const Rows &rows, size_t offset, size_t length, const Fetch &fetch) {
        for (size_t first = 0; first < length; first += 32, offset += 2 + 4 * Bits) {
            for (size_t i = 0; i < 32; i += V::kLanes) {
                fetch();
            }
            for (size_t lane = 0; lane < V::kLanes; ++lane) {
                const char *block = rows[lane] + offset;
                const F32<V> scale = V::splat(V::from_half(load<V, uint16_t>(block)));
                KERNEL_UNROLL
                for (size_t i = 0; i < 32; i += V::kLanes) {
                    const I32<V> bytes = V::load_bytes(block + 2 + i % (4 * Bits));
                    const I32<V> values = Bits == 8 ? bytes : ((bytes >> (i / 16 * 4)) & 15) - 8;
                    slices_[first + i + lane] = to_float<V>(values) * scale;
                }
            }
        }
    }

    F32<V> slices_[kMaxHeadSize];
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

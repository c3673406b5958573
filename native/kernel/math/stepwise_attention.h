#pragma once

// Attention without flash, which llama.cpp runs as three operations.

#include "kernel/math/attention_math.h"

namespace speculative::kernel {

template <typename V>
class StepwiseAttention {
    using TileFetcher = RowFetcher<V, StridedRows<V>>;

  public:
    static void score(const HalfTile &tile) {
        const StridedRows<V> next{tile.next, tile.next_stride};
        TileFetcher fetcher(next, tile.row_size, tile.length / V::kLanes);
        GatheredRows<V> gathered;
        const F32<V> *keys = gathered.fill(tile.type, StridedRows<V>{tile.halves, tile.stride}, 0,
                                           tile.length, [&]() KERNEL_LAMBDA { fetcher.step(); });
        for (size_t q = 0; q < tile.n_vectors; ++q) {
            const F32<V> scores = scores_of<V>(tile.vectors[q], keys, tile.length);
            std::memcpy(tile.outputs[q] + tile.first, &scores, sizeof scores);
        }
    }

    // `output` may be `scores`.
    static void softmax(const float *scores, const float *mask, float scale, float sink, size_t n,
                        float *output) {
        const auto masked = [&](size_t i) {
            return apply_mask<V>(load<V, F32<V>>(scores + i) * (scale * kLog2E),
                                 load<V, F32<V>>(mask + i));
        };
        F32<V> largest = larger<V>(V::splat(kNoScoreYet), sink_scores<V>(sink));
        for (size_t i = 0; i < n; i += V::kLanes) {
            largest = larger<V>(largest, masked(i));
        }
        const float reference = __builtin_ceilf(V::largest(largest));
        F64<V> sum = Doubles<V>::of(weights_of<V>(sink_scores<V>(sink), reference)).first;
        for (size_t i = 0; i < n; i += V::kLanes) {
            const F32<V> weights = weights_of<V>(masked(i), reference);
            const auto wide = Doubles<V>::of(weights);
            sum += wide.first + wide.second;
            std::memcpy(output + i, &weights, sizeof weights);
        }
        const auto factor = static_cast<float>(inverse_of_sum<V>(sum));
        for (size_t i = 0; i < n; ++i) {
            output[i] *= factor;
        }
    }

    static void attend_values(const HalfTile &tile) {
        const size_t n_queries = tile.n_vectors;
        // The cache is padded, and the first rows of a prompt see little of it.
        size_t length = tile.length;
        while (length > kAttentionStep && !is_seen(tile, length - kAttentionStep, length)) {
            length -= kAttentionStep;
        }
        const StridedRows<V> next{tile.next, tile.next_stride};
        TileFetcher fetcher(next, 2 * length, length / V::kLanes);
        Doubles<V> sums[kMaxQueries];
        std::memset(sums, 0, n_queries * sizeof *sums);
        constexpr size_t kRun = kCacheLine / 2;
        for (size_t start = 0; start < length; start += kRun) {
            const size_t count = length - start < kRun ? length - start : kRun;
            if (is_seen(tile, start, start + count)) {
                // The rows would push each other out of the first cache.
                alignas(kCacheLine) char lines[V::kLanes][kCacheLine];
                for (size_t lane = 0; lane < V::kLanes; ++lane) {
                    for (size_t i = 0; i < count; i += kAttentionStep) {
                        std::memcpy(lines[lane] + 2 * i,
                                    tile.halves + lane * tile.stride + 2 * (start + i),
                                    2 * kAttentionStep);
                        asm(""); // or else the loop becomes a call
                    }
                }
                const StridedRows<V> values{lines[0], kCacheLine};
                for (size_t first = 0; first < count; first += V::kLanes) {
                    fetcher.step();
                    add_cells(tile, values, start, first, sums);
                }
            }
        }
        for (size_t q = 0; q < n_queries; ++q) {
            sums[q].store(tile.outputs[q] + tile.first, 1);
        }
    }

    static void scatter(const float *values, const int64_t *indices, uint16_t *halves) {
        for (size_t i = 0; i < kScatterStep; ++i) {
            halves[indices[i]] = V::to_half(values[i]);
        }
    }

  private:
    static KERNEL_INLINE bool is_seen(const HalfTile &tile, size_t begin, size_t end) {
        for (size_t q = tile.n_vectors; q-- > 0;) {
            for (size_t first = begin; first < end; first += V::kLanes) {
                if (V::any(load<V, F32<V>>(tile.vectors[q] + first) != 0)) {
                    return true;
                }
            }
        }
        return false;
    }

    // `values` begin at cell `start`.
    static KERNEL_INLINE void add_cells(const HalfTile &tile, StridedRows<V> values, size_t start,
                                        size_t first, Doubles<V> *sums) {
        Doubles<V> weights[kMaxQueries];
        for (size_t q = 0; q < tile.n_vectors; ++q) {
            weights[q] = Doubles<V>::of(load<V, F32<V>>(tile.vectors[q] + start + first));
        }
        F32<V> cells[V::kLanes];
        load_half_columns<V>(values, first, cells);
        add_weighted<V>(cells, weights, tile.n_vectors, sums);
    }
};

} // namespace speculative::kernel

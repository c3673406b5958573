#pragma once

// Attention without flash, which llama.cpp runs as three operations.

#include "kernel/math/attention_math.h"

namespace speculative::kernel {

template <typename V>
class StepwiseAttention {
  public:
    static void score(const HalfTile &tile) {
        StridedRows<V> keys{tile.halves, tile.stride};
        StridedRows<V> next{tile.next, tile.stride};
        DequantizedRows<V> dequantized;
        if (tile.type != GGML_TYPE_F16) {
            keys = next = dequantized.fill(tile.type, keys, next, tile.length);
        }
        const auto queries = [vectors = tile.vectors](size_t q) { return vectors[q]; };
        F32<V> scores[kMaxQueries];
        for (size_t first = 0; first < tile.length; first += V::kLanes) {
            fetch_share<V>(next, first);
            add_scores<V>(keys, first, queries, tile.n_vectors, scores);
        }
        for (size_t q = 0; q < tile.n_vectors; ++q) {
            std::memcpy(tile.outputs[q] + tile.first, scores + q, sizeof *scores);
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
        const StridedRows<V> values{tile.halves, tile.stride};
        const size_t n_queries = tile.n_vectors;
        Doubles<V> weights[kMaxQueries];
        Doubles<V> sums[kMaxQueries];
        std::memset(sums, 0, n_queries * sizeof *sums);
        for (size_t first = 0; first < tile.length; first += V::kLanes) {
            I32<V> seen{};
            for (size_t q = 0; q < n_queries; ++q) {
                const auto given = load<V, F32<V>>(tile.vectors[q] + first);
                seen |= given != 0;
                weights[q] = Doubles<V>::of(given);
            }
            if (V::any(seen)) {
                fetch_share<V>(StridedRows<V>{tile.next, tile.stride}, first);
                F32<V> cells[V::kLanes];
                load_half_columns<V>(values, first, cells);
                add_weighted<V>([&](size_t cell) { return cells[cell]; }, weights, n_queries, sums);
            }
        }
        for (size_t q = 0; q < n_queries; ++q) {
            sums[q].store(tile.outputs[q] + tile.first, 1);
        }
    }
};

} // namespace speculative::kernel

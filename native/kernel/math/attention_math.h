#pragma once

// The arithmetic that both forms of attention share.
//
// A query's result must not depend on the batch, nor on where the cache happens to keep each cell,
// which differs once a tree has been verified. So each score is summed in one fixed order, its
// weight is scaled by powers of two alone, and all sums over cells are in double precision, where
// their order is lost in the rounding to a float.

#include "kernel/math/cache_rows.h"

namespace speculative::kernel {

constexpr float kLog2E = 1.44269504F;
constexpr float kMasked = -__builtin_inff();
constexpr float kNoScoreYet = -1e30F;

// As many doubles as a vector has floats.
template <typename V>
struct Doubles {
    F64<V> first, second;

    static KERNEL_INLINE Doubles of(F32<V> values) {
        Doubles wide;
        V::widen(values, wide.first, wide.second);
        return wide;
    }
    // Which of the faintest weights were dropped depends on the order of the cells. A result so
    // small that they could show in it becomes 0.
    KERNEL_INLINE void store(float *to, double factor) const {
        constexpr float kFaintest = 0x1p-40F;
        const F32<V> values = V::narrow(first * factor, second * factor);
        const auto magnitudes = F32<V>(U32<V>(values) & 0x7FFFFFFF);
        const F32<V> kept = magnitudes < kFaintest ? F32<V>{} : values;
        std::memcpy(to, &kept, sizeof kept);
    }
};

// 1 over the sum of the lanes, or 0 for a query that sees no cell.
template <typename V>
KERNEL_INLINE double inverse_of_sum(F64<V> lanes) {
    double sum = 0;
    for (size_t i = 0; i < V::kLanes / 2; ++i) {
        sum += lanes[i];
    }
    return sum == 0 ? 0 : 1 / sum;
}

// Scores are in powers of two, so the mask must be scaled too.
template <typename V>
KERNEL_INLINE F32<V> apply_mask(F32<V> scores, F32<V> mask) {
    return mask == kMasked ? mask : V::fma(mask, V::splat(kLog2E), scores);
}

// 2 ** (scores - reference), for a whole `reference` that no score exceeds. Its mantissa depends on
// the score alone.
template <typename V>
KERNEL_INLINE F32<V> weights_of(F32<V> scores, float reference) {
    // Taylor's series of 2 ** x, which for |x| <= 1/2 is exact to a float's last bit or two.
    constexpr float kSeries[] = {1.33335581e-3F, 9.61812911e-3F, 5.55041087e-2F,
                                 2.40226507e-1F, 6.93147181e-1F, 1.0F};
    const F32<V> whole = to_float<V>(V::round(scores));
    const F32<V> fraction = scores - whole;
    F32<V> power = V::splat(1.54035304e-4F);
    KERNEL_UNROLL
    for (const float coefficient : kSeries) {
        power = V::fma(power, fraction, V::splat(coefficient));
    }
    const U32<V> exponent = (U32<V>(V::round(whole - reference)) + 127) << 23;
    return scores - reference < -100 ? F32<V>{} : power * F32<V>(exponent);
}

// A sink's score, in the first lane alone.
template <typename V>
KERNEL_INLINE F32<V> sink_scores(float sink) {
    F32<V> scores = V::splat(kMasked);
    scores[0] = sink * kLog2E;
    return scores;
}

// cap * tanh(scores / cap), with both in powers of two.
template <typename V>
KERNEL_INLINE F32<V> capped(F32<V> scores, float cap) {
    const U32<V> signs = U32<V>(scores) & 0x80000000;
    const F32<V> decay = weights_of<V>(F32<V>(U32<V>(scores) ^ signs) * (-2 * kLog2E / cap), 0);
    return F32<V>(U32<V>(cap * (1 - decay) / (1 + decay)) ^ signs);
}

// Lane i of columns[j] becomes half number `first + j` of row i, for a square of them.
template <typename V, typename Rows>
KERNEL_INLINE void load_half_columns(const Rows &rows, size_t first, F32<V> *columns) {
    U32<V> pairs[V::kLanes / 2];
    if constexpr (V::kLanes == 16) {
        load_8_columns<V>(rows, 2 * first, pairs);
    } else {
        load_4_columns<V>(rows, 2 * first, pairs);
    }
    KERNEL_UNROLL
    for (size_t i = 0; i < V::kLanes / 2; ++i) {
        V::both_halves(pairs[i], columns[2 * i], columns[2 * i + 1]);
    }
}

// A query times a key for each lane, which are as GatheredRows leaves them.
template <typename V>
KERNEL_INLINE F32<V> scores_of(const float *query, const F32<V> *keys, size_t length) {
    F32<V> sums[V::kLanes]{};
    for (size_t first = 0; first < length; first += V::kLanes) {
        const auto slice = load<V, F32<V>>(query + first);
        KERNEL_UNROLL
        for (size_t lane = 0; lane < V::kLanes; ++lane) {
            sums[lane] = V::fma(keys[first + lane], slice, sums[lane]);
        }
    }
    return sum_each<V>(sums);
}

// Adds values[cell] times each query's weight for that cell to its sums, for a cell a lane.
template <typename V>
KERNEL_INLINE void add_weighted(const F32<V> *values, const Doubles<V> *weights, size_t n_queries,
                                Doubles<V> *sums) {
    constexpr size_t kHeld = V::kLanes / 2;
    KERNEL_UNROLL
    for (size_t start = 0; start < V::kLanes; start += kHeld) {
        Doubles<V> held[kHeld];
        KERNEL_UNROLL
        for (size_t i = 0; i < kHeld; ++i) {
            held[i] = Doubles<V>::of(values[start + i]);
        }
        for (size_t q = 0; q < n_queries; ++q) {
            const double *by_cell = reinterpret_cast<const double *>(weights + q) + start;
            F64<V> first = sums[q].first;
            F64<V> second = sums[q].second;
            KERNEL_UNROLL
            for (size_t i = 0; i < kHeld; ++i) {
                const F64<V> weight = V::splat(by_cell[i]);
                first = V::fma(held[i].first, weight, first);
                second = V::fma(held[i].second, weight, second);
            }
            sums[q].first = first;
            sums[q].second = second;
        }
    }
}

} // namespace speculative::kernel

#pragma once

// For each kind of block: what a row of activations becomes, and how runs of products are scaled
// and added up. An object serves one block of kLanes rows of weights.

#include "kernel/math/dot.h"

namespace speculative::kernel {

// What a vector of weight rows has so far with one batch row.
template <typename V>
struct Sums {
    F32<V> total;
    F32<V> of_block; // in a super-block's unit; an integer's bits where the sums are short
};

// Rounds as ggml does, so that the largest magnitude becomes 127. Returns what 1 stands for.
template <typename V, size_t Size>
KERNEL_INLINE float round_to_bytes(const float *values, int8_t *bytes) {
    U32<V> magnitudes{};
    KERNEL_UNROLL
    for (size_t i = 0; i < Size; i += V::kLanes) {
        magnitudes = larger<V>(magnitudes, load<V, U32<V>>(values + i) & 0x7FFFFFFF);
    }
    const float largest = V::largest(F32<V>(magnitudes));
    const float factor = largest > 0 ? 127 / largest : 0;
    KERNEL_UNROLL
    for (size_t i = 0; i < Size; i += V::kLanes) {
        V::store_bytes(bytes + i, V::round(load<V, F32<V>>(values + i) * factor));
    }
    return largest / 127;
}

template <typename V, typename Format, Blocking = Format::kBlocking>
class Scaling;

// The activations are ggml's Q8_0, or its Q8_1 where there are minimums.
template <typename V, typename Format>
class Scaling<V, Format, Blocking::small> : public ByteDot<V, Format> {
  public:
    struct Activations {
        int8_t values[Format::kSize];
        float scale;
        union {
            int32_t correction;
            float sum;
        };
    };

    static KERNEL_INLINE void quantize(const float *values, Activations &row) {
        const float scale = round_to_bytes<V, Format::kSize>(values, row.values);
        const ShortPair sums = V::template sum_bytes<Format::kSize>(row.values);
        row.scale = V::round_to_half(scale);
        if constexpr (Format::kHasMinimums) {
            row.sum = V::round_to_half(scale * static_cast<float>(sums.low + sums.high));
        } else {
            row.correction = Scaling::correction(sums);
        }
    }

    KERNEL_INLINE explicit Scaling(Block<V> block) : scale_(Format::scale(block)) {
        if constexpr (Format::kHasMinimums) {
            minimum_ = Format::minimum(block);
        }
    }

    static KERNEL_INLINE I32<V> start(const Activations &row, size_t /*word*/) {
        return I32<V>{} + (Format::kZero > 0 ? row.correction : 0);
    }

    KERNEL_INLINE U32<V> scale(size_t /*word*/) const { return U32<V>(scale_); }

    KERNEL_INLINE void add_run(I32<V> run, U32<V> scale, const Activations &row, size_t word,
                               Sums<V> &sums) const {
        sums.total = V::fma(Scaling::finish(run), F32<V>(scale) * row.scale, sums.total);
        if (Format::kHasMinimums && word == 0) {
            sums.total = V::fma(minimum_, V::splat(row.sum), sums.total);
        }
    }

  private:
    F32<V> scale_;
    F32<V> minimum_{};
};

// The activations are ggml's Q8_K.
template <typename V, typename Format>
class Scaling<V, Format, Blocking::super> : public ByteDot<V, Format> {
    static constexpr size_t kSpans = Format::kSize / Format::kSpan;

  public:
    struct Activations {
        int8_t values[Format::kSize];
        float scale;
        union {
            int32_t corrections[Format::kHasMinimums ? 1 : kSpans];
            int16_t sums[kSpans]; // in fours, the even spans first
        };
    };

    static KERNEL_INLINE void quantize(const float *values, Activations &row) {
        row.scale = round_to_bytes<V, Format::kSize>(values, row.values);
        KERNEL_UNROLL
        for (size_t span = 0; span < kSpans; ++span) {
            const ShortPair sums =
                V::template sum_bytes<Format::kSpan>(row.values + span * Format::kSpan);
            if constexpr (Format::kHasMinimums) {
                row.sums[span / 4 * 4 + span % 2 * 2 + span / 2 % 2] = sums.low + sums.high;
            } else {
                row.corrections[span] = Scaling::correction(sums);
            }
        }
    }

    KERNEL_INLINE explicit Scaling(Block<V> block) : unit_(Format::unit(block)) {
        KERNEL_UNROLL
        for (size_t i = 0; i < kSpans / 4; ++i) {
            scales_[i] = Format::scales(block, i);
        }
        if constexpr (Format::kHasMinimums) {
            minimum_unit_ = -Format::minimum_unit(block);
            KERNEL_UNROLL
            for (size_t i = 0; i < kSpans / 2; ++i) {
                minimums_[i] = (Format::minimums(block, i / 2) >> (i % 2 * 8)) & 0x00FF00FF;
            }
        }
    }

    static KERNEL_INLINE I32<V> start(const Activations &row, size_t word) {
        if constexpr (Format::kZero > 0) {
            return I32<V>{} + row.corrections[word / Scaling::kSpanWords];
        } else {
            return I32<V>{};
        }
    }

    // An integer in both halves for short sums, or else a float's bits.
    KERNEL_INLINE U32<V> scale(size_t word) const {
        const size_t byte = Format::scale_byte(word / Scaling::kSpanWords);
        const auto on_top = I32<V>(scales_[byte / 4] << (24 - byte % 4 * 8));
        if constexpr (Scaling::kIsShort) {
            return V::top_byte_as_pair(on_top);
        } else {
            return U32<V>(to_float<V>(on_top >> 24));
        }
    }

    static KERNEL_INLINE void add_run(I32<V> run, U32<V> scale, const Activations & /*row*/,
                                      size_t /*word*/, Sums<V> &sums) {
        if constexpr (Scaling::kIsShort) {
            sums.of_block = F32<V>(V::add_pair_products(I32<V>(sums.of_block), U32<V>(run), scale));
        } else {
            sums.of_block = V::fma(to_float<V>(run), F32<V>(scale), sums.of_block);
        }
    }

    KERNEL_INLINE void end_block(const Activations &row, Sums<V> &sums) const {
        F32<V> sum = sums.of_block;
        if constexpr (Scaling::kIsShort) {
            sum = to_float<V>(I32<V>(sum));
        }
        sum *= unit_;
        if constexpr (Format::kHasMinimums) {
            I32<V> offset{};
            KERNEL_UNROLL
            for (size_t i = 0; i < kSpans / 2; ++i) {
                offset = V::add_pair_products(offset, minimums_[i], repeat<V>(row.sums + 2 * i));
            }
            sum = V::fma(to_float<V>(offset), minimum_unit_, sum);
        }
        sums = {V::fma(sum, V::splat(row.scale), sums.total), F32<V>{}};
    }

  private:
    U32<V> scales_[kSpans / 4];
    F32<V> unit_;
    F32<V> minimum_unit_{};
    U32<V> minimums_[kSpans / 2];
};

// The activations stay as they are.
template <typename V, typename Format>
class Scaling<V, Format, Blocking::floats> {
  public:
    static constexpr size_t kRunWords = kGroupWords;

    struct Activations {
        float values[Format::kSize];
    };

    static KERNEL_INLINE void quantize(const float *values, Activations &row) {
        std::memcpy(row.values, values, sizeof row.values);
    }

    KERNEL_INLINE explicit Scaling(Block<V> /*block*/) {}

    static KERNEL_INLINE I32<V> start(const Activations & /*row*/, size_t /*word*/) {
        return I32<V>{};
    }

    static KERNEL_INLINE I32<V> add(I32<V> sum, U32<V> weights, U32<V> values, bool /*is_first*/) {
        return I32<V>(V::fma(F32<V>(weights), F32<V>(values), F32<V>(sum)));
    }

    static KERNEL_INLINE U32<V> scale(size_t /*word*/) { return U32<V>{}; }

    static KERNEL_INLINE void add_run(I32<V> run, U32<V> /*scale*/, const Activations & /*row*/,
                                      size_t /*word*/, Sums<V> &sums) {
        sums.total += F32<V>(run);
    }
};

} // namespace speculative::kernel

#pragma once

// One packed block of a tile times a few rows of activations.
//
// A tile is two vectors wide, so that each word of activations serves two multiplications. A group
// of its weights is unpacked once, and the batch rows pass by, four at a time. Each row goes
// through the same operations in the same order whatever else is in the batch.

#include "kernel/math/scaling.h"

namespace speculative::kernel {

// The rows whose sums fit in the registers.
constexpr size_t kRowsAtOnce = 4;

template <typename V, typename Format>
class BlockProduct {
    using Scale = Scaling<V, Format>;

  public:
    using Activations = Scale::Activations;
    static constexpr size_t kBytes = kTileVectors * V::kLanes * Format::kBytes;

    // The block has this `index` in each of the `rows`.
    KERNEL_INLINE BlockProduct(const char *packed, size_t index, const char *const *rows,
                               size_t n_rows)
        : scalings_{Scale({packed, 0}), Scale({packed, 1})}, packed_(packed), index_(index),
          rows_(rows), n_rows_(n_rows) {}

    // There are `Rows` rows, or more if HasMore. Unrolled any further, the code would outgrow the
    // processor's cache of decoded instructions.
    template <size_t Rows, bool HasMore, typename AnyFetcher>
    KERNEL_INLINE void add_to(Sums<V> *sums, AnyFetcher &fetcher) const {
        constexpr size_t kAtOnce = Format::kGroups == 1 ? 1 : 2;
        KERNEL_NO_UNROLL
        for (size_t pair = 0; pair < Format::kGroups / kAtOnce; ++pair) {
            KERNEL_UNROLL
            for (size_t i = 0; i < kAtOnce; ++i) {
                add_group<Rows, HasMore>(Format::group_at(pair * kAtOnce + i), sums, fetcher);
            }
        }
        if constexpr (Format::kBlocking == Blocking::super) {
            for (size_t row = 0; row < n_rows_; ++row) {
                scalings_[0].end_block(activations(row), sums[2 * row]);
                scalings_[1].end_block(activations(row), sums[2 * row + 1]);
            }
        }
    }

  private:
    static constexpr size_t kRuns = kGroupWords / Scale::kRunWords;
    static constexpr size_t kWords = kGroupWords * kTileVectors;

    // In both arrays the tile's two vectors alternate.
    struct Group {
        U32<V> weights[kWords];
        U32<V> scales[kRuns * kTileVectors];
    };

    KERNEL_INLINE const Activations &activations(size_t row) const {
        return reinterpret_cast<const Activations *>(rows_[row])[index_];
    }

    // The first rows take each word as it is unpacked, which hides that work.
    template <size_t Rows, bool HasMore, typename AnyFetcher>
    KERNEL_INLINE void add_group(size_t index, Sums<V> *sums, AnyFetcher &fetcher) const {
        // Loading a word again costs less than the spill by which the compiler would keep it.
        const char *packed = packed_;
        asm("" : "+r"(packed) : "r"(index));
        const size_t word = index * kGroupWords;
        Group group;
        KERNEL_UNROLL
        for (size_t i = 0; i < kRuns * kTileVectors; ++i) {
            group.scales[i] = scalings_[i % 2].scale(word + i / 2 * Scale::kRunWords);
        }
        const auto unpack = [&](size_t i) KERNEL_LAMBDA {
            fetcher.template fetch<kBytes / Format::kGroups, kWords>(i);
            return group.weights[i] = Format::weights(Block<V>{packed, i % 2}, index, i / 2);
        };
        add_rows<Rows>(unpack, group, word, 0, sums);
        if constexpr (HasMore) {
            size_t row = Rows;
            for (; row + kRowsAtOnce <= n_rows_; row += kRowsAtOnce) {
                add_later_rows<kRowsAtOnce>(*V::hold(&group), word, row, sums);
            }
            if (row + 2 <= n_rows_) {
                add_later_rows<2>(*V::hold(&group), word, row, sums);
                row += 2;
            }
            if (row < n_rows_) {
                add_later_rows<1>(*V::hold(&group), word, row, sums);
            }
        }
    }

    template <size_t Rows>
    KERNEL_INLINE void add_later_rows(const Group &group, size_t word, size_t first_row,
                                      Sums<V> *sums) const {
        const auto weights = [&](size_t i) KERNEL_LAMBDA { return group.weights[i]; };
        add_rows<Rows>(weights, group, word, first_row, sums + first_row * kTileVectors);
    }

    template <size_t Rows, typename Weights>
    KERNEL_INLINE void add_rows(const Weights &weights, const Group &group, size_t word,
                                size_t first_row, Sums<V> *sums) const {
        const Activations *rows[Rows];
        KERNEL_UNROLL
        for (size_t row = 0; row < Rows; ++row) {
            rows[row] = &activations(first_row + row);
        }
        KERNEL_UNROLL
        for (size_t run = 0; run < kRuns; ++run) {
            const size_t first = run * Scale::kRunWords;
            I32<V> products[Rows * kTileVectors];
            multiply_run<Rows>(weights, rows, word, first, products);
            KERNEL_UNROLL
            for (size_t i = 0; i < Rows * kTileVectors; ++i) {
                scalings_[i % 2].add_run(products[i], group.scales[2 * run + i % 2], *rows[i / 2],
                                         word + first, sums[i]);
                if constexpr (Rows > 2) {
                    V::set_aside(sums[i]);
                }
            }
        }
    }

    // The run starts `first` words into the group, and that at `word` of the block.
    template <size_t Rows, typename Weights>
    static KERNEL_INLINE void multiply_run(const Weights &weights, const Activations *const *rows,
                                           size_t word, size_t first, I32<V> *products) {
        KERNEL_UNROLL
        for (size_t i = 0; i < Rows * kTileVectors; ++i) {
            products[i] = Scale::start(*rows[i / 2], word + first);
        }
        KERNEL_UNROLL
        for (size_t i = 0; i < Scale::kRunWords; ++i) {
            const U32<V> left = weights(2 * (first + i));
            const U32<V> right = weights(2 * (first + i) + 1);
            KERNEL_UNROLL
            for (size_t row = 0; row < Rows; ++row) {
                const char *words =
                    opaque<V>(reinterpret_cast<const char *>(rows[row]->values) + 4 * word);
                const U32<V> values = repeat<V>(words + 4 * (first + i));
                products[2 * row] = Scale::add(products[2 * row], left, values, i == 0);
                products[2 * row + 1] = Scale::add(products[2 * row + 1], right, values, i == 0);
            }
        }
    }

    const Scale scalings_[kTileVectors];
    const char *const packed_;
    const size_t index_;
    const char *const *const rows_;
    const size_t n_rows_;
};

} // namespace speculative::kernel

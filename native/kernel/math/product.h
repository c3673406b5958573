#pragma once

// Quantised weights times a few rows of activations, for any instruction set and format.
//
// A few groups of a tile are unpacked into registers, and stay there while every batch row passes
// by. Each row goes through the same operations in the same order whatever else is in the batch.

#include "kernel/math/formats.h"
#include "kernel/math/routines.h"

#include <type_traits>

namespace speculative::kernel {

template <typename V, template <typename, typename> typename Unpacker>
class QuantizedProduct {
  public:
    static constexpr Product routines() { return {sizeof(Activations), quantize, multiply, pack}; }

  private:
    using Format = Unpacker<V, BlocksInPlace<V>>;

    static constexpr size_t kGroups = Format::kBlockSize / kGroupSize;
    static constexpr size_t kHeldGroups = kGroups < V::kHeldGroups ? kGroups : V::kHeldGroups;
    static constexpr size_t kSpan = Format::kScaleSpan;
    static constexpr size_t kSpans = Format::kBlockSize / kSpan;

    // One block of one batch row.
    struct Activations {
        int8_t values[Format::kBlockSize];
        // Of each span's values: as they are for minimums, or else times -kZero.
        std::conditional_t<Format::kHasMinimums, int16_t, int32_t> sums[kSpans];
        float scale;
    };

    // Rounds as ggml does, to Q8_0 for blocks of 32 and to Q8_K for blocks of 256.
    static void quantize_block(const float *values, Activations &out) {
        F32<V> magnitudes{};
        for (size_t i = 0; i < Format::kBlockSize; i += V::kLanes) {
            const auto bits = load<V, U32<V>>(values + i) & 0x7FFFFFFF;
            magnitudes = larger<V>(magnitudes, F32<V>(bits));
        }
        const float largest = V::largest(magnitudes);
        const float factor = largest > 0 ? 127 / largest : 0;
        out.scale = kGroups == 1 ? V::round_to_half(largest / 127) : largest / 127;
        for (size_t span = 0; span < kSpans; ++span) {
            U32<V> sums{};
            for (size_t i = span * kSpan; i < (span + 1) * kSpan; i += V::kLanes) {
                const I32<V> rounded = V::round(load<V, F32<V>>(values + i) * factor);
                V::store_bytes(out.values + i, rounded);
                sums += U32<V>(rounded);
            }
            const auto sum = static_cast<int16_t>(V::sum(sums));
            if constexpr (Format::kHasMinimums) {
                out.sums[Format::sum_slot(span)] = sum;
            } else {
                out.sums[span] = -Format::kZero * sum;
            }
        }
    }

    static void quantize(const float *values, size_t n_blocks, char *activations, size_t n_rows) {
        auto *blocks = reinterpret_cast<Activations *>(activations);
        for (size_t block = 0; block < n_blocks; ++block) {
            quantize_block(values + block * Format::kBlockSize, blocks[block * n_rows]);
        }
    }

    // Adds the products of the held groups, which start at group `First`, to `partial`.
    template <size_t First>
    static KERNEL_INLINE F32<V> add_groups(const Group<V> *groups, const Activations &row,
                                           F32<V> partial) {
        constexpr size_t kPerGroup = kGroupSize / kSpan;
        KERNEL_UNROLL
        for (size_t i = 0; i < kHeldGroups * kPerGroup; ++i) {
            const Group<V> &group = groups[i / kPerGroup];
            const size_t span = First * kPerGroup + i;
            const F32<V> products = to_float<V>(V::template dot<Format::kBits, kSpan / 4>(
                group.weights + i % kPerGroup * 4, row.values + span * kSpan,
                Format::kHasMinimums ? 0 : row.sums[span]));
            const F32<V> scale = group.scales[i % kPerGroup];
            const bool starts = span == 0 && !Format::kHasMinimums;
            partial = starts ? products * scale : V::fma(products, scale, partial);
        }
        return partial;
    }

    // Adds a block, from group `First` on, to each row's total.
    template <size_t First, typename Block>
    static KERNEL_INLINE void add_block(Block &block, const Activations *rows, size_t n_rows,
                                        const char *ahead, F32<V> *partials, F32<V> *totals) {
        constexpr size_t kShare = V::kLanes * Format::kBlockBytes * kHeldGroups / kGroups;
        KERNEL_UNROLL
        for (size_t offset = 0; offset < kShare; offset += kCacheLine) {
            prefetch<V>(ahead + offset);
        }
        Group<V> groups[kHeldGroups];
        KERNEL_UNROLL
        for (size_t i = 0; i < kHeldGroups; ++i) {
            block.unpack(First + i, groups[i]);
        }
        constexpr bool kIsLast = First + kHeldGroups == kGroups;
        size_t row = 0;
        do {
            F32<V> partial{};
            if constexpr (First > 0) {
                partial = partials[row];
            } else if constexpr (Format::kHasMinimums) {
                partial = block.offset(rows[row].sums);
            }
            partial = add_groups<First>(groups, rows[row], partial);
            if constexpr (kIsLast) {
                totals[row] = V::fma(partial, V::splat(rows[row].scale), totals[row]);
            } else {
                partials[row] = partial;
            }
        } while (++row < n_rows);
        if constexpr (!kIsLast) {
            add_block<First + kHeldGroups>(block, rows, n_rows, ahead + kShare, partials, totals);
        }
    }

    template <typename Blocks>
    static void sum_rows(const Tile &tile, Blocks weights, F32<V> *totals) {
        F32<V> partials[kPassRows];
        const size_t n_rows = tile.n_rows;
        std::memset(totals, 0, n_rows * sizeof *totals);
        const auto *rows = reinterpret_cast<const Activations *>(tile.activations);
        const char *ahead = tile.next;
        for (size_t left = tile.n_blocks; left > 0; --left) {
            Unpacker<V, Blocks> block(weights);
            add_block<0>(block, rows, n_rows, ahead, partials, totals);
            weights.advance(Format::kBlockBytes);
            rows += n_rows;
            ahead += V::kLanes * Format::kBlockBytes;
        }
    }

    static void multiply(const Tile &tile) {
        F32<V> totals[kPassRows];
        if (tile.n_weights == V::kLanes) {
            if (tile.is_packed) {
                sum_rows(tile, PackedBlocks<V>{tile.weights}, totals);
            } else {
                sum_rows(tile, BlocksInPlace<V>{{tile.weights, tile.stride}}, totals);
            }
            for (size_t row = 0; row < tile.n_rows; ++row) {
                std::memcpy(tile.output + row * tile.output_stride, totals + row, sizeof *totals);
            }
            return;
        }
        // The odd rows at the end of a matrix each fill every lane.
        for (size_t i = 0; i < tile.n_weights; ++i) {
            sum_rows(tile, BlocksInPlace<V>{{tile.weights + i * tile.stride, 0}}, totals);
            for (size_t row = 0; row < tile.n_rows; ++row) {
                tile.output[row * tile.output_stride + i] = totals[row][0];
            }
        }
    }

    static void pack(const char *weights, size_t stride, size_t n_blocks, char *packed) {
        constexpr size_t kWordBytes = Format::kBlockBytes / 16 * 16;
        constexpr size_t kHalf = Format::kFirstWord == 0 ? kWordBytes : 0;
        BlocksInPlace<V> blocks{{weights, stride}};
        for (; n_blocks > 0; --n_blocks) {
            for (size_t at = Format::kFirstWord; at < kWordBytes; at += 16) {
                U32<V> words[4];
                blocks.load_4_words(at, words);
                std::memcpy(packed + at * V::kLanes, words, sizeof words);
            }
            if constexpr (kWordBytes < Format::kBlockBytes) {
                const U32<V> bits = blocks.half_bits(kHalf);
                for (size_t lane = 0; lane < V::kLanes; ++lane) {
                    const auto half = static_cast<uint16_t>(bits[lane]);
                    std::memcpy(packed + kHalf * V::kLanes + 2 * lane, &half, sizeof half);
                }
            }
            blocks.advance(Format::kBlockBytes);
            packed += V::kLanes * Format::kBlockBytes;
        }
    }
};

} // namespace speculative::kernel

#pragma once

// A tile of weights times a few rows of activations, for any instruction set and format.

#include "kernel/math/block_product.h"
#include "kernel/math/recoding.h"
#include "kernel/math/transpose.h"

namespace speculative::kernel {

template <typename V, typename Format>
class TileProduct {
  public:
    static constexpr Product routines() {
        return {Format::kType, Format::kSize, sizeof(Activations), quantize, multiply, pack};
    }

  private:
    using OfBlock = BlockProduct<V, Format>;
    using Activations = typename OfBlock::Activations;

    static void quantize(const float *values, size_t n_blocks, char *activations) {
        auto *blocks = reinterpret_cast<Activations *>(activations);
        for (size_t block = 0; block < n_blocks; ++block) {
            Scaling<V, Format>::quantize(values + block * Format::kSize, blocks[block]);
        }
    }

    // The blocks of a tile that is read in place are packed so many at a time.
    static constexpr size_t kRun = Format::kBlocking == Blocking::small ? 8 : 1;

    // Meanwhile it fetches as many bytes as it writes.
    static __attribute__((noinline)) void pack_blocks(const char *weights, size_t stride,
                                                      size_t n_blocks, Fetcher<V> fetcher,
                                                      char *packed) {
        KERNEL_NO_UNROLL
        for (size_t v = 0; v < kTileVectors; ++v) {
            const char *first = weights + v * V::kLanes * stride;
            KERNEL_NO_UNROLL
            for (size_t block = 0; block < n_blocks; ++block, first += Format::kBytes) {
                Transposer<V, Format>::pack({first, stride}, v, fetcher,
                                            packed + block * OfBlock::kBytes);
            }
        }
    }

    static void pack(const char *weights, size_t stride, size_t n_blocks, char *packed) {
        pack_blocks(weights, stride, n_blocks, {weights + n_blocks * OfBlock::kBytes, 0}, packed);
        if constexpr (Format::kSplitBits > 0) {
            for (size_t block = 0; block < n_blocks; ++block) {
                Recoded<V, Format>::recode(packed + block * OfBlock::kBytes);
            }
        }
    }

    template <typename Encoding, size_t Rows, bool HasMore>
    static __attribute__((noinline)) void multiply_rows(const Tile &given) {
        constexpr size_t kLead = OfBlock::kBytes + 2048;
        const Tile tile = given;
        const size_t n_rows = HasMore ? tile.n_rows : Rows;
        const size_t size = tile.n_blocks * OfBlock::kBytes;
        Sums<V> sums[(HasMore ? kPassRows : Rows) * kTileVectors];
        for (size_t i = 0; i < n_rows * kTileVectors; ++i) {
            sums[i] = {F32<V>{}, F32<V>{}};
        }
        alignas(kCacheLine) char transposed[kRun * OfBlock::kBytes];
        for (size_t first = 0; first < tile.n_blocks; first += kRun) {
            const size_t at = first * OfBlock::kBytes;
            const size_t count =
                kRun == 1 || first + kRun <= tile.n_blocks ? kRun : tile.n_blocks - first;
            // A packed tile is read in order, and a short lead will do. Another is read across its
            // rows, and must have arrived as a whole; each stage fetches half of the next one.
            const char *packed = tile.weights + at;
            Fetcher<V> fetcher{at + kLead < size ? packed + kLead : tile.next + (at + kLead - size),
                               0};
            if (!tile.is_packed) {
                pack_blocks(tile.weights + first * Format::kBytes, tile.stride, count,
                            {tile.next + at, 1}, transposed);
                packed = transposed;
                fetcher = {tile.next + at + count * OfBlock::kBytes / 2, 1};
            }
            KERNEL_NO_UNROLL
            for (size_t i = 0; i < count; ++i, packed += OfBlock::kBytes) {
                BlockProduct<V, Encoding>(packed, first + i, tile.rows, n_rows)
                    .template add_to<Rows, HasMore>(sums, fetcher);
            }
        }
        for (size_t i = 0; i < n_rows * kTileVectors; ++i) {
            const F32<V> total = sums[i].total;
            std::memcpy(tile.outputs[i / 2] + tile.first + i % 2 * V::kLanes, &total, sizeof total);
        }
    }

    template <typename Encoding>
    static void multiply_as(const Tile &tile) {
        constexpr void (*kFewRows[kRowsAtOnce])(const Tile &) = {
            multiply_rows<Encoding, 1, false>, multiply_rows<Encoding, 2, false>,
            multiply_rows<Encoding, 3, false>, multiply_rows<Encoding, 4, false>};
        (tile.n_rows <= kRowsAtOnce ? kFewRows[tile.n_rows - 1]
                                    : multiply_rows<Encoding, kRowsAtOnce, true>)(tile);
    }

    static void multiply(const Tile &tile) {
        if constexpr (Format::kSplitBits > 0) {
            if (tile.is_packed) {
                multiply_as<Recoded<V, Format>>(tile);
                return;
            }
        }
        multiply_as<Format>(tile);
    }
};

template <typename V, typename Format>
constexpr Product product_of() {
    return TileProduct<V, Format>::routines();
}

} // namespace speculative::kernel

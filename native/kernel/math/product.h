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
    using Activations = OfBlock::Activations;

    static void quantize(const float *values, size_t n_blocks, char *activations) {
        auto *blocks = reinterpret_cast<Activations *>(activations);
        for (size_t block = 0; block < n_blocks; ++block) {
            Scaling<V, Format>::quantize(values + block * Format::kSize, blocks[block]);
        }
    }

    // The blocks of a tile that is read in place are packed so many at a time.
    static constexpr size_t kRun = Format::kBlocking == Blocking::small ? 8 : 1;

    static constexpr size_t kStreams = n_streams_for(V::kLanes);

    // Of a block, counted through the matrix.
    static KERNEL_INLINE size_t offset_of(size_t block, size_t stream_size) {
        return block % kStreams * stream_size + block / kStreams * OfBlock::kBytes;
    }

    static KERNEL_INLINE const char *in_place(TilePlace tile, size_t stride) {
        return tile.matrix + tile.index * kTileVectors * V::kLanes * stride;
    }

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

    static void pack(TilePlace tile, size_t stride, size_t n_blocks, size_t n_packed,
                     char *matrix) {
        const char *weights = in_place(tile, stride);
        const size_t size = n_blocks * OfBlock::kBytes;
        for (size_t block = 0; block < n_blocks; ++block) {
            char *packed =
                matrix + offset_of(tile.index * n_blocks + block, n_packed * size / kStreams);
            pack_blocks(weights + block * Format::kBytes, stride, 1,
                        {weights + size + block * OfBlock::kBytes, 0}, packed);
            if constexpr (Format::kSplitBits > 0) {
                Recoded<V, Format>::recode(packed);
            }
        }
    }

    // What to fetch while a packed block is multiplied. With few rows, memory decides the time, and
    // all streams are kept busy. Small blocks do that by themselves.
    template <size_t Rows>
    static KERNEL_INLINE auto fetcher_for(const Tile &tile, size_t block, size_t stream_size) {
        constexpr bool kIsParallel = Rows < kRowsAtOnce && kStreams > 1 && Format::kGroups > 1;
        constexpr size_t kLead = kIsParallel ? kStreams : 2048 / OfBlock::kBytes + 2;
        const bool is_in_tile = block + kLead < tile.n_blocks;
        const TilePlace place = is_in_tile ? tile.weights : tile.next;
        const size_t ahead = (place.index - (is_in_tile ? 0 : 1)) * tile.n_blocks + block + kLead;
        if constexpr (kIsParallel) {
            return ParallelFetcher<V, kStreams>{place.matrix + ahead * OfBlock::kBytes / kStreams,
                                                stream_size};
        } else {
            return Fetcher<V>{place.matrix + offset_of(ahead, stream_size), 0};
        }
    }

    template <typename Encoding, size_t Rows, bool HasMore>
    static __attribute__((noinline)) void multiply_rows(const Tile &given) {
        const Tile tile = given;
        const size_t n_rows = HasMore ? tile.n_rows : Rows;
        const size_t stream_size = tile.n_packed * tile.n_blocks / kStreams * OfBlock::kBytes;
        Sums<V> sums[(HasMore ? kPassRows : Rows) * kTileVectors];
        for (size_t i = 0; i < n_rows * kTileVectors; ++i) {
            sums[i] = {F32<V>{}, F32<V>{}};
        }
        alignas(kCacheLine) char transposed[kRun * OfBlock::kBytes];
        KERNEL_NO_UNROLL
        for (size_t block = 0; block < tile.n_blocks; ++block) {
            const char *packed = tile.weights.matrix +
                                 offset_of(tile.weights.index * tile.n_blocks + block, stream_size);
            auto fetcher = fetcher_for<Rows>(tile, block, stream_size);
            if (__builtin_expect(tile.n_packed == 0, 0)) {
                // It is read across its rows, so the next tile must have arrived as a whole.
                const char *next = in_place(tile.next, tile.stride) + block * OfBlock::kBytes;
                if (const size_t n_left = tile.n_blocks - block; block % kRun == 0) {
                    pack_blocks(in_place(tile.weights, tile.stride) + block * Format::kBytes,
                                tile.stride, n_left < kRun ? n_left : kRun, {next, 1}, transposed);
                }
                packed = transposed + block % kRun * OfBlock::kBytes;
                // Each stage fetches half of it.
                fetcher.aim_at_half(next + (kRun - block % kRun) * OfBlock::kBytes / 2,
                                    OfBlock::kBytes);
            }
            BlockProduct<V, Encoding>(packed, block, tile.rows, n_rows)
                .template add_to<Rows, HasMore>(sums, fetcher);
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
            if (tile.n_packed > 0) {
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

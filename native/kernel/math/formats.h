#pragma once

// An unpacker for each of ggml's weight formats. It reads one block of every row of a tile, and
// hands out its groups in order.

#include "kernel/math/vectors.h"

namespace speculative::kernel {

constexpr size_t kGroupSize = 32;

// 32 weights of each row of a tile. A row has a lane, which holds four unsigned bytes of it.
template <typename V>
struct Group {
    U32<V> weights[8];
    F32<V> scales[2]; // the second only where a scale spans 16 weights
};

// A weight is scale * (byte - kZero), less a minimum where the format has one.
template <size_t BlockSize, size_t BlockBytes, size_t ScaleSpan, unsigned Bits, int Zero,
          size_t FirstWord>
struct Layout {
    static constexpr size_t kBlockSize = BlockSize;
    static constexpr size_t kBlockBytes = BlockBytes;
    static constexpr size_t kScaleSpan = ScaleSpan;
    static constexpr unsigned kBits = Bits;
    static constexpr int kZero = Zero;
    static constexpr bool kHasMinimums = Zero == 0;
    // A block is words from here on, but for any half-precision number before or after them.
    static constexpr size_t kFirstWord = FirstWord;
};

constexpr uint32_t kNibbles = 0x0F0F0F0F;

// The same block of every row of a tile, where ggml keeps them. A row has a lane.
template <typename V>
struct BlocksInPlace {
    StridedRows<V> rows;

    KERNEL_INLINE void advance(size_t block_bytes) { rows.first += block_bytes; }
    KERNEL_INLINE void load_4_words(size_t offset, U32<V> *out) const {
        load_4_columns<V>(rows, offset, out);
    }
    KERNEL_INLINE void load_8_words(size_t offset, U32<V> *out) const {
        load_8_columns<V>(rows, offset, out);
    }
    // The half-precision number that starts or ends the block.
    KERNEL_INLINE U32<V> half_bits(size_t offset) const {
        U32<V> words[4];
        load_4_words(offset == 0 ? 0 : offset - 14, words);
        return offset == 0 ? words[0] : words[3] >> 16;
    }
    KERNEL_INLINE F32<V> half(size_t offset) const { return V::low_halves(half_bits(offset)); }
};

// The same once packed: each word or half of a block is followed by those of the other rows.
template <typename V>
struct PackedBlocks {
    const char *first;

    KERNEL_INLINE void advance(size_t block_bytes) { first += V::kLanes * block_bytes; }
    KERNEL_INLINE void load_4_words(size_t offset, U32<V> *out) const {
        KERNEL_UNROLL
        for (size_t i = 0; i < 4; ++i) {
            out[i] = load<V, U32<V>>(first + (offset + 4 * i) * V::kLanes);
        }
    }
    KERNEL_INLINE void load_8_words(size_t offset, U32<V> *out) const {
        load_4_words(offset, out);
        load_4_words(offset + 16, out + 4);
    }
    KERNEL_INLINE F32<V> half(size_t offset) const {
        return V::load_halves(first + offset * V::kLanes);
    }
};

// A scale, then 16 bytes: the low nibbles come first.
template <typename V, typename Blocks>
struct Q4_0 : Layout<32, 18, 32, 4, 8, 2> {
    KERNEL_INLINE explicit Q4_0(const Blocks &given) : blocks(given) {}

    KERNEL_INLINE void unpack(size_t /*index*/, Group<V> &group) const {
        U32<V> packed[4];
        blocks.load_4_words(2, packed);
        KERNEL_UNROLL
        for (size_t i = 0; i < 4; ++i) {
            group.weights[i] = packed[i] & kNibbles;
            group.weights[i + 4] = (packed[i] >> 4) & kNibbles;
        }
        group.scales[0] = blocks.half(0);
    }

    Blocks blocks;
};

// A scale, then 32 signed bytes.
template <typename V, typename Blocks>
struct Q8_0 : Layout<32, 34, 32, 8, 128, 2> {
    KERNEL_INLINE explicit Q8_0(const Blocks &given) : blocks(given) {}

    KERNEL_INLINE void unpack(size_t /*index*/, Group<V> &group) const {
        blocks.load_8_words(2, group.weights);
        KERNEL_UNROLL
        for (U32<V> &weights : group.weights) {
            weights ^= 0x80808080;
        }
        group.scales[0] = blocks.half(0);
    }

    Blocks blocks;
};

// A unit for the scales and one for the minimums, 6 bits of each for 8 groups, then 32 bytes for
// each pair of groups.
template <typename V, typename Blocks>
struct Q4_K : Layout<256, 144, 32, 4, 0, 0> {
    KERNEL_INLINE explicit Q4_K(const Blocks &given) : blocks(given) {
        U32<V> head[4];
        blocks.load_4_words(0, head);
        V::both_halves(head[0], unit, minimum_unit);
        scales[0] = head[1] & 0x3F3F3F3F;
        scales[1] = (head[3] & kNibbles) | ((head[1] >> 2) & 0x30303030);
        const U32<V> early = head[2] & 0x3F3F3F3F;
        const U32<V> late = ((head[3] >> 4) & kNibbles) | ((head[2] >> 2) & 0x30303030);
        minimums[0] = early & 0x00FF00FF;
        minimums[1] = (early >> 8) & 0x00FF00FF;
        minimums[2] = late & 0x00FF00FF;
        minimums[3] = (late >> 8) & 0x00FF00FF;
    }

    KERNEL_INLINE void unpack(size_t index, Group<V> &group) {
        if (index % 2 == 0) {
            blocks.load_8_words(16 + 16 * index, packed);
        }
        KERNEL_UNROLL
        for (size_t i = 0; i < 8; ++i) {
            group.weights[i] = (packed[i] >> (index % 2 * 4)) & kNibbles;
        }
        const U32<V> scale = (scales[index / 4] >> (index % 4 * 8)) & 0xFF;
        group.scales[0] = unit * to_float<V>(I32<V>(scale));
    }

    // Where the sum of a group's activations must stand to meet its minimum.
    static constexpr size_t sum_slot(size_t index) {
        return index / 4 * 4 + index % 2 * 2 + index / 2 % 2;
    }

    // What the minimums add to the block's product with activations that have these sums.
    KERNEL_INLINE F32<V> offset(const int16_t *sums) const {
        I32<V> total{};
        KERNEL_UNROLL
        for (size_t i = 0; i < 4; ++i) {
            total = V::add_pair_products(total, minimums[i], sums + 2 * i);
        }
        return to_float<V>(total) * -minimum_unit;
    }

    Blocks blocks;
    F32<V> unit, minimum_unit;
    U32<V> scales[2], minimums[4], packed[8];
};

// 128 bytes of low nibbles, 64 of upper bit pairs, 16 signed scales, and their unit.
template <typename V, typename Blocks>
struct Q6_K : Layout<256, 210, 16, 6, 32, 0> {
    KERNEL_INLINE explicit Q6_K(const Blocks &given) : blocks(given) {
        blocks.load_4_words(192, scales);
        unit = blocks.half(208);
    }

    KERNEL_INLINE void unpack(size_t index, Group<V> &group) {
        const size_t half = index / 4;
        const size_t quarter = index % 4;
        if (quarter == 0) {
            blocks.load_8_words(128 + 32 * half, upper);
        }
        if (quarter < 2) {
            blocks.load_8_words(64 * half + 32 * quarter, lower[quarter]);
        }
        KERNEL_UNROLL
        for (size_t i = 0; i < 8; ++i) {
            const U32<V> pair = quarter == 3 ? upper[i] >> 2 : upper[i] << (4 - 2 * quarter);
            const U32<V> nibble = (lower[quarter % 2][i] >> (quarter / 2 * 4)) & kNibbles;
            group.weights[i] = nibble | (pair & 0x30303030);
        }
        KERNEL_UNROLL
        for (size_t i = 0; i < 2; ++i) {
            const size_t byte = index % 2 * 2 + i;
            group.scales[i] =
                unit * to_float<V>(I32<V>(scales[index / 2] << (24 - 8 * byte)) >> 24);
        }
    }

    Blocks blocks;
    F32<V> unit;
    U32<V> scales[4], lower[2][8], upper[8];
};

} // namespace speculative::kernel

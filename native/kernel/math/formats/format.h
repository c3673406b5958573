#pragma once

// What a weight format is to the product. A format derives from SmallBlock, SuperBlock or
// FloatBlock, and gives:
//
//   kType, kBytes               ggml's type, and the size of a block
//   weights(block, group, i)    weights 4 * i to 4 * i + 3 of a group of 32, a byte each
//   kLargest, kZero             the largest such byte, and the one that stands for zero
//
// Each lane works on another row of the matrix.

#include "kernel/math/routines.h"
#include "kernel/math/vectors.h"

namespace speculative::kernel {

// One vector's part of a packed block of a tile. There each word is followed by those of the tile's
// other rows, as are the one or two bytes that make no whole word. Offsets are those in ggml's
// block.
template <typename V>
struct Block {
    const char *bytes;
    size_t vector;

    static KERNEL_INLINE size_t place(size_t offset, size_t size, size_t vector) {
        return (offset * kTileVectors + size * vector) * V::kLanes;
    }
    // For an offset that is not known in advance.
    KERNEL_INLINE Block from(size_t offset) const {
        return {opaque<V>(bytes + place(offset, 0, 0)), vector};
    }
    KERNEL_INLINE U32<V> word(size_t offset) const {
        return load<V, U32<V>>(bytes + place(offset, 4, vector));
    }
    KERNEL_INLINE F32<V> half(size_t offset) const {
        return V::load_halves(bytes + place(offset, 2, vector));
    }
    KERNEL_INLINE U32<V> byte(size_t offset) const {
        return U32<V>(V::load_bytes(bytes + place(offset, 1, vector))) & 0xFF;
    }
};

enum class Blocking : uint8_t { small, super, floats };

// The words in a group.
constexpr size_t kGroupWords = 8;

struct AnyBlock {
    // The width of a weight whose bits lie in two places; see recoding.h. Such a format also gives
    // kWeightsOffset, from which all its weights' bits lie together.
    static constexpr unsigned kSplitBits = 0;

    // The group to take at each step. Steps go in pairs, and a pair's code serves all pairs.
    static constexpr size_t group_at(size_t step) { return step; }
    // What is packed in place of one of the words that come before a block's multiple of 16 bytes.
    template <typename Word>
    static KERNEL_INLINE Word packed_word(size_t /*offset*/, Word word) {
        return word;
    }
};

// A weight is scale * (byte - kZero), plus a minimum where there is one.
struct Quantized : AnyBlock {
    static constexpr int kZero = 0;
    static constexpr bool kHasMinimums = false;
    static constexpr size_t kSpan = 32; // weights that share a scale
};

// Also gives scale(block), and minimum(block).
struct SmallBlock : Quantized {
    static constexpr Blocking kBlocking = Blocking::small;
    static constexpr size_t kGroups = 1;
    static constexpr size_t kSize = 32;
};

// Also gives scales(block, i), a signed byte for each of four spans, and their unit(block).
// Likewise minimums(block, i), which are unsigned and subtracted, and minimum_unit(block).
struct SuperBlock : Quantized {
    static constexpr Blocking kBlocking = Blocking::super;
    static constexpr size_t kGroups = 8;
    static constexpr size_t kSize = 256;

    // Which byte of scales() is a span's.
    static constexpr size_t scale_byte(size_t span) { return span; }
};

// Here weights(block, group, i) is one float.
template <size_t Size>
struct FloatBlock : AnyBlock {
    static constexpr Blocking kBlocking = Blocking::floats;
    static constexpr size_t kGroups = Size / kGroupWords;
    static constexpr size_t kSize = Size;
};

// For weights that fill a signed byte. VNNI takes them biased, and AVX2 as they are.
template <typename V>
constexpr uint8_t kSignedBias = V::kHasVnni ? 0x80 : 0;

constexpr uint32_t each_byte(uint32_t byte) {
    return byte * 0x01010101U;
}

// `Count` bits of each byte, moved from bit `from` to bit `to`.
template <typename V, unsigned Count>
KERNEL_INLINE U32<V> bits(U32<V> words, size_t from, size_t to = 0) {
    const U32<V> moved = from >= to ? words >> (from - to) : words << (to - from);
    return moved & each_byte(((1U << Count) - 1) << to);
}

// Of 16 bytes whose low nibbles are a group's first half.
template <typename V>
KERNEL_INLINE U32<V> nibbles(Block<V> block, size_t offset, size_t i) {
    return bits<V, 4>(block.word(offset + i % 4 * 4), i / 4 * 4);
}

// Bytes from 0 to 63, less 32.
template <typename V>
KERNEL_INLINE U32<V> centred(U32<V> words) {
    return (words + each_byte(0x60)) ^ each_byte(0x80);
}

} // namespace speculative::kernel

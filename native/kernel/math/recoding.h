#pragma once

// A cheaper encoding of the same weights in the same bytes, for copies that are packed once.
//
// ggml splits a weight of 3, 5 or 6 bits over two places, and joining them takes four or five
// operations. Here a group of 8 words is stored in as many words as a weight has bits. Most weights
// lie whole in those. Each of the others is the exclusive or of a few shifted words, whose spare
// bits were chosen to make it so.

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

// A stored word, shifted right by `shift`. Of the result it decides the bits of `mask`.
struct Term {
    uint8_t word, shift, mask;
};

struct Recipe {
    size_t n_terms;
    Term terms[3];
};

// No term may disturb the bits that an earlier one decided, in its own recipe or another.
template <unsigned Bits>
constexpr Recipe kRecipes[kGroupWords] = {};
// clang-format off
template <>
inline constexpr Recipe kRecipes<3>[kGroupWords] = {
    {1, {{0, 0, 7}}}, {1, {{0, 3, 7}}}, {1, {{1, 0, 7}}}, {1, {{1, 3, 7}}}, {1, {{2, 0, 7}}},
    {1, {{2, 3, 7}}}, {2, {{2, 7, 1}, {0, 5, 6}}}, {2, {{2, 6, 1}, {1, 5, 6}}}};
template <>
inline constexpr Recipe kRecipes<5>[kGroupWords] = {
    {1, {{0, 0, 31}}}, {1, {{1, 0, 31}}}, {1, {{2, 0, 31}}}, {1, {{3, 0, 31}}}, {1, {{4, 0, 31}}},
    {2, {{1, 6, 3}, {0, 3, 28}}}, {2, {{3, 6, 3}, {2, 3, 28}}},
    {3, {{3, 5, 1}, {1, 4, 2}, {4, 3, 28}}}};
template <>
inline constexpr Recipe kRecipes<6>[kGroupWords] = {
    {1, {{0, 0, 63}}}, {1, {{1, 0, 63}}}, {1, {{2, 0, 63}}},
    {3, {{2, 6, 3}, {1, 4, 12}, {0, 2, 48}}},
    {1, {{3, 0, 63}}}, {1, {{4, 0, 63}}}, {1, {{5, 0, 63}}},
    {3, {{5, 6, 3}, {4, 4, 12}, {3, 2, 48}}}};
// clang-format on

template <typename V, typename Format>
struct Recoded : Format {
    static KERNEL_INLINE U32<V> weights(Block<V> block, size_t group, size_t i) {
        const Block<V> words = block.from(offset_of(group));
        return decode(i, [&](size_t word) KERNEL_LAMBDA { return words.word(4 * word); });
    }

    // Rewrites a packed block of a tile.
    static void recode(char *packed) {
        char original[kTileVectors * V::kLanes * Format::kBytes];
        std::memcpy(original, packed, sizeof original);
        for (size_t i = 0; i < Format::kGroups * kTileVectors; ++i) {
            recode_group({original, i % kTileVectors}, i / kTileVectors, packed);
        }
    }

  private:
    static constexpr unsigned kBits = Format::kSplitBits;

    static constexpr size_t offset_of(size_t group) {
        return Format::kWeightsOffset + 4 * kBits * group;
    }

    template <typename Stored>
    static KERNEL_INLINE U32<V> decode(size_t i, const Stored &stored) {
        const Recipe &recipe = kRecipes<kBits>[i];
        U32<V> weights{};
        KERNEL_UNROLL
        for (size_t t = 0; t < recipe.n_terms; ++t) {
            weights ^= stored(recipe.terms[t].word) >> recipe.terms[t].shift;
        }
        return weights & each_byte((1U << kBits) - 1);
    }

    static KERNEL_INLINE void recode_group(Block<V> block, size_t group, char *packed) {
        U32<V> words[kBits]{};
        const auto stored = [&](size_t word) KERNEL_LAMBDA { return words[word]; };
        KERNEL_UNROLL
        for (size_t i = 0; i < kGroupWords; ++i) {
            const Recipe &recipe = kRecipes<kBits>[i];
            const U32<V> wanted = Format::weights(block, group, i);
            KERNEL_UNROLL
            for (size_t t = 0; t < recipe.n_terms; ++t) {
                const Term term = recipe.terms[t];
                words[term.word] |= ((wanted ^ decode(i, stored)) & each_byte(term.mask))
                                    << term.shift;
            }
        }
        KERNEL_UNROLL
        for (size_t word = 0; word < kBits; ++word) {
            std::memcpy(packed + Block<V>::place(offset_of(group) + 4 * word, 4, block.vector),
                        words + word, sizeof *words);
        }
    }
};

} // namespace speculative::kernel

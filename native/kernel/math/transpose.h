#pragma once

// From ggml's rows of blocks to packed blocks, in which a row has a lane.

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

template <typename V, typename Format>
class Transposer {
  public:
    // Writes one vector's part, and reads no byte outside the blocks.
    static KERNEL_INLINE void pack(const StridedRows<V> &rows, size_t vector, Fetcher<V> &fetcher,
                                   char *packed) {
        constexpr size_t kSteps = kBodyBytes / 32 * 2 + 2;
        const auto fetch = [&](size_t step) KERNEL_LAMBDA {
            fetcher.template fetch<V::kLanes * Format::kBytes, kSteps>(step);
        };
        size_t at = kBody;
        KERNEL_UNROLL
        for (; at + 32 <= kBody + kBodyBytes; at += 32) {
            U32<V> words[8];
            fetch((at - kBody) / 16);
            load_8_columns<V>(rows, at, words);
            fetch((at - kBody) / 16 + 1);
            store<8>(words, at, vector, packed);
        }
        U32<V> words[4];
        fetch(kSteps - 2);
        if constexpr (kBodyBytes % 32 != 0) {
            load_4_columns<V>(rows, at, words);
            store<4>(words, at, vector, packed);
        }
        fetch(kSteps - 1);
        if constexpr (kRestBytes > 0) {
            load_4_columns<V>(rows, kWindow, words);
            pack_rest(words, vector, packed);
        }
    }

  private:
    // A block is a body, in multiples of 16 bytes, and a rest. That ends with the block if its odd
    // bytes do, as in super-blocks, and otherwise starts with it.
    static constexpr size_t kOddBytes = Format::kBytes % 4;
    static constexpr size_t kRestBytes = Format::kBytes % 16;
    static constexpr size_t kBodyBytes = Format::kBytes - kRestBytes;
    static constexpr bool kRestIsLast = kOddBytes > 0 && Format::kBlocking == Blocking::super;
    static constexpr size_t kBody = kRestIsLast ? 0 : kRestBytes;
    static constexpr size_t kWindow = kRestIsLast ? Format::kBytes - 16 : 0;

    template <size_t Count>
    static KERNEL_INLINE void store(const U32<V> *words, size_t offset, size_t vector,
                                    char *packed) {
        KERNEL_UNROLL
        for (size_t i = 0; i < Count; ++i) {
            std::memcpy(packed + Block<V>::place(offset + 4 * i, 4, vector), words + i,
                        sizeof *words);
        }
    }

    static KERNEL_INLINE U32<V> word_at(const U32<V> *window, size_t offset) {
        const size_t index = (offset - kWindow) / 4;
        const size_t shift = (offset - kWindow) % 4 * 8;
        const U32<V> low = window[index] >> shift;
        return shift == 0 || index == 3 ? low : low | window[index + 1] << (32 - shift);
    }

    static KERNEL_INLINE void pack_rest(const U32<V> *window, size_t vector, char *packed) {
        constexpr size_t kFirstWord = kRestIsLast ? kBodyBytes : kOddBytes;
        KERNEL_UNROLL
        for (size_t at = kFirstWord; at < kFirstWord + kRestBytes - kOddBytes; at += 4) {
            const U32<V> word = Format::packed_word(at, word_at(window, at));
            store<1>(&word, at, vector, packed);
        }
        constexpr size_t kOdd = kRestIsLast ? Format::kBytes - kOddBytes : 0;
        if constexpr (kOddBytes == 2) {
            V::store_shorts(packed + Block<V>::place(kOdd, 2, vector), word_at(window, kOdd));
        } else if constexpr (kOddBytes == 1) {
            V::store_bytes(packed + Block<V>::place(kOdd, 1, vector),
                           I32<V>(word_at(window, kOdd) << 24) >> 24);
        }
    }
};

} // namespace speculative::kernel

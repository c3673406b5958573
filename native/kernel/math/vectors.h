#pragma once

// Helpers over an instruction set `V`, which a file in isa/ defines.
//
// Everything that those files compile is a template of `V`, and uses nothing inline from the
// standard library: of a function that they shared, the linker could keep the AVX-512 copy alone.

#include <cstddef>
#include <cstdint>
#include <cstring>

// Arrays of vectors stay in registers only if all that touches them is inlined and unrolled.
#define KERNEL_INLINE inline __attribute__((always_inline))
#define KERNEL_LAMBDA __attribute__((always_inline))
#ifdef __SANITIZE_ADDRESS__ // which would take minutes to compile
#define KERNEL_UNROLL
#else
#define KERNEL_UNROLL _Pragma("GCC unroll 32")
#endif
#define KERNEL_NO_UNROLL _Pragma("GCC unroll 1")

namespace speculative::kernel {

template <typename V>
using F32 = V::F32;
template <typename V>
using F64 = V::F64;
template <typename V>
using I32 = V::I32;
template <typename V>
using U32 = V::U32;

constexpr size_t kCacheLine = 64;

template <typename V, typename T>
KERNEL_INLINE T load(const void *from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

// A pointer that the compiler cannot see through. Addresses near it are then a register and a
// constant; left alone, it computes each of them apart, and spills them.
template <typename V>
KERNEL_INLINE const char *opaque(const char *pointer) {
    asm("" : "+r"(pointer));
    return pointer;
}

// The same four bytes in every lane.
template <typename V>
KERNEL_INLINE U32<V> repeat(const void *word) {
    return U32<V>{} + load<V, uint32_t>(word);
}

// Written out, since the compiler would move the builtin away from where it is wanted.
template <typename V>
KERNEL_INLINE void prefetch(const char *address) {
    asm volatile("prefetcht0 (%0)" : : "r"(address));
}

// Prefetches a stream between other work, evenly: in bursts, memory would stand idle between them.
template <typename V>
struct Fetcher {
    const char *next;
    size_t halving; // 1 to fetch half as much as asked, or else 0

    // Has it fetch only half of the `n_bytes` that it will be asked for, from `start` on.
    KERNEL_INLINE void aim_at_half(const char *start, size_t /*n_bytes*/) { *this = {start, 1}; }

    // Step number `step` of those that together fetch `Bytes`.
    template <size_t Bytes, size_t Steps>
    KERNEL_INLINE void fetch(size_t step) {
        constexpr size_t kLines = (Bytes + kCacheLine - 1) / kCacheLine;
        KERNEL_UNROLL
        for (size_t line = kLines * step / Steps; line < kLines * (step + 1) / Steps; ++line) {
            prefetch<V>(next);
            next += (line + 1 < kLines ? kCacheLine : Bytes - line * kCacheLine) >> halving;
        }
    }
};

// The same for several streams that lie `apart`, a line of each in turn.
template <typename V, size_t Streams>
struct ParallelFetcher {
    const char *next;
    size_t apart;

    // The streams then overlap.
    KERNEL_INLINE void aim_at_half(const char *start, size_t n_bytes) {
        *this = {start, (n_bytes / 2 - n_bytes / Streams) / (Streams - 1)};
    }

    template <size_t Bytes, size_t Steps>
    KERNEL_INLINE void fetch(size_t step) {
        constexpr size_t kShare = Bytes / Streams;
        constexpr size_t kRounds = (kShare + kCacheLine - 1) / kCacheLine;
        constexpr size_t kLines = kRounds * Streams;
        KERNEL_UNROLL
        for (size_t line = kLines * step / Steps; line < kLines * (step + 1) / Steps; ++line) {
            prefetch<V>(next + line % Streams * apart + line / Streams * kShare / kRounds);
        }
        next += step + 1 == Steps ? kShare : 0;
    }
};

template <typename V>
KERNEL_INLINE F32<V> to_float(I32<V> values) {
    return __builtin_convertvector(values, F32<V>);
}

template <typename V, typename Vector>
KERNEL_INLINE Vector larger(Vector a, Vector b) {
    return a > b ? a : b;
}

// The half-precision numbers in the two halves of each lane.
template <typename V>
KERNEL_INLINE F32<V> low_halves(U32<V> words) {
    F32<V> low;
    F32<V> high;
    V::both_halves(words, low, high);
    return low;
}
template <typename V>
KERNEL_INLINE F32<V> high_halves(U32<V> words) {
    F32<V> low;
    F32<V> high;
    V::both_halves(words, low, high);
    return high;
}

// Each byte, below 16, becomes that one of the levels, plus Bias.
template <typename V, int Bias, int... Levels>
KERNEL_INLINE U32<V> look_up(U32<V> indices) {
    static constexpr uint8_t kTable[16] = {static_cast<uint8_t>(Levels + Bias)...};
    return V::shuffle_bytes(kTable, indices);
}

// The sums of the first two bytes of some words, and of their last two.
struct ShortPair {
    int16_t low, high;
};

// One evenly spaced row for each lane.
template <typename V>
struct StridedRows {
    const char *first;
    size_t stride;

    KERNEL_INLINE const char *operator[](size_t lane) const { return first + lane * stride; }
};

// Transposes the 4 x 4 words in each 128 bits of four vectors.
template <typename V>
KERNEL_INLINE void transpose_quads(const U32<V> *in, U32<V> *out) {
    const U32<V> a = V::zip_low32(in[0], in[1]);
    const U32<V> b = V::zip_high32(in[0], in[1]);
    const U32<V> c = V::zip_low32(in[2], in[3]);
    const U32<V> d = V::zip_high32(in[2], in[3]);
    out[0] = V::zip_low64(a, c);
    out[1] = V::zip_high64(a, c);
    out[2] = V::zip_low64(b, d);
    out[3] = V::zip_high64(b, d);
}

// Lane i becomes the sum of the lanes of vectors[i]. Every sum is taken in the same order.
template <typename V>
KERNEL_INLINE F32<V> sum_each(const F32<V> *vectors) {
    const auto fold = [](F32<V> a, F32<V> b) KERNEL_LAMBDA {
        return U32<V>(F32<V>(V::zip_low32(U32<V>(a), U32<V>(b))) +
                      F32<V>(V::zip_high32(U32<V>(a), U32<V>(b))));
    };
    F32<V> quads[V::kLanes / 4];
    KERNEL_UNROLL
    for (size_t i = 0; i < V::kLanes; i += 4) {
        const U32<V> first = fold(vectors[i], vectors[i + 1]);
        const U32<V> second = fold(vectors[i + 2], vectors[i + 3]);
        quads[i / 4] = F32<V>(V::zip_low64(first, second)) + F32<V>(V::zip_high64(first, second));
    }
    return V::sum_quads(quads);
}

// Lane i of out[j] becomes word j of the 16 bytes at `offset` in row i.
template <typename V, typename Rows>
KERNEL_INLINE void load_4_columns(const Rows &rows, size_t offset, U32<V> *out) {
    U32<V> quads[4];
    KERNEL_UNROLL
    for (size_t i = 0; i < 4; ++i) {
        quads[i] = V::load_16_bytes(rows, i, offset);
    }
    transpose_quads<V>(quads, out);
}

// The same for 32 bytes.
template <typename V, typename Rows>
KERNEL_INLINE void load_8_columns(const Rows &rows, size_t offset, U32<V> *out) {
    U32<V> low[4];
    U32<V> high[4];
    KERNEL_UNROLL
    for (size_t i = 0; i < 4; ++i) {
        V::load_32_bytes(rows, i, offset, low[i], high[i]);
    }
    transpose_quads<V>(low, out);
    transpose_quads<V>(high, out + 4);
}

} // namespace speculative::kernel

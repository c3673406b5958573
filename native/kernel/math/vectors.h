#pragma once

// Helpers over an instruction set `V`, which avx2.cpp and avx512.cpp define.
//
// Everything that those two files compile is a template of `V`, and uses nothing inline from the
// standard library: of a function that they shared, the linker could keep the AVX-512 copy alone.

#include <cstddef>
#include <cstdint>
#include <cstring>

// Arrays of vectors stay in registers only if all that touches them is inlined and unrolled.
#define KERNEL_INLINE inline __attribute__((always_inline))
#define KERNEL_UNROLL _Pragma("GCC unroll 16")

namespace speculative::kernel {

template <typename V>
using F32 = typename V::F32;
template <typename V>
using F64 = typename V::F64;
template <typename V>
using I32 = typename V::I32;
template <typename V>
using U32 = typename V::U32;

constexpr size_t kCacheLine = 64;

template <typename V, typename T>
KERNEL_INLINE T load(const void *from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

// Into the second level only: the first is too small, and has too few misses in flight.
template <typename V>
KERNEL_INLINE void prefetch(const char *address) {
    __builtin_prefetch(address, 0, 2);
}

template <typename V>
KERNEL_INLINE F32<V> to_float(I32<V> values) {
    return __builtin_convertvector(values, F32<V>);
}

template <typename V, typename Vector>
KERNEL_INLINE Vector larger(Vector a, Vector b) {
    return a > b ? a : b;
}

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

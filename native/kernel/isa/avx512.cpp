// The vector layer for AVX-512 with VNNI. avx2.cpp describes each operation.

#include "kernel/math/assemble.h"

#include <immintrin.h>

namespace speculative::kernel {
namespace {

struct Avx512Vnni {
    using F32 = float __attribute__((vector_size(64)));
    using F64 = double __attribute__((vector_size(64)));
    using I32 = int32_t __attribute__((vector_size(64)));
    using U32 = uint32_t __attribute__((vector_size(64)));

    static constexpr size_t kLanes = 16;
    static constexpr size_t kHeldGroups = 2;

    static KERNEL_INLINE F32 splat(float value) { return _mm512_set1_ps(value); }
    static KERNEL_INLINE F64 splat(double value) { return _mm512_set1_pd(value); }
    static KERNEL_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm512_fmadd_ps(a, b, c); }
    static KERNEL_INLINE F64 fma(F64 a, F64 b, F64 c) { return _mm512_fmadd_pd(a, b, c); }
    static KERNEL_INLINE I32 round(F32 values) { return I32(_mm512_cvtps_epi32(values)); }
    static KERNEL_INLINE float largest(F32 values) { return _mm512_reduce_max_ps(values); }
    static KERNEL_INLINE uint32_t sum(U32 values) {
        const __m256i folded = _mm256_add_epi32(lower(values), upper(values));
        __m128i sums =
            _mm_add_epi32(_mm256_castsi256_si128(folded), _mm256_extracti128_si256(folded, 1));
        sums = _mm_add_epi32(sums, _mm_unpackhi_epi64(sums, sums));
        return _mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_srli_epi64(sums, 32)));
    }
    static KERNEL_INLINE bool any(I32 flags) {
        return _mm512_test_epi32_mask(__m512i(flags), __m512i(flags)) != 0;
    }

    static KERNEL_INLINE void store_bytes(int8_t *to, I32 values) {
        _mm_storeu_si128(reinterpret_cast<__m128i *>(to), _mm512_cvtsepi32_epi8(__m512i(values)));
    }
    static KERNEL_INLINE void widen(F32 values, F64 &first, F64 &second) {
        first = _mm512_cvtps_pd(__m256(lower(U32(values))));
        second = _mm512_cvtps_pd(__m256(upper(U32(values))));
    }

    static KERNEL_INLINE float round_to_half(float value) {
        return _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtps_ph(_mm_set_ss(value), 0)));
    }
    static KERNEL_INLINE F32 load_halves(const char *from) {
        return _mm512_cvtph_ps(load256(from));
    }
    static KERNEL_INLINE F32 low_halves(U32 words) {
        return _mm512_cvtph_ps(_mm512_cvtepi32_epi16(__m512i(words)));
    }
    static KERNEL_INLINE void both_halves(U32 words, F32 &low, F32 &high) {
        const __m512i order =
            _mm512_set_epi16(31, 29, 27, 25, 23, 21, 19, 17, 15, 13, 11, 9, 7, 5, 3, 1, 30, 28, 26,
                             24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0);
        const auto sorted = U32(_mm512_permutexvar_epi16(order, __m512i(words)));
        low = _mm512_cvtph_ps(lower(sorted));
        high = _mm512_cvtph_ps(upper(sorted));
    }

    static KERNEL_INLINE U32 zip_low32(U32 a, U32 b) {
        return U32(_mm512_unpacklo_epi32(__m512i(a), __m512i(b)));
    }
    static KERNEL_INLINE U32 zip_high32(U32 a, U32 b) {
        return U32(_mm512_unpackhi_epi32(__m512i(a), __m512i(b)));
    }
    static KERNEL_INLINE U32 zip_low64(U32 a, U32 b) {
        return U32(_mm512_unpacklo_epi64(__m512i(a), __m512i(b)));
    }
    static KERNEL_INLINE U32 zip_high64(U32 a, U32 b) {
        return U32(_mm512_unpackhi_epi64(__m512i(a), __m512i(b)));
    }

    template <typename Rows>
    static KERNEL_INLINE U32 load_16_bytes(const Rows &rows, size_t row, size_t offset) {
        const auto two = [&](size_t first) {
            return _mm256_inserti128_si256(_mm256_castsi128_si256(load128(rows[first] + offset)),
                                           load128(rows[first + 4] + offset), 1);
        };
        return U32(join(two(row), two(row + 8)));
    }
    template <typename Rows>
    static KERNEL_INLINE void load_32_bytes(const Rows &rows, size_t row, size_t offset, U32 &low,
                                            U32 &high) {
        const __m512i a = join(load256(rows[row] + offset), load256(rows[row + 4] + offset));
        const __m512i b = join(load256(rows[row + 8] + offset), load256(rows[row + 12] + offset));
        low = U32(_mm512_shuffle_i32x4(a, b, 0x88));
        high = U32(_mm512_shuffle_i32x4(a, b, 0xDD));
    }

    template <unsigned Bits, size_t Count>
    static KERNEL_INLINE I32 dot(const U32 *weights, const int8_t *values, int32_t correction) {
        __m512i total = _mm512_set1_epi32(correction);
        KERNEL_UNROLL
        for (size_t i = 0; i < Count; ++i) {
            // GCC would load the broadcast with an instruction of its own, which costs up to 10%.
            const auto *four = reinterpret_cast<const int8_t (*)[4]>(values + 4 * i);
            asm("vpdpbusd %2%{1to16%}, %1, %0" : "+v"(total) : "v"(weights[i]), "m"(*four));
        }
        return I32(total);
    }
    static KERNEL_INLINE I32 add_pair_products(I32 total, U32 pairs, const int16_t *pair) {
        return I32(_mm512_dpwssd_epi32(__m512i(total), __m512i(pairs), repeat(pair)));
    }

  private:
    static KERNEL_INLINE __m128i load128(const char *from) {
        return _mm_loadu_si128(reinterpret_cast<const __m128i *>(from));
    }
    static KERNEL_INLINE __m256i load256(const char *from) {
        return _mm256_loadu_si256(reinterpret_cast<const __m256i *>(from));
    }
    static KERNEL_INLINE __m256i lower(U32 words) { return _mm512_castsi512_si256(__m512i(words)); }
    static KERNEL_INLINE __m256i upper(U32 words) {
        return _mm512_extracti64x4_epi64(__m512i(words), 1);
    }
    static KERNEL_INLINE __m512i join(__m256i low, __m256i high) {
        return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
    }
    static KERNEL_INLINE __m512i repeat(const void *word) {
        return _mm512_set1_epi32(load<Avx512Vnni, int32_t>(word));
    }
};

} // namespace

constexpr Routines kAvx512VnniRoutines = assemble_routines<Avx512Vnni>();

} // namespace speculative::kernel

// AVX-512 with VNNI. ymm.h and avx2.cpp describe each operation.

#include "kernel/isa/xmm.h"
#include "kernel/math/assemble.h"

namespace speculative::kernel {
namespace {

struct Tag;

struct Avx512Vnni : Xmm<Tag> {
    using F32 = float __attribute__((vector_size(64)));
    using F64 = double __attribute__((vector_size(64)));
    using I32 = int32_t __attribute__((vector_size(64)));
    using U32 = uint32_t __attribute__((vector_size(64)));

    static constexpr size_t kLanes = 16;
    static constexpr bool kHasVnni = true;

    static KERNEL_INLINE F32 splat(float value) { return _mm512_set1_ps(value); }
    static KERNEL_INLINE F64 splat(double value) { return _mm512_set1_pd(value); }
    static KERNEL_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm512_fmadd_ps(a, b, c); }
    static KERNEL_INLINE F64 fma(F64 a, F64 b, F64 c) { return _mm512_fmadd_pd(a, b, c); }
    static KERNEL_INLINE I32 round(F32 values) { return I32(_mm512_cvtps_epi32(values)); }
    static KERNEL_INLINE float largest(F32 values) { return _mm512_reduce_max_ps(values); }
    static KERNEL_INLINE float sum(F32 values) { return _mm512_reduce_add_ps(values); }
    static KERNEL_INLINE bool any(I32 flags) {
        return _mm512_test_epi32_mask(__m512i(flags), __m512i(flags)) != 0;
    }

    static KERNEL_INLINE I32 load_bytes(const void *from) {
        return I32(_mm512_cvtepi8_epi32(load128(from)));
    }
    static KERNEL_INLINE void store_shorts(void *to, U32 words) {
        _mm256_storeu_si256(static_cast<__m256i *>(to), _mm512_cvtepi32_epi16(__m512i(words)));
    }
    static KERNEL_INLINE void store_bytes(void *to, I32 values) {
        _mm_storeu_si128(static_cast<__m128i *>(to), _mm512_cvtsepi32_epi8(__m512i(values)));
    }
    static KERNEL_INLINE F32 narrow(F64 first, F64 second) {
        return F32(join(__m256i(_mm512_cvtpd_ps(first)), __m256i(_mm512_cvtpd_ps(second))));
    }
    static KERNEL_INLINE void widen(F32 values, F64 &first, F64 &second) {
        first = _mm512_cvtps_pd(__m256(lower(U32(values))));
        second = _mm512_cvtps_pd(__m256(upper(U32(values))));
    }

    static KERNEL_INLINE F32 load_halves(const char *from) {
        return _mm512_cvtph_ps(load256(from));
    }
    static KERNEL_INLINE void store_halves(void *to, F32 values) {
        _mm256_storeu_si256(static_cast<__m256i *>(to), _mm512_cvtps_ph(values, 0));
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

    static KERNEL_INLINE F32 sum_quads(const F32 *vectors) {
        const auto fold = [](F32 a, F32 b) KERNEL_LAMBDA -> F32 {
            return _mm512_shuffle_f32x4(a, b, 0x88) + _mm512_shuffle_f32x4(a, b, 0xDD);
        };
        return fold(fold(vectors[0], vectors[1]), fold(vectors[2], vectors[3]));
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

    static KERNEL_INLINE U32 shuffle_bytes(const uint8_t *table, U32 indices) {
        return U32(_mm512_shuffle_epi8(_mm512_broadcast_i32x4(load128(table)), __m512i(indices)));
    }

    static KERNEL_INLINE U32 move_bit(U32 words, uint32_t from, uint32_t to) {
        return U32(_mm512_rorv_epi32(__m512i(words), _mm512_set1_epi32(from - to))) &
               (0x01010101U << to);
    }

    // A group of weights takes half of the registers.
    template <typename T>
    static KERNEL_INLINE const T *hold(const T *group) {
        return group;
    }
    template <typename T>
    static KERNEL_INLINE void set_aside(T & /*value*/) {}

    // With the intrinsic, GCC copies the sums from one register to another at every step.
    static KERNEL_INLINE I32 add_byte_products(I32 sums, U32 weights, U32 values) {
        asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(values));
        return sums;
    }
    static KERNEL_INLINE I32 add_pair_products(I32 sums, U32 a, U32 b) {
        return I32(_mm512_dpwssd_epi32(__m512i(sums), __m512i(a), __m512i(b)));
    }

  private:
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
};

} // namespace

constexpr Routines kAvx512VnniRoutines = assemble_routines<Avx512Vnni>();

} // namespace speculative::kernel

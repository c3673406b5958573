#pragma once

// Vectors of 256 bits, with AVX2, FMA and F16C.

#include "kernel/isa/xmm.h"

namespace speculative::kernel {

template <typename Tag>
struct Ymm : Xmm<Tag> {
    using F32 = float __attribute__((vector_size(32)));
    using F64 = double __attribute__((vector_size(32)));
    using I32 = int32_t __attribute__((vector_size(32)));
    using U32 = uint32_t __attribute__((vector_size(32)));

    static constexpr size_t kLanes = 8;

    static KERNEL_INLINE F32 splat(float value) { return _mm256_set1_ps(value); }
    static KERNEL_INLINE F64 splat(double value) { return _mm256_set1_pd(value); }
    static KERNEL_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm256_fmadd_ps(a, b, c); }
    static KERNEL_INLINE F64 fma(F64 a, F64 b, F64 c) { return _mm256_fmadd_pd(a, b, c); }
    static KERNEL_INLINE I32 round(F32 values) { return I32(_mm256_cvtps_epi32(values)); }
    static KERNEL_INLINE float largest(F32 values) {
        __m128 folded = _mm_max_ps(__m128(lower(U32(values))), __m128(upper(U32(values))));
        folded = _mm_max_ps(folded, _mm_movehl_ps(folded, folded));
        return _mm_cvtss_f32(_mm_max_ss(folded, _mm_movehdup_ps(folded)));
    }
    static KERNEL_INLINE float sum(F32 values) {
        __m128 folded = __m128(lower(U32(values))) + __m128(upper(U32(values)));
        folded += _mm_movehl_ps(folded, folded);
        return folded[0] + folded[1];
    }
    // Whether a comparison held in any lane.
    static KERNEL_INLINE bool any(I32 flags) { return _mm256_movemask_ps(__m256(flags)) != 0; }

    // A signed byte, or 16 bits, for each lane.
    static KERNEL_INLINE I32 load_bytes(const void *from) {
        return I32(_mm256_cvtepi8_epi32(_mm_loadu_si64(from)));
    }
    static KERNEL_INLINE void store_shorts(void *to, U32 words) {
        const U32 low = words & 0xFFFF;
        _mm_storeu_si128(static_cast<__m128i *>(to), _mm_packus_epi32(lower(low), upper(low)));
    }
    static KERNEL_INLINE void store_bytes(void *to, I32 values) {
        const __m128i shorts = _mm_packs_epi32(lower(U32(values)), upper(U32(values)));
        _mm_storeu_si64(to, _mm_packs_epi16(shorts, shorts));
    }
    static KERNEL_INLINE F32 narrow(F64 first, F64 second) {
        return _mm256_set_m128(_mm256_cvtpd_ps(second), _mm256_cvtpd_ps(first));
    }
    static KERNEL_INLINE void widen(F32 values, F64 &first, F64 &second) {
        first = _mm256_cvtps_pd(__m128(lower(U32(values))));
        second = _mm256_cvtps_pd(__m128(upper(U32(values))));
    }

    // Half-precision numbers: from memory, and from the two halves of each lane.
    static KERNEL_INLINE F32 load_halves(const char *from) {
        return _mm256_cvtph_ps(Xmm<Tag>::load128(from));
    }
    static KERNEL_INLINE void store_halves(void *to, F32 values) {
        _mm_storeu_si128(static_cast<__m128i *>(to), _mm256_cvtps_ph(values, 0));
    }
    static KERNEL_INLINE void both_halves(U32 words, F32 &low, F32 &high) {
        const __m256i order = _mm256_broadcastsi128_si256(
            _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
        const auto sorted =
            U32(_mm256_permute4x64_epi64(_mm256_shuffle_epi8(__m256i(words), order), 0xD8));
        low = _mm256_cvtph_ps(lower(sorted));
        high = _mm256_cvtph_ps(upper(sorted));
    }

    // These interleave within each 128 bits.
    static KERNEL_INLINE U32 zip_low32(U32 a, U32 b) {
        return U32(_mm256_unpacklo_epi32(__m256i(a), __m256i(b)));
    }
    static KERNEL_INLINE U32 zip_high32(U32 a, U32 b) {
        return U32(_mm256_unpackhi_epi32(__m256i(a), __m256i(b)));
    }
    static KERNEL_INLINE U32 zip_low64(U32 a, U32 b) {
        return U32(_mm256_unpacklo_epi64(__m256i(a), __m256i(b)));
    }
    static KERNEL_INLINE U32 zip_high64(U32 a, U32 b) {
        return U32(_mm256_unpackhi_epi64(__m256i(a), __m256i(b)));
    }

    // The nth 128 bits become the sum of all the 128 bits of vectors[n].
    static KERNEL_INLINE F32 sum_quads(const F32 *vectors) {
        return _mm256_blend_ps(vectors[0], vectors[1], 0xF0) +
               _mm256_permute2f128_ps(vectors[0], vectors[1], 0x21);
    }

    // 16 bytes of `row` and of every fourth row after it, side by side.
    template <typename Rows>
    static KERNEL_INLINE U32 load_16_bytes(const Rows &rows, size_t row, size_t offset) {
        return U32(
            _mm256_inserti128_si256(_mm256_castsi128_si256(Xmm<Tag>::load128(rows[row] + offset)),
                                    Xmm<Tag>::load128(rows[row + 4] + offset), 1));
    }
    template <typename Rows>
    static KERNEL_INLINE void load_32_bytes(const Rows &rows, size_t row, size_t offset, U32 &low,
                                            U32 &high) {
        low = load_16_bytes(rows, row, offset);
        high = load_16_bytes(rows, row, offset + 16);
    }

    // Each byte, below 16, becomes that one of the table's.
    static KERNEL_INLINE U32 shuffle_bytes(const uint8_t *table, U32 indices) {
        const __m256i repeated = _mm256_broadcastsi128_si256(Xmm<Tag>::load128(table));
        return U32(_mm256_shuffle_epi8(repeated, __m256i(indices)));
    }

    // One bit of each byte, from a place that is not known in advance, to bit `to`. Bit 7 is a
    // sign.
    static KERNEL_INLINE U32 move_bit(U32 words, uint32_t from, uint32_t to) {
        const __m256i bit =
            _mm256_set1_epi8(static_cast<char>(from == 7 ? 0U - (1U << to) : 1U << to));
        return U32(_mm256_sign_epi8(bit, __m256i(words & (0x01010101U << from))));
    }

    // Has the compiler read a group of weights from memory. They would not fit in the registers,
    // and it would spill the sums instead.
    template <typename T>
    static KERNEL_INLINE const T *hold(const T *group) {
        asm volatile("" : "+r"(group) : "m"(*group));
        return group;
    }
    // The same for a value that is to be stored where it belongs, and not spilled on the way.
    template <typename T>
    static KERNEL_INLINE void set_aside(T &value) {
        asm("" : "+m"(value));
    }

  private:
    static KERNEL_INLINE __m128i lower(U32 words) { return _mm256_castsi256_si128(__m256i(words)); }
    static KERNEL_INLINE __m128i upper(U32 words) {
        return _mm256_extracti128_si256(__m256i(words), 1);
    }
};

} // namespace speculative::kernel

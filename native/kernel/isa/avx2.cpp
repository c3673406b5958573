// The vector layer for AVX2 with FMA and F16C.

#include "kernel/math/assemble.h"

#include <immintrin.h>

namespace speculative::kernel {
namespace {

struct Avx2 {
    using F32 = float __attribute__((vector_size(32)));
    using F64 = double __attribute__((vector_size(32)));
    using I32 = int32_t __attribute__((vector_size(32)));
    using U32 = uint32_t __attribute__((vector_size(32)));

    static constexpr size_t kLanes = 8;
    // How many groups of eight vectors fit in half of the registers.
    static constexpr size_t kHeldGroups = 1;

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
    static KERNEL_INLINE uint32_t sum(U32 values) {
        __m128i sums = _mm_add_epi32(lower(values), upper(values));
        sums = _mm_add_epi32(sums, _mm_unpackhi_epi64(sums, sums));
        return _mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_srli_epi64(sums, 32)));
    }
    // Whether a comparison held in any lane.
    static KERNEL_INLINE bool any(I32 flags) { return _mm256_movemask_ps(__m256(flags)) != 0; }

    static KERNEL_INLINE void store_bytes(int8_t *to, I32 values) {
        const __m128i shorts = _mm_packs_epi32(lower(U32(values)), upper(U32(values)));
        _mm_storeu_si64(to, _mm_packs_epi16(shorts, shorts));
    }
    static KERNEL_INLINE void widen(F32 values, F64 &first, F64 &second) {
        first = _mm256_cvtps_pd(__m128(lower(U32(values))));
        second = _mm256_cvtps_pd(__m128(upper(U32(values))));
    }

    // Half-precision numbers: from memory, and from the two halves of each lane.
    static KERNEL_INLINE float round_to_half(float value) {
        return _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtps_ph(_mm_set_ss(value), 0)));
    }
    static KERNEL_INLINE F32 load_halves(const char *from) {
        return _mm256_cvtph_ps(load128(from));
    }
    static KERNEL_INLINE F32 low_halves(U32 words) {
        const U32 low = words & 0xFFFF;
        return _mm256_cvtph_ps(_mm_packus_epi32(lower(low), upper(low)));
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

    // 16 bytes of `row` and of every fourth row after it, side by side.
    template <typename Rows>
    static KERNEL_INLINE U32 load_16_bytes(const Rows &rows, size_t row, size_t offset) {
        return U32(_mm256_inserti128_si256(_mm256_castsi128_si256(load128(rows[row] + offset)),
                                           load128(rows[row + 4] + offset), 1));
    }
    template <typename Rows>
    static KERNEL_INLINE void load_32_bytes(const Rows &rows, size_t row, size_t offset, U32 &low,
                                            U32 &high) {
        low = load_16_bytes(rows, row, offset);
        high = load_16_bytes(rows, row, offset + 16);
    }

    // Each lane's 4 * Count unsigned weights times as many values, plus the correction that makes
    // up for the weights' zero.
    template <unsigned Bits, size_t Count>
    static KERNEL_INLINE I32 dot(const U32 *weights, const int8_t *values, int32_t correction) {
        if constexpr (Bits == 8) {
            return signed_dot<Count>(weights, values);
        } else {
            // This many pairs of products cannot overflow 16 bits.
            constexpr size_t kRun = INT16_MAX / (2 * 127 * ((1U << Bits) - 1));
            __m256i total = _mm256_set1_epi32(correction);
            KERNEL_UNROLL
            for (size_t start = 0; start < Count; start += kRun) {
                __m256i run = _mm256_setzero_si256();
                KERNEL_UNROLL
                for (size_t i = start; i < start + kRun; ++i) {
                    run = _mm256_add_epi16(
                        run, _mm256_maddubs_epi16(__m256i(weights[i]), repeat(values + 4 * i)));
                }
                total = add_pairs(total, run);
            }
            return I32(total);
        }
    }
    // Adds each lane's two 16-bit numbers times those of `pair`.
    static KERNEL_INLINE I32 add_pair_products(I32 total, U32 pairs, const int16_t *pair) {
        return total + I32(_mm256_madd_epi16(__m256i(pairs), repeat(pair)));
    }

  private:
    // Two products of whole unsigned bytes would overflow, so the values take the weights' signs.
    template <size_t Count>
    static KERNEL_INLINE I32 signed_dot(const U32 *weights, const int8_t *values) {
        __m256i total = _mm256_setzero_si256();
        KERNEL_UNROLL
        for (size_t i = 0; i < Count; ++i) {
            const auto centred = __m256i(weights[i] ^ 0x80808080);
            const __m256i flipped = _mm256_sign_epi8(repeat(values + 4 * i), centred);
            total = add_pairs(total, _mm256_maddubs_epi16(_mm256_abs_epi8(centred), flipped));
        }
        return I32(total);
    }
    static KERNEL_INLINE __m256i add_pairs(__m256i total, __m256i shorts) {
        return _mm256_add_epi32(total, _mm256_madd_epi16(shorts, _mm256_set1_epi16(1)));
    }
    static KERNEL_INLINE __m128i load128(const char *from) {
        return _mm_loadu_si128(reinterpret_cast<const __m128i *>(from));
    }
    static KERNEL_INLINE __m128i lower(U32 words) { return _mm256_castsi256_si128(__m256i(words)); }
    static KERNEL_INLINE __m128i upper(U32 words) {
        return _mm256_extracti128_si256(__m256i(words), 1);
    }
    static KERNEL_INLINE __m256i repeat(const void *word) {
        return _mm256_set1_epi32(load<Avx2, int32_t>(word));
    }
};

} // namespace

constexpr Routines kAvx2Routines = assemble_routines<Avx2>();

} // namespace speculative::kernel

#pragma once

// What every instruction set does in 128 bits. Each file's own `Tag` gives it its own copy, for
// the reason in vectors.h.

#include "kernel/math/vectors.h"

#include <immintrin.h>

namespace speculative::kernel {

template <typename Tag>
struct Xmm {
    static KERNEL_INLINE __m128i load128(const void *from) {
        return _mm_loadu_si128(static_cast<const __m128i *>(from));
    }

    static KERNEL_INLINE float from_half(uint16_t half) {
        return _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(half)));
    }
    static KERNEL_INLINE uint16_t to_half(float value) {
        return _mm_cvtsi128_si32(_mm_cvtps_ph(_mm_set_ss(value), 0));
    }
    static KERNEL_INLINE float round_to_half(float value) { return from_half(to_half(value)); }

    template <size_t Count>
    static KERNEL_INLINE ShortPair sum_bytes(const int8_t *bytes) {
        __m128i sums = _mm_setzero_si128();
        for (size_t i = 0; i < Count; i += 16) {
            sums = _mm_add_epi16(sums, _mm_maddubs_epi16(_mm_set1_epi8(1), load128(bytes + i)));
        }
        sums = _mm_add_epi16(sums, _mm_unpackhi_epi64(sums, sums));
        const uint32_t pair = _mm_cvtsi128_si32(_mm_add_epi16(sums, _mm_srli_epi64(sums, 32)));
        return {static_cast<int16_t>(pair), static_cast<int16_t>(pair >> 16U)};
    }
};

} // namespace speculative::kernel

#pragma once

// Sums of a lane's weights times the same activations for every lane, a word at a time.

#include "kernel/math/formats/format.h"

namespace speculative::kernel {

// Bytes times bytes. VNNI sums in 32 bits. AVX2 sums in two halves of 16 bits, for as long a run as
// they hold, unless the weights are whole signed bytes, of which they hold only one pair.
template <typename V, typename Format>
struct ByteDot {
    static constexpr bool kIsSigned = !V::kHasVnni && Format::kLargest > INT8_MAX;
    static constexpr bool kIsShort = !V::kHasVnni && !kIsSigned;

    static constexpr size_t kSpanWords = Format::kSpan / 4;
    // The halves may wrap on the way, as they start with the correction for the weights' zero.
    static constexpr int kMagnitude = Format::kZero > 0 ? Format::kZero : Format::kLargest;
    static constexpr bool kSpanFits = !kIsShort || kSpanWords * 2 * 127 * kMagnitude <= INT16_MAX;
    static constexpr size_t kRunWords = kSpanFits ? kSpanWords : kSpanWords / 2;
    static_assert(kSpanFits || (Format::kZero == 0 && kSpanWords * 127 * kMagnitude <= INT16_MAX));

    // What a span starts with, given the sums that each half meets.
    static KERNEL_INLINE int32_t correction(ShortPair sums) {
        if constexpr (kIsShort) {
            const auto half = [](int sum) { return static_cast<uint16_t>(-Format::kZero * sum); };
            return static_cast<int32_t>(half(sums.low) | uint32_t{half(sums.high)} << 16U);
        } else {
            return -Format::kZero * (sums.low + sums.high);
        }
    }

    static KERNEL_INLINE I32<V> add(I32<V> sum, U32<V> weights, U32<V> values, bool is_first) {
        if constexpr (kIsShort && Format::kZero == 0) {
            return is_first ? V::byte_products(weights, values)
                            : V::add_byte_products(sum, weights, values);
        } else if constexpr (kIsSigned) {
            return V::add_signed_products(sum, weights, values);
        } else {
            return V::add_byte_products(sum, weights, values);
        }
    }

    static KERNEL_INLINE F32<V> finish(I32<V> sum) {
        if constexpr (kIsShort) {
            sum = V::add_pair_products(I32<V>{}, U32<V>(sum), U32<V>{} + 0x00010001);
        }
        return to_float<V>(sum);
    }
};

} // namespace speculative::kernel

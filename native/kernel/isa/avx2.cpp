// AVX2, which multiplies bytes into sums of 16 bits.

#include "kernel/isa/ymm.h"
#include "kernel/math/assemble.h"

namespace speculative::kernel {
namespace {

struct Tag;

struct Avx2 : Ymm<Tag> {
    static constexpr bool kHasVnni = false;

    // The first of a sum, which saves an addition.
    static KERNEL_INLINE I32 byte_products(U32 weights, U32 values) {
        return in_order(I32(_mm256_maddubs_epi16(__m256i(weights), __m256i(values))));
    }
    // Adds unsigned weights times signed values, two to each half of a lane.
    static KERNEL_INLINE I32 add_byte_products(I32 sums, U32 weights, U32 values) {
        U32 products;
        asm volatile("vpmaddubsw %3, %2, %1\nvpaddw %1, %0, %0"
                     : "+x"(sums), "=&x"(products)
                     : "x"(weights), "x"(values));
        return sums;
    }
    // Signed weights, four to each lane. They lend their signs to the values.
    static KERNEL_INLINE I32 add_signed_products(I32 sums, U32 weights, U32 values) {
        const __m256i products = _mm256_maddubs_epi16(
            _mm256_abs_epi8(__m256i(weights)), _mm256_sign_epi8(__m256i(values), __m256i(weights)));
        return in_order(add_pair_products(sums, U32(products), U32{} + 0x00010001));
    }
    // Adds the two products of each lane's signed halves.
    static KERNEL_INLINE I32 add_pair_products(I32 sums, U32 a, U32 b) {
        return sums + I32(_mm256_madd_epi16(__m256i(a), __m256i(b)));
    }
    // Each lane's highest byte, which is signed, in both its halves.
    static KERNEL_INLINE U32 top_byte_as_pair(I32 words) {
        const __m256i order = _mm256_broadcastsi128_si256(
            _mm_setr_epi8(3, 3, 3, 3, 7, 7, 7, 7, 11, 11, 11, 11, 15, 15, 15, 15));
        return U32(_mm256_srai_epi16(_mm256_shuffle_epi8(__m256i(words), order), 8));
    }

  private:
    // Left to reorder a sum, compilers multiply everything first, and spill the products.
    static KERNEL_INLINE I32 in_order(I32 sums) {
        asm volatile("" : "+x"(sums));
        return sums;
    }
};

} // namespace

constexpr Routines kAvx2Routines = assemble_routines<Avx2>();

} // namespace speculative::kernel

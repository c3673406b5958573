// AVX-VNNI: AVX2's vectors, with VNNI's sums of 32 bits.
//
// The two instructions are written out, so that the compiler need not know them.

#include "kernel/isa/ymm.h"
#include "kernel/math/assemble.h"

namespace speculative::kernel {
namespace {

struct Tag;

struct AvxVnni : Ymm<Tag> {
    static constexpr bool kHasVnni = true;

    static KERNEL_INLINE I32 add_byte_products(I32 sums, U32 weights, U32 values) {
        asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(weights), "x"(values));
        return sums;
    }
    static KERNEL_INLINE I32 add_pair_products(I32 sums, U32 a, U32 b) {
        asm("%{vex%} vpdpwssd %1, %2, %0" : "+x"(sums) : "xm"(a), "x"(b));
        return sums;
    }
};

} // namespace

constexpr Routines kAvxVnniRoutines = assemble_routines<AvxVnni>();

} // namespace speculative::kernel

#pragma once

// The formats that we multiply. Of two rows for one type, the first whose blocks fit is taken.

#include "kernel/math/formats/f16.h"
#include "kernel/math/formats/f32.h"
#include "kernel/math/formats/iq4_nl.h"
#include "kernel/math/formats/iq4_xs.h"
#include "kernel/math/formats/mxfp4.h"
#include "kernel/math/formats/q2_k.h"
#include "kernel/math/formats/q3_k.h"
#include "kernel/math/formats/q4_0.h"
#include "kernel/math/formats/q4_1.h"
#include "kernel/math/formats/q4_k.h"
#include "kernel/math/formats/q5_0.h"
#include "kernel/math/formats/q5_1.h"
#include "kernel/math/formats/q5_k.h"
#include "kernel/math/formats/q6_k.h"
#include "kernel/math/formats/q8_0.h"
#include "kernel/math/product.h"

namespace speculative::kernel {

template <typename V>
constexpr Product kProducts[] = {
    product_of<V, Q2_K<V>>(),        //
    product_of<V, Q3_K<V>>(),        //
    product_of<V, Q4_K<V>>(),        //
    product_of<V, Q5_K<V>>(),        //
    product_of<V, Q6_K<V>>(),        //
    product_of<V, IQ4_XS<V>>(),      //
    product_of<V, Q4_0<V>>(),        //
    product_of<V, Q4_1<V>>(),        //
    product_of<V, Q5_0<V>>(),        //
    product_of<V, Q5_1<V>>(),        //
    product_of<V, Q8_0<V>>(),        //
    product_of<V, IQ4_NL<V>>(),      //
    product_of<V, MXFP4<V>>(),       //
    product_of<V, Float32<V, 32>>(), //
    product_of<V, Float16<V, 32>>(), //
    product_of<V, Float32<V, 8>>(),  // adapters of a low rank
    product_of<V, Float16<V, 8>>(),  //
};

} // namespace speculative::kernel

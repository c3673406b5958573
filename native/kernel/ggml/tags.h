#pragma once

// How we know our models' tensors: their `extra` points to a tag.

#include "kernel/math/routines.h"

namespace speculative::kernel {

// Tells a tag from the `extra` of others.
inline constexpr char kTagSignature = 0;

struct TensorTag {
    const void *signature;
    const char *name; // of the instruction set
    const Routines *routines;
    const char *packed; // the tensor's whole tiles, each where it is in the tensor; or null
};

// Null for a tensor that is not ours.
const TensorTag *tag_of(const ggml_tensor *tensor);

// The tag of the nearest weights that went into a value, or null.
const TensorTag *tag_behind(const ggml_tensor *value);

} // namespace speculative::kernel

#pragma once

// How we know our models' tensors: their `extra` points to a tag.

#include "kernel/math/routines.h"

#include <atomic>

namespace speculative::kernel {

// Tells a tag from the `extra` of others.
inline constexpr char kTagSignature = 0;

struct TensorTag {
    const void *signature;
    const char *name; // of the instruction set
    const Routines *routines;
    bool has_copy = false; // or room for one
    // The tensor's whole tiles, each where it is in the tensor; or null.
    std::atomic<const char *> packed = nullptr;
    std::atomic<bool> is_due = false; // for packing
};

// Null for a tensor that is not ours.
const TensorTag *tag_of(const ggml_tensor *tensor);

// Follows the activations back from a value to the first node that `fits`, or null. From an
// attention's result to its query's projection are some views, a rotation, a norm, a bias and
// adapters.
template <typename Predicate>
const ggml_tensor *first_behind(const ggml_tensor *value, const Predicate &fits) {
    constexpr int kMaxSteps = 24;
    for (int step = 0; step < kMaxSteps && value != nullptr; ++step) {
        if (fits(*value)) {
            return value;
        }
        const bool is_product = value->op == GGML_OP_MUL_MAT || value->op == GGML_OP_MUL_MAT_ID;
        value = value->src[is_product ? 1 : 0];
    }
    return nullptr;
}

// The tag of the nearest weights that went into a value, or null.
const TensorTag *tag_behind(const ggml_tensor *value);

} // namespace speculative::kernel

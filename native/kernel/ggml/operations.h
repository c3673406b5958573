#pragma once

// ggml's operations that we compute, in terms of an instruction set's routines.

#include "kernel/ggml/threads.h"
#include "kernel/math/routines.h"

namespace speculative::kernel {

// What a tensor's `extra` points to once it is ours.
struct TensorTag {
    const void *signature; // tells it from the `extra` of others
    const char *name;      // of the instruction set
    const Routines *routines;
    const char *packed; // the matrix's whole tiles, or null
};

struct Operation {
    // Whether we cover the node's types, layout and parameters. It must not depend on the batch.
    bool (*covers)(const ggml_tensor &node);
    size_t (*workspace_size)(const Routines &routines, const ggml_tensor &node, size_t n_threads);
    void (*compute)(const TensorTag &claim, const ggml_tensor &node, const ThreadContext &thread);
};

extern const Operation kWeightProduct;
extern const Operation kFlashAttention;
// Attention without flash.
extern const Operation kScores;
extern const Operation kSoftmax;
extern const Operation kWeighing;

// Null for a format that stays with ggml.
const Product Routines::*product_for(ggml_type format);

// Fills `packed`, which is as large as the weights.
void pack_weights(const Routines &routines, const ggml_tensor &weights, char *packed);

inline size_t extent(const ggml_tensor &tensor, int dimension) {
    return static_cast<size_t>(tensor.ne[dimension]);
}

inline bool has_rows_of(const ggml_tensor *tensor, ggml_type type) {
    return tensor != nullptr && tensor->type == type && tensor->nb[0] == ggml_type_size(type);
}

template <typename T = char>
T *row_of(const ggml_tensor &tensor, size_t i1, size_t i2 = 0, size_t i3 = 0) {
    return reinterpret_cast<T *>(static_cast<char *>(tensor.data) + i1 * tensor.nb[1] +
                                 i2 * tensor.nb[2] + i3 * tensor.nb[3]);
}

} // namespace speculative::kernel

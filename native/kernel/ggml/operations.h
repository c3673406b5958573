#pragma once

// ggml's operations that we compute, in terms of an instruction set's routines.

#include "kernel/coverage.h"
#include "kernel/ggml/hook.h"
#include "kernel/ggml/threads.h"
#include "kernel/math/routines.h"

namespace speculative::kernel {

struct Operation {
    // Whether we cover the node's types, layout and parameters. It must not depend on the batch.
    bool (*covers)(const ggml_tensor &node);
    // Before each run of the graph, on the thread that starts it. Returns the size of the
    // workspace.
    size_t (*prepare)(const Routines &routines, ggml_tensor &node, size_t n_threads);
    void (*compute)(const Routines &routines, ggml_tensor &node, const ThreadContext &thread);
    // Adds the node's work; may be null.
    void (*count)(const ggml_tensor &node, KernelCoverage &coverage);
    // Whether it may read or write other memory than the node's and its inputs'.
    bool reaches_further = false;
};

extern const Operation kWeightProduct;
extern const Operation kFlashAttention;
// Attention without flash.
extern const Operation kScores;
extern const Operation kSoftmax;
extern const Operation kAttendValues;

extern const Operation kDeltaNet;
extern const Operation kStateLookup;
extern const Operation kStateCopy;
extern const Operation kEmbeddingLookup;
extern const Operation kRowScaling;
extern const Operation kScatter;
extern const Operation kStage;

// Null for a node that ggml computes.
const Operation *our_operation_of(const ggml_tensor &node);

// A node's last parameter. ggml sets it to 0, and none of these operations uses the last four.
constexpr size_t kSpareParameter = GGML_MAX_OP_PARAMS / sizeof(int32_t) - 1;

inline int32_t &job_counter(ggml_tensor &node) {
    return node.op_params[kSpareParameter];
}

// Fetches the weights that this thread will multiply first, until `n_busy` falls to 0.
void fetch_ahead(const ggml_tensor &weights, const ThreadContext &thread, const int32_t &n_busy);

// Null for weights that stay with ggml.
const Product *product_for(const Routines &routines, const ggml_tensor &weights);

inline size_t tile_width(const Routines &routines) {
    return kTileVectors * routines.n_lanes;
}

inline size_t no_workspace(const Routines & /*routines*/, ggml_tensor & /*node*/,
                           size_t /*n_threads*/) {
    return 0;
}

inline size_t extent(const ggml_tensor &tensor, int dimension) {
    return static_cast<size_t>(tensor.ne[dimension]);
}

inline size_t count_rows(const ggml_tensor &tensor) {
    return extent(tensor, 1) * extent(tensor, 2) * extent(tensor, 3);
}

inline bool has_rows_of(const ggml_tensor *tensor, ggml_type type) {
    return tensor != nullptr && tensor->type == type && tensor->nb[0] == ggml_type_size(type);
}

template <typename T = char>
T *row_of(const ggml_tensor &tensor, size_t i1, size_t i2 = 0, size_t i3 = 0) {
    return reinterpret_cast<T *>(static_cast<char *>(tensor.data) + i1 * tensor.nb[1] +
                                 i2 * tensor.nb[2] + i3 * tensor.nb[3]);
}

// Counting through all three dimensions.
template <typename T = char>
T *nth_row(const ggml_tensor &tensor, size_t row) {
    const size_t plane = row / extent(tensor, 1);
    return row_of<T>(tensor, row % extent(tensor, 1), plane % extent(tensor, 2),
                     plane / extent(tensor, 2));
}

} // namespace speculative::kernel

// Operations that ggml has, but takes a number at a time in the shapes that a step gives them.

#include "kernel/ggml/operations.h"

#include <algorithm>

namespace speculative::kernel {
namespace {

// GGML_OP_MUL of each row by a number of its own, as of an expert's result by its weight.
bool covers_scaling(const ggml_tensor &node) {
    const ggml_tensor &factors = *node.src[1];
    return extent(factors, 0) == 1 && count_rows(factors) == count_rows(node) &&
           has_rows_of(&factors, GGML_TYPE_F32) && has_rows_of(node.src[0], GGML_TYPE_F32) &&
           has_rows_of(&node, GGML_TYPE_F32);
}

void compute_scaling(const Routines & /*routines*/, ggml_tensor &node,
                     const ThreadContext &thread) {
    const Run share = thread.share_of(count_rows(node));
    for (size_t row = share.begin; row < share.end; ++row) {
        const float *values = nth_row<float>(*node.src[0], row);
        const float factor = *nth_row<float>(*node.src[1], row);
        std::transform(values, values + extent(node, 0), nth_row<float>(node, row),
                       [factor](float value) { return value * factor; });
    }
}

// GGML_OP_SET_ROWS of single numbers, which is how values reach a cache without flash attention.
bool covers_scatter(const ggml_tensor &node) {
    const ggml_tensor &values = *node.src[0];
    return extent(node, 0) == 1 && node.type == GGML_TYPE_F16 && ggml_is_matrix(&node) &&
           ggml_is_contiguous(&node) && values.op == GGML_OP_RESHAPE &&
           values.type == GGML_TYPE_F32 && extent(*values.src[0], 0) % kScatterStep == 0 &&
           has_rows_of(node.src[1], GGML_TYPE_I64);
}

// In the cache a dimension's tokens lie side by side, so a thread takes all of them.
void compute_scatter(const Routines &routines, ggml_tensor &node, const ThreadContext &thread) {
    const size_t width = extent(*node.src[0]->src[0], 0);
    const size_t n_values = extent(*node.src[0], 1);
    const Run share = thread.share_of(width / kScatterStep);
    for (size_t step = share.begin; step < share.end; ++step) {
        for (size_t first = step * kScatterStep; first < n_values; first += width) {
            routines.scatter(row_of<float>(*node.src[0], first),
                             row_of<int64_t>(*node.src[1], 0) + first, row_of<uint16_t>(node, 0));
        }
    }
}

} // namespace

const Operation kRowScaling{covers_scaling, no_workspace, compute_scaling, nullptr};
const Operation kScatter{covers_scatter, no_workspace, compute_scatter, nullptr};

} // namespace speculative::kernel

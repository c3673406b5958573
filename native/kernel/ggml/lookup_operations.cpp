// GGML_OP_GET_ROWS, of embeddings and of a delta net's states.

#include "kernel/ggml/operations.h"
#include "kernel/ggml/packing.h"
#include "kernel/ggml/tags.h"

#include <cstring>

namespace speculative::kernel {
namespace {

bool takes_rows_of_matrix(const ggml_tensor &node) {
    return ggml_is_matrix(node.src[0]) && ggml_is_vector(node.src[1]) &&
           has_rows_of(node.src[1], GGML_TYPE_I32) && has_rows_of(&node, GGML_TYPE_F32);
}

const char *chosen_row(const ggml_tensor &node, size_t index) {
    return row_of(*node.src[0], row_of<int32_t>(*node.src[1], 0)[index]);
}

// Embeddings that are also the output matrix have a packed copy. Each row that is looked up brings
// many pages of the file back, until both would be resident.
bool covers_embeddings(const ggml_tensor &node) {
    const TensorTag *tag = tag_of(node.src[0]);
    return tag != nullptr && tag->has_copy && takes_rows_of_matrix(node) &&
           ggml_get_type_traits(node.src[0]->type)->to_float != nullptr;
}

void compute_embeddings(const Routines & /*routines*/, ggml_tensor &node,
                        const ThreadContext &thread) {
    constexpr size_t kRowsResident = 4;
    const ggml_tensor &table = *node.src[0];
    const size_t n_rows = thread.index() == 0 ? extent(node, 1) : 0;
    for (size_t row = 0; row < n_rows; ++row) {
        ggml_get_type_traits(table.type)
            ->to_float(chosen_row(node, row), row_of<float>(node, row), node.ne[0]);
        if ((n_rows - 1 - row) % kRowsResident == 0) {
            drop_original(table);
        }
    }
}

// A state is one row of megabytes, which ggml leaves to one thread.
bool covers_states(const ggml_tensor &node) {
    return tag_of(&node) != nullptr && takes_rows_of_matrix(node) &&
           has_rows_of(node.src[0], GGML_TYPE_F32);
}

// Of one sequence, each thread copies the heads that it will advance.
void compute_states(const Routines & /*routines*/, ggml_tensor &node, const ThreadContext &thread) {
    const Run share = thread.share_of(extent(node, 0));
    for (size_t row = 0; row < extent(node, 1); ++row) {
        std::memcpy(row_of<float>(node, row) + share.begin,
                    chosen_row(node, row) + share.begin * sizeof(float),
                    (share.end - share.begin) * sizeof(float));
    }
}

} // namespace

const Operation kEmbeddingLookup{covers_embeddings, no_workspace, compute_embeddings, nullptr};
const Operation kStateLookup{covers_states, no_workspace, compute_states, nullptr, true};

} // namespace speculative::kernel

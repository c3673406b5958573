#include "llama/tree_layout.h"

#include "kernel/kernel.h"
#include "llama/private/internals.h"

#include <algorithm>

namespace speculative {
namespace {

// Each branch has llama.cpp scan all cells in each step. This keeps that under a millisecond.
constexpr size_t kCellsScanned = size_t{1} << 20U;

size_t usable_spares(const Context &context) {
    if (!is_plain_cache(context.memory())) {
        return 0;
    }
    return std::min<size_t>(branch_sequences_for(context.model(), context.n_spare()),
                            kCellsScanned / context.n_positions());
}

} // namespace

bool rows_are_cheap(const llama_model *model) {
    return kernel_covers_weights(model) || is_wholly_offloaded(model);
}

uint32_t branch_sequences_for(const llama_model *model, uint32_t n_wanted) {
    const bool attention_only = !llama_model_is_recurrent(model) && !llama_model_is_hybrid(model);
    return attention_only && llama_model_n_swa(model) == 0 ? n_wanted : 0;
}

TreeLayout::TreeLayout(Context &context) : context_(context), n_shared_(usable_spares(context)) {}

void TreeLayout::lay_out(SeqId seq, size_t position, const Draft &draft, Batch &batch) {
    if (seq != seq_) {
        release();
    }
    seq_ = seq;
    position_ = position;

    // A first child goes on in its parent's branch, and each later one starts a new branch.
    masks_.assign(draft.last() + 1, 0);
    masks_[0] = 1;
    n_in_use_ = 0;
    for (int32_t node = 1; node <= draft.last(); ++node) {
        const int32_t parent = draft[node].parent;
        masks_[node] = draft.is_first_child(node) ? masks_[parent] : 2U << n_in_use_++;
    }
    for (int32_t node = draft.last(); node > 0; --node) {
        masks_[draft[node].parent] |= masks_[node];
    }

    for (size_t index = 0; index < n_in_use_; ++index) {
        llama_memory_seq_cp(context_.memory(), seq, spare(index),
                            static_cast<llama_pos>(n_shared_[index]), -1);
        n_shared_[index] = position;
    }
    batch.clear();
    for (int32_t node = 0; node <= draft.last(); ++node) {
        const auto row_position = static_cast<int32_t>(position) + draft[node].depth;
        batch.push_back({draft[node].token, row_position, seq, true, masks_[node]});
    }
}

void TreeLayout::keep(const Draft &draft, int32_t node) {
    if (n_in_use_ == 0 || (masks_[node] & 1U) != 0) {
        return;
    }
    size_t index = 0;
    while ((masks_[node] & 2U << index) == 0) {
        ++index;
    }
    const auto root = static_cast<llama_pos>(position_);
    llama_memory_seq_rm(context_.memory(), seq_, root, -1);
    llama_memory_seq_cp(context_.memory(), spare(index), seq_, root, root + draft[node].depth + 1);
}

void TreeLayout::prune() {
    for (size_t index = 0; index < n_in_use_; ++index) {
        llama_memory_seq_rm(context_.memory(), spare(index), static_cast<llama_pos>(position_), -1);
    }
    n_in_use_ = 0;
}

void TreeLayout::release() {
    prune();
    for (size_t index = 0; index < n_shared_.size(); ++index) {
        if (n_shared_[index] > 0) {
            context_.clear(spare(index));
            n_shared_[index] = 0;
        }
    }
}

} // namespace speculative

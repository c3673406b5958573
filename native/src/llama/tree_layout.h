#pragma once

#include "base/draft.h"
#include "llama/context.h"

namespace speculative {

// Lets one batch verify a tree. Each path from the root to a leaf is a branch: the first runs in
// the draft's own sequence, and each other in a spare one that shares the text's cells.
class TreeLayout {
  public:
    explicit TreeLayout(Context &context);

    // How many leaves a draft may have. It is 1 unless the memory can share cells.
    size_t max_leaves() const { return n_shared_.size() + 1; }

    // Makes `batch` hold the draft of a sequence that has `position` tokens.
    void lay_out(SeqId seq, size_t position, const Draft &draft, Batch &batch);
    // Gives the sequence the cells that lead to `node` of the draft that was last laid out.
    void keep(const Draft &draft, int32_t node);
    // Frees the cells that the last draft has in the spare sequences.
    void prune();
    // Empties the spare sequences, so that the host sees none of this.
    void release();

  private:
    SeqId spare(size_t index) const { return context_.branch_sequence(seq_, index + 1); }

    Context &context_;
    // Sharing a text takes time for each token, so it lasts from step to step.
    std::vector<size_t> n_shared_; // by spare sequence
    size_t n_in_use_ = 0;
    SeqId seq_ = 0;
    size_t position_ = 0;
    std::vector<uint32_t> masks_; // by node, as Row::branches
};

// Whether a batch of this model takes little longer than one token, which trees need to pay.
bool rows_are_cheap(const llama_model *model);

// How many spare sequences are worth giving a context of this model, of `n_wanted`.
uint32_t branch_sequences_for(const llama_model *model, uint32_t n_wanted);

} // namespace speculative

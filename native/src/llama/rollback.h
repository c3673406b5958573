#pragma once

#include "llama/context.h"

namespace speculative {

// Takes tokens back out of a context's memory, by whatever means that memory allows.
class Rollback {
  public:
    // Tests the context and refuses one that cannot roll back. `role` names it in messages.
    Rollback(Context &context, const char *role);

    // SPECULATIVE_ROLLBACK_*
    int32_t type() const { return type_; }
    // The most tokens of one batch that can be taken back.
    size_t bound() const;

    // Call before decoding tokens that may be taken back: in one batch, or else `in_steps`.
    void mark(SeqId seq, bool in_steps);
    // Drops the mark, after which the memory may change in any way.
    void unmark(SeqId seq) {
        checkpoints_[seq].n_tokens = 0;
        checkpoints_[seq].precedes_batch = false;
    }

    // Whether a batch of several sequences can cost another its snapshots. Mark such a sequence
    // `in_steps`, and report those batches.
    bool snapshots_can_move() const;
    void note_batch(const Batch &batch);

    // Finishes undos that llama.cpp has only noted, which llama_memory_seq_cp would not copy.
    void make_copyable();

    // Removes everything from position `n_tokens` on, and drops the mark. Returns how many tokens
    // are left, which may be fewer: the caller decodes the rest again.
    size_t undo(SeqId seq, size_t n_tokens);

  private:
    struct Checkpoint {
        size_t n_tokens = 0;
        std::vector<uint8_t> state;
        bool precedes_batch = false; // the mark was for one batch, which has left snapshots
    };

    // Each holds while the sequence has that many tokens.
    struct Snapshots {
        size_t moved_at = 0;
        size_t undone_at = 0;
    };

    bool remove(SeqId seq, size_t n_tokens);

    Context &context_;
    int32_t type_;
    std::vector<Checkpoint> checkpoints_;
    std::vector<Snapshots> snapshots_;
};

} // namespace speculative

#pragma once

#include "host/context.h"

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
    void unmark(SeqId seq) { checkpoints_[seq].n_tokens = 0; }

    // Removes everything from position `n_tokens` on, and drops the mark. Returns how many tokens
    // are left, which may be fewer: the caller decodes the rest again.
    size_t undo(SeqId seq, size_t n_tokens);

  private:
    struct Checkpoint {
        size_t n_tokens = 0;
        std::vector<uint8_t> state;
    };

    bool remove(SeqId seq, size_t n_tokens);

    Context &context_;
    int32_t type_;
    std::vector<Checkpoint> checkpoints_;
};

} // namespace speculative

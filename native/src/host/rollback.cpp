#include "host/rollback.h"

#include "error.h"
#include "host/scratch.h"

#include <utility>

namespace speculative {
namespace {

// Upstream's own test erases the memory, needs a batch of two, and trusts n_rs_seq untried.
int32_t probe(Context &context, const char *role) {
    require(context.memory() != nullptr, SPECULATIVE_ERROR_INCOMPATIBLE, "the ", role,
            " context has no memory to roll back; speculation needs a causal language model");
    const uint32_t n_snapshots = llama_n_rs_seq(context.raw());
    const uint32_t n_ubatch = llama_n_ubatch(context.raw());
    require(n_snapshots == 0 || n_ubatch > n_snapshots + 1, SPECULATIVE_ERROR_INCOMPATIBLE, "the ",
            role, " context has n_rs_seq ", n_snapshots, " and n_ubatch ", n_ubatch,
            ", on which llama.cpp can abort; make n_ubatch at least n_rs_seq + 2");

    Scratch scratch(context);
    if (n_ubatch >= 2) {
        scratch.decode(2, false);
    } else {
        scratch.decode(1, false);
        scratch.decode(1, false);
    }
    if (!llama_memory_seq_rm(context.memory(), 0, 1, -1)) {
        return SPECULATIVE_ROLLBACK_WHOLE;
    }
    return n_snapshots > 0 ? SPECULATIVE_ROLLBACK_BOUNDED : SPECULATIVE_ROLLBACK_PARTIAL;
}

} // namespace

Rollback::Rollback(Context &context, const char *role)
    : context_(context), type_(probe(context, role)), checkpoints_(context.n_sequences()) {}

size_t Rollback::bound() const {
    return type_ == SPECULATIVE_ROLLBACK_BOUNDED ? llama_n_rs_seq(context_.raw()) : SIZE_MAX;
}

void Rollback::mark(SeqId seq, bool in_steps) {
    // Snapshots only reach into the last batch.
    if (type_ == SPECULATIVE_ROLLBACK_WHOLE ||
        (type_ == SPECULATIVE_ROLLBACK_BOUNDED && in_steps)) {
        Checkpoint &checkpoint = checkpoints_[seq];
        checkpoint.n_tokens = 0;
        context_.save(seq, LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY, checkpoint.state);
        checkpoint.n_tokens = context_.n_held(seq);
    }
}

size_t Rollback::undo(SeqId seq, size_t n_tokens) {
    const size_t n_marked = std::exchange(checkpoints_[seq].n_tokens, 0);
    if (remove(seq, n_tokens)) {
        return n_tokens;
    }
    if (n_marked > 0 && n_marked <= n_tokens &&
        context_.load(seq, LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY, checkpoints_[seq].state) &&
        remove(seq, n_marked)) {
        return n_marked;
    }
    context_.clear(seq);
    return 0;
}

bool Rollback::remove(SeqId seq, size_t n_tokens) {
    const auto position = static_cast<llama_pos>(n_tokens);
    if (!llama_memory_seq_rm(context_.memory(), seq, position, -1)) {
        return false;
    }
    // A sliding window reports success even when it has dropped cells that the next token reads.
    const llama_pos window = llama_model_n_swa(context_.model());
    if (window == 0 || position == 0 || type_ != SPECULATIVE_ROLLBACK_PARTIAL) {
        return true;
    }
    const llama_pos oldest = llama_memory_seq_pos_min(context_.memory(), seq);
    return oldest >= 0 && (oldest == 0 || oldest <= position - window + 1);
}

} // namespace speculative

#include "llama/rollback.h"

#include "base/error.h"
#include "llama/private/differences.h"
#include "llama/trial_decode.h"

#include <algorithm>
#include <utility>

namespace speculative {
namespace {

// llama.cpp's own test erases the memory, needs a batch of two, and trusts n_rs_seq untried.
int32_t probe(Context &context, const char *role) {
    require(context.memory() != nullptr, SPECULATIVE_ERROR_INCOMPATIBLE, "the ", role,
            " context has no memory to roll back; speculation needs a causal language model");
    const uint32_t n_snapshots = llama_n_rs_seq(context.raw());
    const uint32_t n_ubatch = llama_n_ubatch(context.raw());
    require(n_snapshots == 0 || n_ubatch > n_snapshots + 1, SPECULATIVE_ERROR_INCOMPATIBLE, "the ",
            role, " context has n_rs_seq ", n_snapshots, " and n_ubatch ", n_ubatch,
            ", on which llama.cpp can abort; make n_ubatch at least n_rs_seq + 2");

    TrialDecode trial(context);
    if (n_ubatch >= 2) {
        trial.decode(2, false);
    } else {
        trial.decode(1, false);
        trial.decode(1, false);
    }
    if (!llama_memory_seq_rm(context.memory(), trial.seq(), 1, -1)) {
        return SPECULATIVE_ROLLBACK_WHOLE;
    }
    return n_snapshots > 0 ? SPECULATIVE_ROLLBACK_BOUNDED : SPECULATIVE_ROLLBACK_PARTIAL;
}

} // namespace

Rollback::Rollback(Context &context, const char *role)
    : context_(context), type_(probe(context, role)), checkpoints_(context.n_sequences()),
      snapshots_(context.n_sequences()) {
    for (size_t seq = 0; snapshots_can_move() && seq < snapshots_.size(); ++seq) {
        snapshots_[seq].moved_at = context.n_held(static_cast<SeqId>(seq));
    }
}

size_t Rollback::bound() const {
    return type_ == SPECULATIVE_ROLLBACK_BOUNDED ? llama_n_rs_seq(context_.raw()) : SIZE_MAX;
}

void Rollback::mark(SeqId seq, bool in_steps) {
    checkpoints_[seq].precedes_batch |= !in_steps;
    // Snapshots only reach into the last batch.
    if (type_ == SPECULATIVE_ROLLBACK_WHOLE ||
        (type_ == SPECULATIVE_ROLLBACK_BOUNDED && in_steps)) {
        Checkpoint &checkpoint = checkpoints_[seq];
        checkpoint.n_tokens = 0;
        context_.save(seq, LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY, checkpoint.state);
        checkpoint.n_tokens = context_.n_held(seq);
    }
}

// llama.cpp puts the states of a micro-batch side by side. A third state that lies between them is
// moved without its snapshots, and a later removal then reports success with a wrong state.
bool Rollback::snapshots_can_move() const {
    return type_ == SPECULATIVE_ROLLBACK_BOUNDED && snapshots_.size() > 2;
}

void Rollback::note_batch(const Batch &batch) {
    if (!snapshots_can_move()) {
        return;
    }
    SeqId n_runs = 0;
    size_t length = 0;
    bool one_pass = batch.size() <= llama_n_ubatch(context_.raw());
    for_each_run(batch, [&](std::span<const Row> rows) {
        one_pass = one_pass && rows[0].seq == batch[0].seq + n_runs &&
                   (n_runs == 0 || rows.size() == length);
        length = rows.size();
        ++n_runs;
    });
    for (SeqId seq = 0; n_runs > 1 && static_cast<size_t>(seq) < snapshots_.size(); ++seq) {
        const bool takes_part =
            std::any_of(batch.begin(), batch.end(), [&](const Row &row) { return row.seq == seq; });
        if (!takes_part || (n_runs > 2 && !one_pass)) {
            snapshots_[seq].moved_at = context_.n_held(seq);
        }
    }
}

void Rollback::make_copyable() {
    std::vector<uint8_t> state;
    for (SeqId seq = 0; snapshots_.size() > 1 && static_cast<size_t>(seq) < snapshots_.size();
         ++seq) {
        const size_t n_tokens = std::exchange(snapshots_[seq].undone_at, 0);
        if (n_tokens > 0 && n_tokens == context_.n_held(seq)) {
            context_.save(seq, LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY, state);
            require(context_.load(seq, LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY, state),
                    SPECULATIVE_ERROR_INTERNAL, "llama.cpp could not restore sequence ", seq,
                    "; begin it anew");
        }
    }
}

size_t Rollback::undo(SeqId seq, size_t n_tokens) {
    const size_t n_marked = std::exchange(checkpoints_[seq].n_tokens, 0);
    const bool may_remove = std::exchange(checkpoints_[seq].precedes_batch, false) ||
                            type_ != SPECULATIVE_ROLLBACK_BOUNDED || llama_counts_snapshots();
    const size_t n_held = context_.n_held(seq);
    if (n_tokens >= n_held && n_held > 0 && type_ == SPECULATIVE_ROLLBACK_BOUNDED) {
        return n_tokens;
    }
    Snapshots &snapshots = snapshots_[seq];
    const bool moved = std::exchange(snapshots, {}).moved_at == n_held && n_held > 0;
    if (may_remove && !moved && remove(seq, n_tokens)) {
        snapshots.undone_at = type_ == SPECULATIVE_ROLLBACK_BOUNDED ? n_tokens : 0;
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

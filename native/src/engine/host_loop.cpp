#include "engine/host_loop.h"

#include "base/error.h"

#include <algorithm>

namespace speculative {

size_t HostLoop::draft(SeqId seq, Token last, Token *guesses, size_t capacity) {
    Engine &engine = driver_.settled();
    // The sequences of the last batch will most likely be in the next.
    const size_t n_to_come = std::ranges::count_if(seen_, [&](SeqId other) {
        return other != seq && engine.stepper().sequence(other).phase != Phase::drafted;
    });
    const Draft &draft = engine.draft(seq, last, capacity, false, n_to_come);
    Rollback &rollback = engine.contexts().target_rollback();
    if (draft.n_guesses() > 0 && rollback.snapshots_can_move() && !engine.host_rolls_back()) {
        rollback.mark(seq, true);
    }
    for (size_t i = 0; i < draft.n_guesses(); ++i) {
        guesses[i] = draft[i + 1].token;
    }
    return draft.n_guesses();
}

void HostLoop::process(const speculative_batch &batch) {
    Engine &engine = driver_.settled();
    require(batch.n_tokens >= 1 && batch.n_tokens <= engine.target().n_batch(),
            SPECULATIVE_ERROR_ARGUMENT, "the batch has ", batch.n_tokens,
            " tokens; the target decodes 1 to ", engine.target().n_batch());
    engine.stepper().check_tokens({batch.tokens, batch.n_tokens});
    batch_.clear();
    for (uint32_t i = 0; i < batch.n_tokens; ++i) {
        batch_.push_back(
            {batch.tokens[i], batch.positions[i], batch.seq_ids[i], batch.outputs[i] != 0});
    }
    seen_.clear();
    for_each_run(batch_, [&](std::span<const Row> rows) { check_run(engine, rows); });

    for (const SeqId seq : seen_) {
        if (Sequence &state = engine.stepper().sequence(seq); state.phase == Phase::drafted) {
            ++state.stats.steps;
            ++state.stats.generated;
        }
    }
    engine.contexts().target_rollback().note_batch(batch_);
    engine.process(batch_);
    driver_.drop_logits(batch_.back().seq);
}

void HostLoop::check_run(Engine &engine, std::span<const Row> rows) {
    const SeqId seq = rows[0].seq;
    const Sequence &state = engine.stepper().sequence(seq);
    require(std::count(seen_.begin(), seen_.end(), seq) == 0, SPECULATIVE_ERROR_ARGUMENT,
            "sequence ", seq, " is in the batch twice; keep each sequence's tokens together");
    seen_.push_back(seq);
    require_no_verified_draft(state, seq);

    const auto first = static_cast<size_t>(rows[0].position);
    require(first <= state.tokens.size() + engine.target().n_positions(),
            SPECULATIVE_ERROR_ARGUMENT, "position ", rows[0].position, " is out of range");
    for (size_t i = 0; i < rows.size(); ++i) {
        require(static_cast<size_t>(rows[i].position) == first + i, SPECULATIVE_ERROR_ARGUMENT,
                "the positions of sequence ", seq, " are not consecutive");
    }
    const size_t n_held = engine.target().n_held(seq);
    require(n_held == first + rows.size(), SPECULATIVE_ERROR_CALL_ORDER, "the target holds ",
            n_held, " tokens of sequence ", seq, " and the batch ends at ", first + rows.size(),
            "; report a batch right after decoding it");
}

void HostLoop::accept(SeqId seq, size_t n_accepted) {
    if (driver_.accept_decoded_draft(seq, n_accepted)) {
        return;
    }
    Engine &engine = driver_.settled();
    // A host's drafts are chains, in which a guess's node is its number.
    engine.accept(seq, static_cast<int32_t>(std::min<size_t>(n_accepted, INT32_MAX)));
    speculative_stats &stats = engine.stepper().sequence(seq).stats;
    stats.accepted += n_accepted;
    stats.generated += n_accepted;
    driver_.drop_logits(-1);
}

} // namespace speculative

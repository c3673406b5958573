#include "engine/engine.h"

#include "base/error.h"
#include "base/stopwatch.h"

#include "drafters/pairing.h"

#include <algorithm>

namespace speculative {

Engine::Engine(const speculative_host &host, std::shared_ptr<const Corpora> corpora, Config config)
    : contexts_(host, [&](Contexts &made) { pair_contexts(config, made.target(), made.draft()); }),
      prior_(host, target().vocab()),
      host_rolls_back_(has_flag(host, SPECULATIVE_HOST_OWN_ROLLBACK)),
      stepper_({.vocab = target().vocab(),
                .corpora = std::move(corpora),
                .n_sequences = target().n_sequences(),
                .max_guesses =
                    std::min(target().n_verifiable() - 1, contexts_.target_rollback().bound()),
                .max_leaves = contexts_.tree_layout().max_leaves(),
                .contexts = &contexts_,
                .prior = &prior_},
               std::move(config)) {}

void Engine::configure(Config config) {
    const bool drafts = config.has(&Kind::is_automatic) || config.model_kind() != nullptr;
    pair_contexts(config, target(), drafts ? contexts_.draft() : nullptr);
    stepper_.configure(std::move(config));
}

void Engine::measure_costs_again() {
    const auto has_draft = [](const Sequence &each) { return each.phase != Phase::idle; };
    if (std::ranges::any_of(stepper_.sequences(), has_draft)) {
        return;
    }
    try {
        contexts_.measure_again();
    } catch (const Error &) {
        return;
    }
    stepper_.configure(stepper_.chain().config());
}

bool Engine::begin(SeqId seq, TokenSpan tokens) {
    stepper_.sequence(seq);
    stepper_.check_tokens(tokens, kNoToken);
    const size_t n_held = target().n_held(seq);
    // A sliding window is left with nothing when the host cuts it back past its oldest cell.
    require(tokens.empty() || n_held > 0 || llama_model_n_swa(target().model()) > 0,
            SPECULATIVE_ERROR_CALL_ORDER, "the target has decoded nothing for sequence ", seq,
            "; begin with no tokens, and then decode the prompt");

    stepper_.begin(seq, tokens);
    contexts_.target_rollback().unmark(seq);
    const bool decoded = roll_back(seq);
    return !tokens.empty() && (decoded || n_held <= tokens.size());
}

const Draft &Engine::draft(SeqId seq, Token root, size_t capacity, bool may_branch,
                           size_t n_to_come) {
    Sequence &state = stepper_.sequence(seq);
    const Stopwatch stopwatch(state.stats.draft_ns);
    // Other sequences' drafts share the batch.
    size_t other_rows = n_to_come;
    for (const Sequence &other : stepper_.sequences()) {
        if (&other != &state && other.phase == Phase::drafted) {
            other_rows += other.draft.n_guesses() + 1;
        }
    }
    const size_t room = std::min<uint64_t>({capacity, less(target().n_verifiable(), other_rows + 1),
                                            less(target().n_positions(), state.tokens.size() + 1)});
    const Draft &draft = stepper_.draft(seq, root, room, may_branch, other_rows);
    if (draft.n_guesses() > 0 && !host_rolls_back_) {
        contexts_.target_rollback().mark(seq, false);
    }
    return draft;
}

void Engine::process(const Batch &batch) {
    const Stopwatch stopwatch(stepper_.sequence(batch.front().seq).stats.draft_ns);
    for_each_run(batch, [&](std::span<const Row> rows) {
        if (append(rows)) {
            recycle(rows, rows.data() - batch.data());
        }
    });
    stepper_.chain().for_each([&](Drafter &drafter) { drafter.observe(batch); });
}

void Engine::recycle(std::span<const Row> rows, size_t first_row) {
    logits_.clear();
    for (size_t i = 0; i < rows.size(); ++i) {
        const auto row = static_cast<int32_t>(first_row + i);
        const float *logits = rows[i].output ? target().logits(row) : nullptr;
        if (logits == nullptr) {
            return;
        }
        logits_.emplace_back(logits, target().n_vocab());
    }
    const Sequence &state = stepper_.sequence(rows[0].seq);
    stepper_.chain().for_each(
        [&](Drafter &drafter) { drafter.scored(rows[0].seq, state.tokens, state.draft, logits_); });
}

// Rows that start with the draft's root and go on along it are a step, which verifies any guesses
// that it has. Any others are text. Returns whether they were a step.
bool Engine::append(std::span<const Row> rows) {
    const SeqId seq = rows[0].seq;
    const auto position = static_cast<size_t>(rows[0].position);
    Sequence &state = stepper_.sequence(seq);
    bool is_step = state.phase == Phase::drafted && position == state.tokens.size() &&
                   rows.size() <= state.draft.n_guesses() + 1;
    for (size_t i = 0; is_step && i < rows.size(); ++i) {
        is_step = rows[i].token == state.draft[i].token &&
                  rows[i].position == rows[0].position + state.draft[i].depth;
    }
    if (!is_step || rows.size() == 1) {
        contexts_.target_rollback().unmark(seq);
    }
    if (is_step) {
        stepper_.verify(seq, rows.size() - 1);
        return true;
    }
    if (position != state.tokens.size()) {
        stepper_.restart(seq, std::min(position, state.tokens.size()));
        state.tokens.resize(position, kNoToken);
    }
    for (const Row &row : rows) {
        state.tokens.push_back(row.token);
    }
    state.phase = Phase::idle;
    return false;
}

bool Engine::accept(SeqId seq, int32_t node) {
    Sequence &state = stepper_.sequence(seq);
    const Stopwatch stopwatch(state.stats.draft_ns);
    stepper_.accept(seq, node);
    contexts_.tree_layout().keep(state.draft, node);
    return roll_back(seq);
}

bool Engine::roll_back(SeqId seq) {
    Tokens &tokens = stepper_.sequence(seq).tokens;
    contexts_.tree_layout().prune();
    if (host_rolls_back_) {
        return false;
    }
    const size_t n_left = contexts_.target_rollback().undo(seq, tokens.size());
    if (n_left == tokens.size()) {
        return false;
    }
    try {
        require(std::find(tokens.begin() + static_cast<ptrdiff_t>(n_left), tokens.end(),
                          kNoToken) == tokens.end(),
                SPECULATIVE_ERROR_DECODE, "this memory cannot be cut back, and sequence ", seq,
                " has embeddings that only the host can decode again; begin it anew");
        target().replay(seq, tokens, n_left);
    } catch (...) {
        // Going on from part of the text would give wrong tokens.
        target().clear(seq);
        contexts_.tree_layout().release();
        stepper_.restart(seq, 0);
        stepper_.sequence(seq).begun = false;
        throw;
    }
    return true;
}

} // namespace speculative

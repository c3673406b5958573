#include "engine/engine.h"

#include "error.h"
#include "stopwatch.h"

#include <algorithm>
#include <cmath>

namespace speculative {

Engine::Engine(const speculative_host &host, Config config)
    : config_(std::move(config)), contexts_(host, config_),
      lineup_(std::make_unique<Lineup>(config_, contexts_)), sequences_(target().n_sequences()) {}

void Engine::configure(Config config) {
    contexts_.resolve(config);
    for (Sequence &state : sequences_) {
        require(state.phase != Phase::verified, SPECULATIVE_ERROR_CALL_ORDER,
                "a sequence has a verified draft; call speculative_accept first");
    }
    for (Sequence &state : sequences_) {
        state.phase = Phase::idle;
        state.author = nullptr;
    }
    // The old drafters go first, as they let go of the contexts when they do.
    lineup_->costly = nullptr;
    lineup_->drafters.clear();
    try {
        lineup_ = std::make_unique<Lineup>(config, contexts_);
    } catch (...) {
        lineup_ = std::make_unique<Lineup>(config_, contexts_);
        throw;
    }
    config_ = std::move(config);
}

Sequence &Engine::sequence(SeqId seq) {
    require(static_cast<size_t>(seq) < sequences_.size(), SPECULATIVE_ERROR_ARGUMENT,
            "sequence id ", seq, " is out of range; the context has ids 0 to ",
            sequences_.size() - 1);
    return sequences_[seq];
}

void Engine::check_tokens(TokenSpan tokens, Token lowest) {
    const auto n_vocab = static_cast<Token>(target().n_vocab());
    for (const Token token : tokens) {
        require(token >= lowest && token < n_vocab, SPECULATIVE_ERROR_ARGUMENT, "token id ", token,
                " is out of range; the vocabulary has ids 0 to ", n_vocab - 1);
    }
}

bool Engine::begin(SeqId seq, TokenSpan tokens) {
    Sequence &state = sequence(seq);
    check_tokens(tokens, kNoToken);
    const size_t n_held = target().n_held(seq);
    // A sliding window is left with nothing when the host cuts it back past its oldest cell.
    require(tokens.empty() || n_held > 0 || llama_model_n_swa(target().model()) > 0,
            SPECULATIVE_ERROR_CALL_ORDER, "the target has decoded nothing for sequence ", seq,
            "; begin with no tokens, and then decode the prompt");

    restart(seq, common_prefix(state.tokens, tokens));
    state.tokens.assign(tokens.begin(), tokens.end());
    state.begun = true;
    contexts_.target_rollback().unmark(seq);
    const bool decoded = roll_back(seq);
    return !tokens.empty() && (decoded || n_held <= tokens.size());
}

void Engine::restart(SeqId seq, size_t n_kept) {
    Sequence &state = sequences_[seq];
    for (const auto &drafter : lineup_->drafters) {
        drafter->restart(seq, state.tokens, n_kept);
    }
    state.tokens.resize(n_kept);
    state.phase = Phase::idle;
    state.suggestion.clear();
}

void Engine::set_request(SeqId seq, const speculative_request &request) {
    Sequence &state = sequence(seq);
    require(std::isfinite(request.temperature), SPECULATIVE_ERROR_ARGUMENT,
            "the temperature is not a number");
    state.sampling = {request.temperature, request.seed};
    if (config_.is_probabilistic()) {
        // Its draws must not repeat those of the host's sampler, which has the same seed.
        std::seed_seq seeds{request.seed == LLAMA_DEFAULT_SEED ? std::random_device()()
                                                               : request.seed};
        state.random.seed(seeds);
    }
    state.last_wanted =
        request.max_tokens == 0 ? UINT64_MAX : state.stats.generated + request.max_tokens;
}

void Engine::suggest(SeqId seq, TokenSpan tokens) {
    Sequence &state = sequence(seq);
    check_tokens(tokens);
    state.suggestion.assign(tokens.begin(), tokens.end());
}

size_t Engine::draft_limit(const Sequence &state, size_t capacity) {
    const auto less = [](uint64_t a, uint64_t b) { return a > b ? a - b : 0; };
    // Other sequences' drafts share the batch.
    size_t other_rows = 0;
    for (const Sequence &other : sequences_) {
        if (&other != &state && other.phase == Phase::drafted) {
            other_rows += other.draft.n_guesses() + 1;
        }
    }
    return std::min<uint64_t>({capacity, lineup_->limit,
                               less(target().n_verifiable(), other_rows + 1),
                               less(target().n_positions(), state.tokens.size() + 1),
                               less(state.last_wanted, state.stats.generated + 1)});
}

const Draft &Engine::draft(SeqId seq, Token root, size_t capacity) {
    Sequence &state = sequence(seq);
    check_tokens({&root, 1});
    require(state.begun, SPECULATIVE_ERROR_CALL_ORDER, "sequence ", seq,
            " has not begun; call speculative_begin first");
    require(state.phase != Phase::verified, SPECULATIVE_ERROR_CALL_ORDER, "sequence ", seq,
            " has a verified draft; call speculative_accept first");
    const Stopwatch stopwatch(state.stats.draft_ns);

    const DraftRequest request{seq, state.tokens, draft_limit(state, capacity), state.sampling};
    Draft &draft = state.draft;
    state.phase = Phase::idle;
    state.author = nullptr;
    draft.reset(root);
    draft.extend(state.suggestion);
    state.suggestion.clear();
    for (const auto &drafter : lineup_->drafters) {
        if (request.limit > 0 && draft.n_guesses() == 0) {
            drafter->draft(request, draft);
            state.author = drafter.get();
        }
    }
    draft.truncate(request.limit);
    // A lookup can copy a hole in the history, and a draft model can have more tokens.
    for (int32_t node = 1; node <= draft.last(); ++node) {
        if (static_cast<size_t>(draft[node].token) >= target().n_vocab()) {
            draft.truncate(node - 1);
        }
    }
    if (draft.n_guesses() > 0) {
        contexts_.target_rollback().mark(seq, false);
    }
    state.phase = Phase::drafted;
    return draft;
}

void Engine::process(const Batch &batch) {
    for_each_run(batch, [&](Span<Row> rows) { append(rows); });
    const Stopwatch stopwatch(sequences_[batch.front().seq].stats.draft_ns);
    for (const auto &drafter : lineup_->drafters) {
        drafter->observe(batch);
    }
}

// Rows that start with the draft's root and go on along it verify it. Any others are text.
void Engine::append(Span<Row> rows) {
    const SeqId seq = rows[0].seq;
    const auto position = static_cast<size_t>(rows[0].position);
    Sequence &state = sequences_[seq];
    bool verifies = state.phase == Phase::drafted && position == state.tokens.size() &&
                    rows.size() > 1 && rows.size() <= state.draft.n_guesses() + 1;
    for (size_t i = 0; verifies && i < rows.size(); ++i) {
        verifies = rows[i].token == state.draft[i].token;
    }
    if (verifies) {
        state.draft.truncate(rows.size() - 1);
        state.tokens.push_back(rows[0].token);
        state.stats.drafted += state.draft.n_guesses();
        state.phase = Phase::verified;
        return;
    }
    if (position != state.tokens.size()) {
        restart(seq, std::min(position, state.tokens.size()));
        state.tokens.resize(position, kNoToken);
    }
    for (const Row &row : rows) {
        state.tokens.push_back(row.token);
    }
    contexts_.target_rollback().unmark(seq);
    state.phase = Phase::idle;
}

bool Engine::accept(SeqId seq, int32_t node) {
    Sequence &state = sequence(seq);
    const bool has_last_draft = state.phase == Phase::verified;
    require(has_last_draft, SPECULATIVE_ERROR_CALL_ORDER, "sequence ", seq,
            " has no verified draft to accept; call speculative_draft, decode, then "
            "speculative_process_batch, and accept once if the draft was not empty");
    require(node >= 0 && node <= state.draft.last(), SPECULATIVE_ERROR_ARGUMENT,
            "cannot accept more than the ", state.draft.n_guesses(), " tokens that were verified");
    const Stopwatch stopwatch(state.stats.draft_ns);

    state.draft.append_path(node, state.tokens);
    state.phase = Phase::idle;
    for (const auto &drafter : lineup_->drafters) {
        drafter->accept(seq, state.tokens, state.draft[node].depth, drafter.get() == state.author);
    }
    return roll_back(seq);
}

bool Engine::roll_back(SeqId seq) {
    Tokens &tokens = sequences_[seq].tokens;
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
        restart(seq, 0);
        sequences_[seq].begun = false;
        throw;
    }
    return true;
}

} // namespace speculative

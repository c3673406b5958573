#include "engine/engine.h"

#include "base/error.h"
#include "base/stopwatch.h"

#include <algorithm>

namespace speculative {
namespace {

uint64_t less(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

} // namespace

Engine::Engine(const speculative_host &host, std::shared_ptr<const Corpora> corpora, Config config)
    : contexts_(host, config),
      chain_(std::make_unique<DrafterChain>(
          config, DrafterEnvironment::of(contexts_, knowledge_, std::move(corpora)))),
      sequences_(target().n_sequences()) {}

void Engine::configure(Config config) {
    contexts_.resolve(config);
    close_requests();
    Config earlier = chain_->config();
    const DrafterEnvironment environment =
        DrafterEnvironment::of(contexts_, knowledge_, chain_->corpora());
    // The old drafters go first, as they let go of the contexts when they do.
    chain_ = std::make_unique<DrafterChain>(Config("none"), environment);
    try {
        chain_ = std::make_unique<DrafterChain>(std::move(config), environment);
    } catch (...) {
        chain_ = std::make_unique<DrafterChain>(std::move(earlier), environment);
        open_requests();
        throw;
    }
    open_requests();
}

void Engine::forget(const Scope &scope) {
    close_requests();
    knowledge_.forget(scope);
    chain_->reset_lookups();
    open_requests();
}

void Engine::flush() {
    for (SeqId seq = 0; static_cast<size_t>(seq) < sequences_.size(); ++seq) {
        knowledge_.caches().note(seq, sequences_[seq].tokens);
    }
    knowledge_.caches().save();
}

Tokens Engine::history(const std::string &scope) {
    close_requests();
    Tokens tokens;
    if (const ScopeState *experience = knowledge_.find(scope)) {
        for (const auto &generation : experience->history.generations()) {
            tokens.insert(tokens.end(), generation.tokens.begin(), generation.tokens.end());
        }
    }
    std::replace(tokens.begin(), tokens.end(), History::kSeparator, kNoToken);
    return tokens;
}

void Engine::close_requests() {
    for (const Sequence &state : sequences_) {
        require(state.phase != Phase::verified, SPECULATIVE_ERROR_CALL_ORDER,
                "a sequence has a verified draft; call speculative_accept first");
    }
    for (SeqId seq = 0; static_cast<size_t>(seq) < sequences_.size(); ++seq) {
        Sequence &state = sequences_[seq];
        state.phase = Phase::idle;
        state.author = nullptr;
        for (const auto &drafter : chain_->drafters()) {
            drafter->close_request(seq, state.tokens);
        }
    }
}

void Engine::open_requests() {
    for (SeqId seq = 0; static_cast<size_t>(seq) < sequences_.size(); ++seq) {
        for (const auto &drafter : chain_->drafters()) {
            drafter->open_request(seq, sequences_[seq].request);
        }
    }
}

Sequence &Engine::sequence(SeqId seq) {
    require(static_cast<size_t>(seq) < sequences_.size(), SPECULATIVE_ERROR_ARGUMENT,
            "sequence id ", seq, " is out of range; the context has ids 0 to ",
            sequences_.size() - 1);
    return sequences_[seq];
}

void Engine::check_tokens(TokenSpan tokens, Token lowest) {
    speculative::check_tokens(tokens, target().n_vocab(), lowest);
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
    for (const auto &drafter : chain_->drafters()) {
        drafter->restart(seq, state.tokens, n_kept);
    }
    state.tokens.resize(n_kept);
    state.phase = Phase::idle;
    state.suggestion.clear();
}

void Engine::set_request(SeqId seq, Request request) {
    Sequence &state = sequence(seq);
    for (const auto &drafter : chain_->drafters()) {
        drafter->close_request(seq, state.tokens);
        drafter->open_request(seq, request);
    }
    if (chain_->config().is_probabilistic()) {
        // Its draws must not repeat those of the host's sampler, which has the same seed.
        const uint32_t seed = request.sampling.seed;
        std::seed_seq seeds{seed == LLAMA_DEFAULT_SEED ? std::random_device()() : seed};
        state.random.seed(seeds);
    }
    state.last_wanted =
        request.max_tokens == 0 ? UINT64_MAX : state.stats.generated + request.max_tokens;
    state.request = std::move(request);
}

void Engine::suggest(SeqId seq, TokenSpan tokens) {
    Sequence &state = sequence(seq);
    check_tokens(tokens);
    state.suggestion.assign(tokens.begin(), tokens.end());
}

size_t Engine::draft_room(const Sequence &state, size_t capacity) {
    // Other sequences' drafts share the batch.
    size_t other_rows = 0;
    for (const Sequence &other : sequences_) {
        if (&other != &state && other.phase == Phase::drafted) {
            other_rows += other.draft.n_guesses() + 1;
        }
    }
    return std::min<uint64_t>({capacity, chain_->limit(),
                               less(target().n_verifiable(), other_rows + 1),
                               less(target().n_positions(), state.tokens.size() + 1)});
}

const Draft &Engine::draft(SeqId seq, Token root, size_t capacity, bool may_branch) {
    Sequence &state = sequence(seq);
    check_tokens({&root, 1});
    require(state.begun, SPECULATIVE_ERROR_CALL_ORDER, "sequence ", seq,
            " has not begun; call speculative_begin first");
    require(state.phase != Phase::verified, SPECULATIVE_ERROR_CALL_ORDER, "sequence ", seq,
            " has a verified draft; call speculative_accept first");
    const Stopwatch stopwatch(state.stats.draft_ns);

    const size_t room = draft_room(state, capacity);
    const size_t depth =
        std::min<uint64_t>(room, less(state.last_wanted, state.stats.generated + 1));
    const bool branches = may_branch && chain_->max_leaves() > 1;
    const DraftRequest request{seq, state.tokens, depth, state.request.sampling,
                               branches ? TreeRoom{chain_->max_leaves(), room} : TreeRoom{}};
    Draft &draft = state.draft;
    state.phase = Phase::idle;
    draft.reset(root);
    draft.extend(state.suggestion);
    state.suggestion.clear();
    state.author = chain_->draft(request, draft);
    if (draft.n_guesses() > 0) {
        contexts_.target_rollback().mark(seq, false);
    }
    state.phase = Phase::drafted;
    return draft;
}

void Engine::process(const Batch &batch) {
    const Stopwatch stopwatch(sequences_[batch.front().seq].stats.draft_ns);
    for_each_run(batch, [&](Span<Row> rows) {
        if (append(rows)) {
            recycle(rows, rows.begin() - batch.data());
        }
    });
    for (const auto &drafter : chain_->drafters()) {
        drafter->observe(batch);
    }
}

void Engine::recycle(Span<Row> rows, size_t first_row) {
    logits_.clear();
    for (size_t i = 0; i < rows.size(); ++i) {
        const auto row = static_cast<int32_t>(first_row + i);
        const float *logits = rows[i].output ? target().logits(row) : nullptr;
        if (logits == nullptr) {
            return;
        }
        logits_.emplace_back(logits, target().n_vocab());
    }
    const Sequence &state = sequences_[rows[0].seq];
    for (const auto &drafter : chain_->drafters()) {
        drafter->scored(rows[0].seq, state.tokens, state.draft, logits_);
    }
}

// Rows that start with the draft's root and go on along it are a step, which verifies any guesses
// that it has. Any others are text. Returns whether they were a step.
bool Engine::append(Span<Row> rows) {
    const SeqId seq = rows[0].seq;
    const auto position = static_cast<size_t>(rows[0].position);
    Sequence &state = sequences_[seq];
    bool is_step = state.phase == Phase::drafted && position == state.tokens.size() &&
                   rows.size() <= state.draft.n_guesses() + 1;
    for (size_t i = 0; is_step && i < rows.size(); ++i) {
        is_step = rows[i].token == state.draft[i].token;
    }
    if (is_step) {
        state.draft.truncate(rows.size() - 1);
    }
    if (is_step && rows.size() > 1) {
        state.tokens.push_back(rows[0].token);
        state.stats.drafted += state.draft.n_guesses();
        state.phase = Phase::verified;
        return true;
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
    return is_step;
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

    contexts_.tree_layout().keep(state.draft, node);
    state.draft.append_path(node, state.tokens);
    state.phase = Phase::idle;
    for (const auto &drafter : chain_->drafters()) {
        drafter->accept(seq, state.tokens, state.draft[node].depth, drafter.get() == state.author);
    }
    return roll_back(seq);
}

bool Engine::roll_back(SeqId seq) {
    Tokens &tokens = sequences_[seq].tokens;
    contexts_.tree_layout().prune();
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
        restart(seq, 0);
        sequences_[seq].begun = false;
        throw;
    }
    return true;
}

} // namespace speculative

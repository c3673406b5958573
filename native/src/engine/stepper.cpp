#include "engine/stepper.h"

#include "base/error.h"
#include "store/history.h"

#include <utility>

namespace speculative {

void require_no_verified_draft(const Sequence &state, SeqId seq) {
    require(state.phase != Phase::verified, SPECULATIVE_ERROR_CALL_ORDER, "sequence ", seq,
            " has a verified draft; call speculative_accept first");
}

Stepper::Stepper(DrafterEnvironment environment, Config config)
    : environment_(std::move(environment)), sequences_(environment_.n_sequences) {
    environment_.caches = &caches_;
    scopes_.set_capacity(config.options().history_scopes);
    build_chain(std::move(config));
}

Sequence &Stepper::sequence(SeqId seq) {
    require(static_cast<size_t>(seq) < sequences_.size(), SPECULATIVE_ERROR_ARGUMENT,
            "sequence id ", seq, " is out of range; the context has ids 0 to ",
            sequences_.size() - 1);
    return sequences_[seq];
}

void Stepper::check_tokens(TokenSpan tokens, Token lowest) const {
    const Token n_vocab = llama_vocab_n_tokens(environment_.vocab);
    for (const Token token : tokens) {
        require(token >= lowest && token < n_vocab, SPECULATIVE_ERROR_ARGUMENT, "token id ", token,
                " is out of range; the vocabulary has ids 0 to ", n_vocab - 1);
    }
}

void Stepper::build_chain(Config config) {
    chain_ = std::make_unique<DrafterChain>(std::move(config), environment_);
    if (chain_->config().has(&Kind::is_planned)) { // no other kind takes the option
        scopes_.set_capacity(chain_->config().options().history_scopes);
    }
    for (SeqId seq = 0; seq < std::ssize(sequences_); ++seq) {
        SharedScope scope = std::exchange(sequences_[seq].scope, nullptr);
        open_request(seq, scope ? std::move(scope) : scopes_.open(sequences_[seq].request.scope));
    }
}

void Stepper::configure(Config config) {
    close_requests();
    Config earlier = chain_->config();
    // The old drafters go first, as they let go of the contexts when they do.
    build_chain(Config("none"));
    try {
        build_chain(std::move(config));
    } catch (...) {
        build_chain(std::move(earlier));
        throw;
    }
}

void Stepper::open_request(SeqId seq, SharedScope scope) {
    Sequence &state = sequences_[seq];
    if (scope != state.scope) {
        chain_->for_each([&](Drafter &drafter) { drafter.enter_scope(seq, scope); });
        state.scope = std::move(scope);
    }
    chain_->for_each([&](Drafter &drafter) { drafter.open_request(seq, state.request); });
}

void Stepper::close_requests() {
    for (SeqId seq = 0; seq < std::ssize(sequences_); ++seq) {
        require_no_verified_draft(sequences_[seq], seq);
    }
    for (SeqId seq = 0; seq < std::ssize(sequences_); ++seq) {
        Sequence &state = sequences_[seq];
        state.phase = Phase::idle;
        state.author = nullptr;
        chain_->for_each([&](Drafter &drafter) { drafter.close_request(seq, state.tokens); });
    }
}

void Stepper::forget(const Scope &scope) {
    close_requests();
    scopes_.forget(scope);
    caches_.drop_unsaved(scope);
    for (SeqId seq = 0; seq < std::ssize(sequences_); ++seq) {
        if (const Scope &own = sequences_[seq].request.scope; !scope || own == scope) {
            open_request(seq, scopes_.open(own));
        }
    }
}

Tokens Stepper::history(const std::string &scope) {
    close_requests();
    Tokens tokens;
    if (const SharedScope state = scopes_.find(scope)) {
        for (const auto &generation : state->get<History>().generations()) {
            tokens.insert(tokens.end(), generation.tokens.begin(), generation.tokens.end());
        }
    }
    std::ranges::replace(tokens, History::kSeparator, kNoToken);
    return tokens;
}

void Stepper::flush() {
    for (SeqId seq = 0; seq < std::ssize(sequences_); ++seq) {
        caches_.note(seq, sequences_[seq].tokens);
    }
    caches_.save();
}

void Stepper::set_request(SeqId seq, Request request) {
    Sequence &state = sequence(seq);
    check_tokens(request.prediction);
    request.guide.n_vocab = llama_vocab_n_tokens(environment_.vocab);
    chain_->for_each([&](Drafter &drafter) { drafter.close_request(seq, state.tokens); });
    if (chain_->config().options().is_probabilistic) {
        // Its draws must not repeat those of the host's sampler, which has the same seed.
        const uint32_t seed = request.sampling.seed;
        std::seed_seq seeds{seed == LLAMA_DEFAULT_SEED ? std::random_device()() : seed};
        state.random.seed(seeds);
    }
    state.last_wanted =
        request.max_tokens == 0 ? UINT64_MAX : state.stats.generated + request.max_tokens;
    state.request = std::move(request);
    open_request(seq, scopes_.open(state.request.scope));
}

void Stepper::begin(SeqId seq, TokenSpan tokens) {
    Sequence &state = sequences_[seq];
    restart(seq, common_prefix(state.tokens, tokens));
    state.tokens.assign(tokens.begin(), tokens.end());
    state.begun = true;
}

void Stepper::restart(SeqId seq, size_t n_kept) {
    Sequence &state = sequences_[seq];
    chain_->for_each([&](Drafter &drafter) { drafter.restart(seq, state.tokens, n_kept); });
    state.tokens.resize(n_kept);
    state.phase = Phase::idle;
    state.suggestion.clear();
}

const Draft &Stepper::draft(SeqId seq, Token root, size_t room, bool may_branch,
                            size_t n_other_rows) {
    Sequence &state = sequence(seq);
    check_tokens({&root, 1});
    require(state.begun, SPECULATIVE_ERROR_CALL_ORDER, "sequence ", seq,
            " has not begun; call speculative_begin first");
    require_no_verified_draft(state, seq);

    room = std::min(room, chain_->limit());
    const size_t depth =
        std::min<uint64_t>(room, less(state.last_wanted, state.stats.generated + 1));
    const bool branches = may_branch && chain_->max_leaves() > 1;
    const DraftRequest request{.seq = seq,
                               .history = state.tokens,
                               .limit = depth,
                               .sampling = state.request.sampling,
                               .tree = branches ? TreeRoom{chain_->max_leaves(), room} : TreeRoom{},
                               .guide = state.request.guide,
                               .n_other_rows = n_other_rows};
    state.phase = Phase::idle;
    state.draft.reset(root);
    state.draft.extend(state.suggestion);
    state.suggestion.clear();
    state.author = chain_->draft(request, state.draft);
    state.phase = Phase::drafted;
    return state.draft;
}

void Stepper::verify(SeqId seq, size_t n_guesses) {
    Sequence &state = sequences_[seq];
    state.draft.truncate(n_guesses);
    state.tokens.push_back(state.draft[0].token);
    state.stats.drafted += n_guesses;
    state.phase = n_guesses > 0 ? Phase::verified : Phase::idle;
}

void Stepper::accept(SeqId seq, int32_t node) {
    Sequence &state = sequence(seq);
    require(state.phase == Phase::verified, SPECULATIVE_ERROR_CALL_ORDER, "sequence ", seq,
            " has no verified draft to accept; call speculative_draft, decode, then "
            "speculative_process_batch, and accept once if the draft was not empty");
    require(node >= 0 && node <= state.draft.last(), SPECULATIVE_ERROR_ARGUMENT,
            "cannot accept more than the ", state.draft.n_guesses(), " tokens that were verified");
    state.draft.append_path(node, state.tokens);
    state.phase = Phase::idle;
    chain_->for_each([&](Drafter &drafter) {
        drafter.accept(seq, state.tokens, state.draft[node].depth, &drafter == state.author);
    });
}

} // namespace speculative

// Requests, the driver and saved state.

#include "../check.h"
#include "host.h"

#include <algorithm>

namespace {

bool eval(Host &host, const Tokens &tokens, uint32_t flags = 0) {
    Sequence &state = host.current();
    host.has_driven = true;
    const bool fits = flags == 0 || tokens.size() <= host.n_outputs();
    if (!CALL(host, host.is_ready() && fits, speculative_eval, host.handle(), host.seq_id(),
              host.tokens(tokens), tokens.size(), host.spoil() ? 1U << 31U : flags)) {
        return false;
    }
    if (!tokens.empty()) {
        state.text.insert(state.text.end(), tokens.begin(), tokens.end());
        state.begun = host.logits_vouched = true;
        state.drafted.clear();
        host.logits_of = state.trusted ? host.seq : -1;
    }
    return true;
}

// A sampler's callback, which finds the handle in use.
void reenter(llama_sampler *self, llama_token_data_array * /*candidates*/) {
    const Host &host = *static_cast<Host *>(self->ctx);
    CHECK(speculative_settle(host.made) == SPECULATIVE_ERROR_BUSY);
}

// Returns the token, or -1.
int32_t sample(Host &host) {
    static llama_sampler_i reentering{};
    reentering.apply = reenter;
    const bool greedy = host.dice.one_in(2);
    const llama_sampler_ptr chain(llama_sampler_chain_init(llama_sampler_chain_default_params()));
    llama_sampler_chain_add(chain.get(), llama_sampler_init(&reentering, &host));
    if (!host.spoil()) {
        llama_sampler_chain_add(chain.get(), greedy ? llama_sampler_init_greedy()
                                                    : llama_sampler_init_dist(host.dice.below(99)));
    }
    int32_t token = -1;
    if (!CALL(host, host.logits_of == host.seq, speculative_sample, host.handle(), host.seq_id(),
              host.pointer(chain.get()), host.pointer(&token))) {
        CHECK(token == -1);
        return token;
    }
    CHECK(token >= 0 && token < kVocabulary);
    if (const char *source = nullptr;
        host.dice.one_in(6) && CALL(host, true, speculative_token_source, host.handle(),
                                    host.seq_id(), host.pointer(&source))) {
        ++host.tally[std::string("source '") + source + "'"];
    }
    if (greedy && host.current().trusted && host.logits_vouched) {
        const auto &plain =
            host.models.plain_logits(host.target_name, host.seq, host.current().text);
        CHECK(plain[token] > *std::max_element(plain.begin(), plain.end()) - 1e-2F);
        ++host.tally["tokens equal to plain's"];
    }
    return token;
}

} // namespace

void settle(Host &host) {
    while (!CALL(host, true, speculative_settle, host.handle())) {
    }
    host.has_driven = false;
}

void begin_with(Host &host, size_t n_kept) {
    Sequence &state = host.current();
    const Tokens kept(state.text.begin(), state.text.begin() + n_kept);
    if (!CALL(host, state.trusted || n_kept == 0, speculative_begin, host.handle(), host.seq_id(),
              host.tokens(kept), kept.size())) {
        return;
    }
    const bool whole = n_kept > 0 && n_kept == state.text.size();
    const bool keeps_logits = whole && host.logits_of == host.seq;
    host.logits_vouched = keeps_logits || !whole;
    host.logits_of = keeps_logits ? host.seq : -1;
    state = {kept, true, state.trusted || n_kept == 0, {}, {}};
}

ACTION(begin, 6) {
    const size_t n_tokens = host.current().trusted ? host.current().text.size() : 0;
    const size_t cut = std::min<size_t>(n_tokens, host.dice.below(10));
    begin_with(host, host.dice.pick<size_t>({0, n_tokens - cut, host.dice.below(n_tokens + 1)}));
}

ACTION(begin_with_tokens_that_the_target_lacks, 1) {
    Tokens tokens = host.dice.text(1 + host.dice.below(host.current().text.size() + 20));
    if (host.dice.one_in(2)) {
        tokens[host.dice.below(tokens.size())] = -1;
    }
    if (CALL(host, false, speculative_begin, host.handle(), host.seq_id(), host.tokens(tokens),
             tokens.size())) {
        host.current() = {tokens, true, false, {}, {}};
        host.lose_track(host.seq);
    }
}

ACTION(evaluate_text, 12) {
    const size_t n_tokens = host.dice.below(host.dice.pick({2, 12, 12, 70}));
    eval(host, host.dice.text(n_tokens), host.dice.one_in(5) ? SPECULATIVE_EVAL_ALL_LOGITS : 0);
}

ACTION(generate, 20) {
    if (host.logits_of != host.seq && !host.dice.one_in(4)) {
        eval(host, host.dice.text(1 + host.dice.below(8)));
    }
    for (size_t n_left = 1 + host.dice.below(host.dice.pick({6, 6, 30})); n_left > 0; --n_left) {
        const int32_t token = sample(host);
        if (token < 0 || host.dice.one_in(40) || !eval(host, {token})) {
            return;
        }
    }
}

ACTION(read_logits, 12) {
    int32_t row = 0;
    if (CALL(host, host.logits_of == host.seq, speculative_logits_row, host.handle(), host.seq_id(),
             host.pointer(&row)) &&
        host.logits_vouched) {
        host.check_logits(host.seq, host.current().text, row);
    }
}

ACTION(suggest, 5) {
    const Tokens &text = host.current().text;
    Tokens guesses = host.dice.text(1 + host.dice.below(20), text.empty() ? 0 : text.back());
    guesses.erase(guesses.begin());
    CALL(host, true, speculative_suggest, host.handle(), host.seq_id(), host.tokens(guesses),
         guesses.size());
}

ACTION(set_request, 3) {
    CALL(host, true, speculative_set_request, host.handle(), host.seq_id(), host.request());
}

ACTION(settle_and_look, 3) {
    settle(host);
    const Sequence &state = host.current();
    CHECK(!state.trusted || host.n_held(host.seq) == state.text.size() + state.verified.size());
    if (host.logits_of == host.seq) {
        host.check_logits(host.seq, state.text, -1);
    }
}

ACTION(save_and_load_state, 4) {
    const uint8_t *bytes = nullptr;
    uint64_t n_bytes = 0;
    const bool fresh =
        !host.dice.one_in(4) &&
        CALL(host, host.is_ready() && host.current().begun, speculative_save_state, host.handle(),
             host.seq_id(), host.pointer(&bytes), host.pointer(&n_bytes));
    if (fresh) {
        host.saved_state.assign(bytes, bytes + n_bytes);
    }
    std::vector<uint8_t> state = host.saved_state;
    const bool damaged = !state.empty() && host.dice.one_in(3);
    if (damaged && host.dice.one_in(2)) {
        state = {state.begin(), state.begin() + host.dice.below(state.size())};
    } else if (damaged) {
        state[host.dice.below(state.size())] ^= 1U << host.dice.below(8);
    }
    CALL(host, fresh && !damaged, speculative_load_state, host.handle(), host.seq_id(),
         state.data(), state.size());
}

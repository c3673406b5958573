// What is learned from text: history, and the predictor.

#include "random_config.h"

#include <utility>

namespace {

void make_predictor(Host &host) {
    speculative_predictor_free(std::exchange(host.predictor, nullptr));
    RandomConfig config(host, "");
    speculative_predictor_host fields{};
    fields.max_branches = host.dice.pick({0U, 1U, 4U, 32U, UINT32_MAX});
    fields.corpora = host.dice.one_in(4) ? nullptr : host.corpora;
    fields.vocab = host.pointer(llama_model_get_vocab(host.models.load(host.target_name)));
    fields.profile = host.spoil() ? "2=5" : host.dice.pick<const char *>({nullptr, "1=100 32=101"});
    CALL(host, false, speculative_predictor_init, config.argument(), host.sized(fields),
         host.pointer(&host.predictor));
}

void step_predictor(Host &host, const Tokens &tokens) {
    Tokens guesses(host.dice.pick({0, 1, 8, 40, 40, 2000}));
    Tokens parents(guesses.size());
    uint32_t n_guesses = 0;
    if (CALL(host, !tokens.empty(), speculative_predictor_step, host.pointer(host.predictor),
             host.tokens(tokens), tokens.size(), guesses.data(), parents.data(), guesses.size(),
             host.pointer(&n_guesses))) {
        CHECK(n_guesses <= guesses.size());
        for (int32_t i = 0; i < static_cast<int32_t>(n_guesses); ++i) {
            CHECK(guesses[i] >= 0 && guesses[i] < kVocabulary && parents[i] >= -1 &&
                  parents[i] < i);
        }
    }
}

} // namespace

ACTION(forget, 1) {
    CALL(host, host.is_between_steps(), speculative_forget, host.handle(),
         host.dice.one_in(3) ? nullptr : host.scope());
    host.drop_drafts();
}

ACTION(flush, 1) {
    CALL(host, true, speculative_flush, host.handle());
}

ACTION(get_history, 1) {
    const int32_t *tokens = nullptr;
    uint64_t n_tokens = 0;
    if (CALL(host, host.is_between_steps(), speculative_get_history, host.handle(),
             host.pointer(host.scope()), host.pointer(&tokens), host.pointer(&n_tokens))) {
        CHECK(n_tokens == 0 || tokens[n_tokens - 1] == -1);
        CHECK(std::all_of(tokens, tokens + n_tokens,
                          [](int32_t token) { return token >= -1 && token < kVocabulary; }));
    }
    host.drop_drafts();
}

ACTION(predict, 4) {
    if (host.predictor == nullptr || host.dice.one_in(10)) {
        make_predictor(host);
        return;
    }
    Tokens tokens = host.dice.text(host.dice.below(100));
    if (host.dice.one_in(2)) {
        CALL(host, true, speculative_predictor_begin, host.pointer(host.predictor), host.request(),
             host.tokens(tokens), tokens.size());
    }
    for (size_t n_left = host.dice.below(12); n_left > 0; --n_left) {
        tokens = host.dice.text(host.dice.below(8), tokens.empty() ? 0 : tokens.back());
        step_predictor(host, tokens);
    }
    speculative_stats stats{};
    if (CALL(host, true, speculative_predictor_get_stats, host.pointer(host.predictor),
             host.sized(stats))) {
        CHECK(stats.accepted <= stats.drafted && stats.steps <= stats.generated);
    }
}

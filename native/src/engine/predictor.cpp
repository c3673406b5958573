#include "engine/predictor.h"

#include "base/error.h"
#include "base/stopwatch.h"

namespace speculative {
namespace {

// A guess is worth making if it has about one chance in ten.
constexpr const char *kDefaultProfile = "1=100 2=110 4=130 8=170 16=250";

Config model_free(Config config) {
    config.resolve(nullptr);
    if (const Kind *kind = config.model_kind()) {
        fail(SPECULATIVE_ERROR_INCOMPATIBLE, kind->name,
             " runs a model, and a predictor has none; choose another kind");
    }
    return config;
}

} // namespace

Predictor::Predictor(const speculative_predictor_host &host, std::shared_ptr<const Corpora> corpora,
                     Config config)
    : profile_(CostProfile::parse(host.profile != nullptr ? host.profile : kDefaultProfile)),
      stepper_({.vocab = host.vocab,
                .corpora = std::move(corpora),
                .n_sequences = 1,
                .max_guesses = SIZE_MAX,
                .max_leaves = std::max(host.max_branches, 1U),
                .profile = &profile_},
               model_free(std::move(config))) {
    stepper_.begin(0, {});
}

void Predictor::begin(TokenSpan prompt, Request request) {
    stepper_.check_tokens(prompt);
    if (stepper_.sequence(0).phase == Phase::drafted) {
        stepper_.verify(0, 0);
    }
    request.max_tokens = 0;
    request.sampling = {};
    stepper_.set_request(0, std::move(request));
    stepper_.begin(0, prompt);
}

const Draft &Predictor::step(TokenSpan tokens, size_t capacity) {
    stepper_.check_tokens(tokens);
    require(!tokens.empty(), SPECULATIVE_ERROR_ARGUMENT, "a step needs a token; give one or more");
    Sequence &state = stepper_.sequence(0);
    const Stopwatch stopwatch(state.stats.draft_ns);

    // As under a model, a step ends with one token that is not a guess.
    TokenSpan passed = tokens.first(tokens.size() - 1);
    if (state.phase == Phase::drafted) {
        stepper_.verify(0, state.draft.n_guesses());
    }
    if (state.phase == Phase::verified) {
        int32_t node = 0;
        for (; !passed.empty() && state.draft.child(node, passed[0]) != Draft::kNoNode;
             passed = passed.subspan(1)) {
            node = state.draft.child(node, passed[0]);
            ++state.stats.accepted;
        }
        stepper_.accept(0, node);
    }
    state.tokens.insert(state.tokens.end(), passed.begin(), passed.end());
    ++state.stats.steps;
    state.stats.generated += tokens.size();
    return stepper_.draft(0, tokens.back(), capacity, true);
}

} // namespace speculative

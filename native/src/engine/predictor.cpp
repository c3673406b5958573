#include "engine/predictor.h"

#include "base/error.h"
#include "base/stopwatch.h"

namespace speculative {
namespace {

// A guess is worth making if it has about one chance in ten.
constexpr const char *kDefaultProfile = "1=100 2=110 4=130 8=170 16=250";

Config model_free(Config config) {
    config.resolve("");
    require(config.model_kind().empty(), SPECULATIVE_ERROR_INCOMPATIBLE, config.model_kind(),
            " runs a model, and a predictor has none; choose another kind");
    return config;
}

} // namespace

Predictor::Predictor(const speculative_predictor_host &host, std::shared_ptr<const Corpora> corpora,
                     Config config)
    : n_vocab_(llama_vocab_n_tokens(host.vocab)),
      profile_(CostProfile::parse(host.profile != nullptr ? host.profile : kDefaultProfile)),
      chain_(model_free(std::move(config)),
             {host.vocab, knowledge_, std::move(corpora), 1, SIZE_MAX,
              std::max(host.max_branches, 1U), nullptr, &profile_}) {}

void Predictor::begin(TokenSpan prompt, const Request &request) {
    check_tokens(prompt, n_vocab_);
    if (draft_[0].token != kNoToken) {
        history_.push_back(draft_[0].token);
    }
    for (const auto &drafter : chain_.drafters()) {
        drafter->close_request(0, history_);
        drafter->open_request(0, request);
        drafter->restart(0, history_, common_prefix(history_, prompt));
    }
    history_.assign(prompt.begin(), prompt.end());
    draft_.reset(kNoToken);
}

const Draft &Predictor::step(TokenSpan tokens, size_t capacity) {
    check_tokens(tokens, n_vocab_);
    require(!tokens.empty(), SPECULATIVE_ERROR_ARGUMENT, "a step needs a token; give one or more");
    const Stopwatch stopwatch(stats_.draft_ns);

    // As under a model, a step ends with one token that is not a guess.
    const TokenSpan passed = tokens.slice(0, tokens.size() - 1);
    size_t n_accepted = 0;
    for (int32_t node = 0; n_accepted < passed.size(); ++n_accepted) {
        node = draft_.child(node, passed[n_accepted]);
        if (node == Draft::kNoNode) {
            break;
        }
    }
    if (draft_[0].token != kNoToken) {
        history_.push_back(draft_[0].token);
    }
    history_.insert(history_.end(), passed.begin(), passed.end());
    if (draft_.n_guesses() > 0) {
        for (const auto &drafter : chain_.drafters()) {
            drafter->accept(0, history_, n_accepted, drafter.get() == author_);
        }
    }
    ++stats_.steps;
    stats_.generated += tokens.size();
    stats_.drafted += draft_.n_guesses();
    stats_.accepted += n_accepted;

    const size_t limit = std::min(capacity, chain_.limit());
    draft_.reset(tokens[passed.size()]);
    author_ = chain_.draft({0, history_, limit, {}, {chain_.max_leaves(), limit}}, draft_);
    return draft_;
}

} // namespace speculative

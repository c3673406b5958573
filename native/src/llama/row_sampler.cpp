#include "llama/row_sampler.h"

#include "base/error.h"

#include <algorithm>
#include <cmath>

namespace speculative {
namespace {

float chance_of(Token token, std::span<const Candidate> odds) {
    for (const Candidate &candidate : odds) {
        if (candidate.token == token) {
            return candidate.chance;
        }
    }
    return 0;
}

// Keeps the guess with chance p/q, or else draws from what p has more of than q.
Token draw(const llama_token_data_array &target, Token guess, std::span<const Candidate> odds,
           std::mt19937 &random) {
    const std::span<const llama_token_data> entries(target.data, target.size);
    const auto excess = [&](const llama_token_data &entry) {
        return std::max(0.0F, entry.p - chance_of(entry.id, odds));
    };
    double total = 0;
    double total_excess = 0;
    double guess_chance = 0;
    for (const llama_token_data &entry : entries) {
        total += entry.p;
        total_excess += excess(entry);
        guess_chance = entry.id == guess ? entry.p : guess_chance;
    }
    Token token = entries[target.selected].id;
    if (!(std::abs(total - 1) < 1e-2)) {
        return token; // a sampler such as greedy leaves no distribution
    }
    std::uniform_real_distribution<double> uniform;
    if (uniform(random) * chance_of(guess, odds) < guess_chance) {
        return guess;
    }
    double rest = uniform(random) * total_excess;
    for (size_t i = 0; i < entries.size() && rest >= 0; ++i) {
        if (const float share = excess(entries[i]); share > 0) {
            token = entries[i].id;
            rest -= share;
        }
    }
    return token;
}

} // namespace

Token RowSampler::sample_by_rejection(llama_sampler *sampler, int32_t row, Token guess,
                                      std::span<const Candidate> odds, std::mt19937 &random) {
    const Token token = draw(apply(sampler, row), guess, odds, random);
    llama_sampler_accept(sampler, token);
    return token;
}

Token RowSampler::sample(llama_sampler *sampler, int32_t row) {
    const llama_token_data_array picked = apply(sampler, row);
    const Token token = picked.data[picked.selected].id;
    llama_sampler_accept(sampler, token);
    return token;
}

llama_token_data_array RowSampler::apply(llama_sampler *sampler, int32_t row) {
    // A sampler on the backend has already seen the rows that will be rejected.
    require(llama_get_sampled_token_ith(context_.raw(), row) == LLAMA_TOKEN_NULL &&
                llama_get_sampled_logits_ith(context_.raw(), row) == nullptr,
            SPECULATIVE_ERROR_INCOMPATIBLE,
            "the target samples on its backend; remove that sampler to use the driver");
    const float *logits = context_.logits(row);
    require(logits != nullptr, SPECULATIVE_ERROR_CALL_ORDER,
            "the target has no logits to sample from; call speculative_eval first");
    candidates_.resize(context_.n_vocab());
    for (size_t token = 0; token < candidates_.size(); ++token) {
        candidates_[token] = {static_cast<Token>(token), logits[token], 0};
    }
    llama_token_data_array array{candidates_.data(), candidates_.size(), -1, false};
    llama_sampler_apply(sampler, &array);
    require(static_cast<size_t>(array.selected) < array.size, SPECULATIVE_ERROR_ARGUMENT,
            "the sampler picked no token; end its chain with greedy, dist or mirostat");
    // A grammar would abort on accepting a token that it has forbidden.
    require(array.data[array.selected].logit > -INFINITY, SPECULATIVE_ERROR_ARGUMENT,
            "no token is possible here; correct the grammar or the biases");
    return array;
}

} // namespace speculative

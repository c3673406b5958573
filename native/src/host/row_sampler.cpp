#include "host/row_sampler.h"

#include "error.h"

namespace speculative {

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
    return array;
}

} // namespace speculative

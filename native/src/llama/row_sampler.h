#pragma once

#include "llama/context.h"

#include <random>

namespace speculative {

// Runs a host's sampler on one row of logits as llama_sampler_sample does, but fails where that
// would abort.
class RowSampler {
  public:
    explicit RowSampler(const Context &context) : context_(context) {}

    Token sample(llama_sampler *sampler, int32_t row);

    // Draws from the same distribution as sample(), but gives `guess`, which was drawn from `odds`,
    // as often as that allows.
    Token sample_by_rejection(llama_sampler *sampler, int32_t row, Token guess,
                              std::span<const Candidate> odds, std::mt19937 &random);

  private:
    llama_token_data_array apply(llama_sampler *sampler, int32_t row);

    const Context &context_;
    std::vector<llama_token_data> candidates_;
};

} // namespace speculative

#pragma once

#include "host/context.h"

namespace speculative {

// Runs a host's sampler on one row of logits as llama_sampler_sample does, but fails where that
// would abort.
class RowSampler {
  public:
    explicit RowSampler(const Context &context) : context_(context) {}

    Token sample(llama_sampler *sampler, int32_t row);

  private:
    llama_token_data_array apply(llama_sampler *sampler, int32_t row);

    const Context &context_;
    std::vector<llama_token_data> candidates_;
};

} // namespace speculative

#pragma once

#include "drafters/config.h"
#include "llama/context.h"
#include "llama/model_facts.h"

namespace speculative {

// Resolves `auto` for these models, and refuses kinds that cannot work with them. `draft` is
// the model that the draft context is made from, which for MTP may be the target; or null.
void pair_models(Config &config, const ModelFacts &target, const ModelFacts *draft);

// The same for contexts.
void pair_contexts(Config &config, const Context &target, const Context *draft);

} // namespace speculative

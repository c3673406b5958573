#pragma once

#include "host/context.h"
#include "plan/cost_profile.h"

namespace speculative {

// Times batches of the target, and a step of the draft context if there is one, for about as long
// as 40 plain tokens take.
CostProfile measure_costs(Context &target, Context *draft);

// How much each position of context adds to the cost of a row, as a share of that cost.
double attention_share(const Context &target);

} // namespace speculative

#pragma once

#include "kernel/coverage.h"
#include "llama/context.h"
#include "plan/cost_profile.h"

namespace speculative {

struct Measurement {
    CostProfile profile;
    // False if the machine was too busy for the profile to be worth keeping.
    bool steady = true;
};

// Times batches of the target, and a step of the draft context if there is one, for a second or
// as long as 40 plain tokens take.
Measurement measure_costs(Context &target, Context *draft);

AttentionShares attention_shares(const Context &target, const KernelCoverage &coverage);

} // namespace speculative

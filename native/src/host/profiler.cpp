#include "host/profiler.h"

#include "host/scratch.h"

#include <algorithm>

namespace speculative {
namespace {

// Two more go to the rollback test.
constexpr double kBudgetInSteps = 38;
constexpr int kMaxRounds = 5;
// The most telling sizes come first, in case the budget ends early.
constexpr size_t kSizes[] = {1, 1, 4, 2, 8, 16, 3, 12, 6, 1, 32, 24, 5};

// Multiply-adds of attention, in half precision, are about this much slower than the weights'.
constexpr double kAttentionSlowdown = 6;

} // namespace

CostProfile measure_costs(Context &target, Context *draft) {
    CostProfile profile;
    double spent = 0;
    if (draft != nullptr) {
        Scratch scratch(*draft);
        const auto first = static_cast<double>(scratch.decode(1, true));
        const auto second = static_cast<double>(scratch.decode(1, true));
        profile.set_draft_step(std::min(first, second));
        spent += first + second;
    }
    Scratch scratch(target);
    const size_t largest = std::min(target.n_verifiable(), target.n_positions());
    for (int round = 0; round < kMaxRounds; ++round) {
        for (const size_t n_rows : kSizes) {
            const bool affordable =
                profile.empty() || spent + profile.cost(n_rows) <= kBudgetInSteps * profile.cost(1);
            if (n_rows <= largest && affordable) {
                scratch.clear();
                const auto elapsed = static_cast<double>(scratch.decode(n_rows, true));
                profile.record(n_rows, elapsed);
                spent += elapsed;
            }
        }
    }
    return profile;
}

double attention_share(const Context &target) {
    const llama_model *model = target.model();
    if (llama_model_is_recurrent(model)) {
        return 0;
    }
    const double per_position = 2.0 * llama_model_n_layer(model) * llama_model_n_embd(model);
    return kAttentionSlowdown * per_position / static_cast<double>(llama_model_n_params(model));
}

} // namespace speculative

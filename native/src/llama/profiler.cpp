#include "llama/profiler.h"

#include "kernel/kernel.h"
#include "llama/model_facts.h"
#include "llama/trial_decode.h"

#include <algorithm>

#include <string_view>
#include <vector>

namespace speculative {
namespace {

// A few more go to the rollback test and to warming up.
constexpr double kBudgetInSteps = 38;
// A fast model gets more rounds, since each timing is as noisy and takes little.
constexpr double kLeastBudgetInNanoseconds = 1e9;
constexpr int kMaxRounds = 5;
// The most telling sizes come first, in case the budget ends early. Whether to guess at all hangs
// on the smallest, so those are timed twice.
constexpr size_t kSizes[] = {1, 1, 1, 4, 2, 8, 3, 16, 1, 2, 6, 4, 3, 12, 1, 32, 24, 5};

// Multiply-adds of attention, in half precision, are about this much slower than the weights'.
constexpr double kAttentionSlowdown = 6;

// Threads that wait for a core make times erratic, and use up the budget early. A single token
// that follows another size may be slower anyway, for building a graph.
bool agree(std::vector<double> singles) {
    constexpr double kTolerance = 1.25;
    std::sort(singles.begin(), singles.end());
    return singles.size() >= 3 && singles[singles.size() / 3] <= kTolerance * singles.front();
}

// A mixture's batch costs what its tokens' experts do, and so depends on how many they share.
Tokens text_for_routing(const Context &context) {
    constexpr std::string_view kText =
        "The ferry leaves the harbour at seven, unless the wind has turned in the night. Most of "
        "the passengers are on their way to work, and they spend the crossing asleep or reading. "
        "To find the time of arrival, add the length of the trip to the time of departure: if it "
        "takes 45 minutes, the boat is in at 7:45. In Python, def arrival(start, minutes): return "
        "start + timedelta(minutes=minutes) does the same for any day of the year.";
    if (!ModelFacts::of_model(context.model()).has_experts ||
        llama_vocab_type(context.vocab()) == LLAMA_VOCAB_TYPE_NONE) {
        return {};
    }
    return tokenize(context.vocab(), kText);
}

} // namespace

Measurement measure_costs(Context &target, Context *draft) {
    CostProfile profile;
    double spent = 0;
    if (draft != nullptr) {
        TrialDecode trial(*draft);
        const auto first = static_cast<double>(trial.decode(1, true));
        const auto second = static_cast<double>(trial.decode(1, true));
        profile.set_draft_step(std::min(first, second));
        spent += first + second;
    }
    TrialDecode trial(target, text_for_routing(target));
    trial.decode(1, true); // the first use of the weights may pack them
    std::vector<double> singles;

    const size_t largest = std::min(target.n_verifiable(), target.n_positions());
    for (int round = 0; round < kMaxRounds; ++round) {
        for (const size_t n_rows : kSizes) {
            const bool affordable =
                profile.empty() ||
                spent + profile.cost(n_rows) <=
                    std::max(kBudgetInSteps * profile.cost(1), kLeastBudgetInNanoseconds);
            if (n_rows <= largest && affordable) {
                trial.clear();
                // Metal and Vulkan compile their kernels for a size at its first use.
                if (round == 0 && llama_supports_gpu_offload()) {
                    trial.decode(n_rows, true);
                    trial.clear();
                }
                const auto elapsed = static_cast<double>(trial.decode(n_rows, true));
                profile.record(n_rows, elapsed);
                spent += elapsed;
                if (n_rows == 1) {
                    singles.push_back(elapsed);
                }
            }
        }
    }

    return {profile, agree(singles)};
}

AttentionShares attention_shares(const Context &target, const KernelCoverage &coverage) {
    const llama_model *model = target.model();
    if (kernel_covers_weights(model) && coverage.kernel_ran() && !coverage.has_gaps()) {
        return {kAttentionSlowdown * coverage.n_attention_products / coverage.n_weights,
                coverage.cache_bytes / coverage.weight_bytes};
    }
    // llama.cpp tells only this much of a model's shape, and reads the cache again for each row.
    if (llama_model_is_recurrent(model)) {
        return {};
    }
    const double per_position = 2.0 * llama_model_n_layer(model) * llama_model_n_embd(model);
    return {kAttentionSlowdown * per_position / static_cast<double>(llama_model_n_params(model))};
}

} // namespace speculative

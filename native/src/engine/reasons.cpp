#include "engine/reasons.h"

#include "base/error.h"
#include "llama/model_facts.h"
#include "llama/private/internals.h"

#include <array>
#include <cmath>
#include <thread>
#include <utility>

namespace speculative {
namespace {

std::string of_kernel(const Engine &engine, const std::string &gap) {
    return gap.empty() && engine.contexts().coverage().left_attention
               ? "llama.cpp computes the attention, as with ALiBi or an unusual cache; the kernel "
                 "reads caches in F16, Q8_0 and Q4_0"
               : gap;
}

std::string of_trees(const Engine &engine) {
    const Contexts &contexts = engine.contexts();
    const DrafterChain &chain = engine.stepper().chain();
    const llama_model *model = contexts.target().model();
    if (chain.max_leaves() > 1 || chain.max_draft() == 0) {
        return "";
    }
    if (branch_sequences_for(model, 1) == 0 || !is_plain_cache(contexts.target().memory())) {
        return "this model's recurrent layers or special cache cannot hold branches";
    }
    if (chain.config().n_leaves(true) == 1) {
        return "these kinds and options draft one chain";
    }
    if (!rows_are_cheap(model) || contexts.coverage().has_gaps()) {
        return "they pay only where the kernel or a GPU computes the whole model";
    }
    return "the context was made without room for branches";
}

std::string of_drafts(const Engine &engine) {
    constexpr uint64_t kWorthADraftModel = 5'000'000'000;
    const DrafterChain &chain = engine.stepper().chain();
    const llama_model *model = engine.contexts().target().model();
    if (chain.max_draft() == 0) {
        return "the kind, the options or the batch size allow none";
    }
    if (!chain.config().has(&Kind::is_planned)) {
        return "these kinds draft whether it pays or not; auto drafts only what pays";
    }
    if (engine.contexts().target_rollback().type() == SPECULATIVE_ROLLBACK_WHOLE) {
        return "each wrong guess costs a second decode, as the context has no snapshots; load "
               "the model with auto";
    }
    if (chain.model() != nullptr) {
        return "";
    }
    if (ModelFacts::of_model(model).has_mtp) {
        return "the model's MTP layers are not in use";
    }
    return llama_model_n_params(model) >= kWorthADraftModel
               ? "no model or head drafts; one with this vocabulary, at a twentieth of the size or "
                 "less, may help with free prose"
               : "";
}

std::string of_rows(const Engine &engine) {
    constexpr size_t kRows = 4;
    constexpr double kDear = 1.75;
    const CostProfile &costs = engine.contexts().known_profile();
    const double ratio = costs.empty() ? 0 : costs.cost(kRows) / costs.cost(1);
    if (ratio < kDear) {
        return "";
    }
    const bool has_experts = ModelFacts::of_model(engine.contexts().target().model()).has_experts;
    return concat(kRows, " take ", std::round(ratio * 10) / 10, " times as long as one",
                  has_experts ? ", as each has experts of its own" : "",
                  ", so only likely guesses pay");
}

std::string of_threads(const Engine &engine) {
    const int32_t n_threads = llama_n_threads_batch(engine.contexts().target().raw());
    const unsigned n_processors = std::thread::hardware_concurrency();
    return n_processors > 0 && std::cmp_greater(n_threads, n_processors)
               ? concat(n_threads, " wait for each other on ", n_processors,
                        " processors; give at most ", n_processors)
               : "";
}

} // namespace

std::string reasons_for(const Engine &engine, const std::string &kernel_gap) {
    const std::array<std::pair<const char *, std::string>, 5> found{
        {{"kernel", of_kernel(engine, kernel_gap)},
         {"trees", of_trees(engine)},
         {"drafts", of_drafts(engine)},
         {"rows", of_rows(engine)},
         {"threads", of_threads(engine)}}};
    std::string lines;
    for (const auto &[subject, reason] : found) {
        lines += reason.empty() ? "" : concat(subject, ": ", reason, '\n');
    }
    return lines;
}

} // namespace speculative

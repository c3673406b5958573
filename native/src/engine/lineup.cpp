#include "engine/lineup.h"

#include "host/profiler.h"
#include "plan/planned_drafter.h"
#include "upstream/head_drafter.h"
#include "upstream/lookup_drafter.h"
#include "upstream/model_drafter.h"

#include <algorithm>
#include <utility>

namespace speculative {
namespace {

// Longest drafts where draft_n_max is not given.
constexpr int32_t kUpstreamModelDraft = 3;
constexpr int32_t kPlannedModelDraft = 15;
constexpr int32_t kPlannedDraft = 31;
constexpr int32_t kAnyDraft = 1024;
// Each snapshot is a whole recurrent state, so they are too large to keep one for every guess.
constexpr int32_t kLookupSnapshots = 7;

size_t draft_n_max(const Config &config, int32_t fallback) {
    return config.integer_or("draft_n_max", fallback);
}

// Null if there is no model kind, or no room for a draft.
std::unique_ptr<CostlyDrafter> make_costly(const Config &config, Contexts &contexts, size_t limit) {
    const std::string kind = config.model_kind();
    if (kind.empty()) {
        return nullptr;
    }
    Context &draft = *contexts.draft();
    // These two take a decode for each token of their longest draft, however few are wanted.
    const bool stepwise = kind == "draft-mtp" || kind == "draft-eagle3";
    const size_t wanted = draft_n_max(
        config, config.uses("auto") && !stepwise ? kPlannedModelDraft : kUpstreamModelDraft);
    const size_t n_max = std::min({wanted, limit, draft.n_verifiable() - 1});
    if (n_max == 0) {
        return nullptr;
    }
    for (size_t seq = 0; seq < draft.n_sequences(); ++seq) {
        draft.clear(static_cast<SeqId>(seq));
    }
    Rollback &rollback = *contexts.draft_rollback();
    if (kind == "draft-simple") {
        return std::make_unique<ModelDrafter>(config, n_max, contexts.target(), draft, rollback);
    }
    return std::make_unique<HeadDrafter>(config, n_max, contexts.target(), draft, rollback);
}

// The end of a generation needs no logits, so guessing it gains nothing.
std::vector<bool> draftable_tokens(const Context &target) {
    std::vector<bool> draftable(target.n_vocab());
    for (size_t token = 0; token < draftable.size(); ++token) {
        draftable[token] = !llama_vocab_is_eog(target.vocab(), static_cast<Token>(token));
    }
    return draftable;
}

std::unique_ptr<Drafter> make_planned(const Config &config, Contexts &contexts, size_t limit,
                                      std::unique_ptr<CostlyDrafter> costly) {
    const Context &target = contexts.target();
    const Planner::Setting planner{std::min(limit, draft_n_max(config, kPlannedDraft)),
                                   attention_share(target),
                                   contexts.target_rollback().type() == SPECULATIVE_ROLLBACK_WHOLE};
    return std::make_unique<PlannedDrafter>(
        contexts.profile(),
        PlannedDrafter::Setting{target.n_sequences(), draftable_tokens(target), planner},
        std::move(costly));
}

} // namespace

Lineup::Lineup(const Config &config, Contexts &contexts)
    : kinds(config.kind_names()),
      limit(std::min({draft_n_max(config, kAnyDraft), contexts.target().n_verifiable() - 1,
                      contexts.target_rollback().bound()})) {
    for (const std::string &kind : config.kinds(Family::lookup)) {
        drafters.push_back(
            std::make_unique<LookupDrafter>(config, kind, contexts.target().n_sequences()));
    }
    auto model = make_costly(config, contexts, limit);
    costly = model.get();
    if (config.is_planned()) {
        drafters.push_back(make_planned(config, contexts, limit,
                                        config.uses("auto") ? std::exchange(model, {}) : nullptr));
    }
    if (model) {
        drafters.push_back(std::move(model));
    }
}

size_t Lineup::max_draft() const {
    size_t longest = 0;
    for (const auto &drafter : drafters) {
        longest = std::max(longest, drafter->max_draft());
    }
    return std::min(longest, limit);
}

uint32_t snapshots_wanted(const Config &config) {
    if (config.uses("none")) {
        return 0;
    }
    const bool model_alone = config.kind_names() == config.model_kind();
    return draft_n_max(config, model_alone ? kUpstreamModelDraft : kLookupSnapshots);
}

} // namespace speculative

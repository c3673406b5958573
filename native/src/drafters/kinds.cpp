#include "drafters/kinds.h"

#include "drafters/llama_cpp/head_drafter.h"
#include "drafters/llama_cpp/lookup_drafter.h"
#include "drafters/llama_cpp/small_model_drafter.h"
#include "drafters/ngram_cache/cache_drafter.h"
#include "drafters/planned/planned_drafter.h"
#include "llama/private/differences.h"

namespace speculative {
namespace {

constexpr Kind model_kind(const char *name, DraftModel model, bool is_stepwise = false) {
    return {.name = name,
            .make = model == DraftModel::small ? make_drafter<SmallModelDrafter>
                                               : make_drafter<HeadDrafter>,
            .n_guesses = 3,
            .n_snapshots = 3,
            .model = model,
            .is_stepwise = is_stepwise};
}

constexpr Kind kKinds[] = {
    {.name = "auto", .is_automatic = true},
    {.name = "none", .n_snapshots = 0},
    {.name = "ngram-simple", .make = make_drafter<LookupDrafter>},
    {.name = "ngram-map-k", .make = make_drafter<LookupDrafter>},
    {.name = "ngram-map-k4v", .make = make_drafter<LookupDrafter>},
    {.name = "ngram-mod", .make = make_drafter<LookupDrafter>},
    {.name = "ngram-cache",
     .make = make_drafter<CacheDrafter>,
     .learns_counts = true,
     .n_guesses = 8},
    {.name = "suffix", .make = make_drafter<PlannedDrafter>, .is_planned = true, .n_guesses = 31},
    model_kind("draft-simple", DraftModel::small),
    model_kind("draft-eagle3", DraftModel::eagle3, /*is_stepwise=*/true),
    model_kind("draft-mtp", DraftModel::mtp, /*is_stepwise=*/true),
    // llama.cpp tells these four apart once the model is loaded.
    model_kind("draft-dflash", DraftModel::dflash),
    model_kind("draft-dflash2", DraftModel::dflash),
    model_kind("draft-dspark", DraftModel::dflash),
    model_kind("draft-lilicorr", DraftModel::dflash),
};

} // namespace

std::span<const Kind> all_kinds() {
    static const std::vector<Kind> offered = [] {
        std::vector<Kind> kinds(std::begin(kKinds), std::end(kKinds));
        std::erase_if(kinds, [](const Kind &kind) { return llama_lacks(kind.name); });
        return kinds;
    }();
    return offered;
}

const Kind &kind_for(DraftModel model) {
    return *std::ranges::find(all_kinds(), model, &Kind::model);
}

} // namespace speculative

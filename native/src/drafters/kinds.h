#pragma once

#include <cstdint>
#include <memory>
#include <span>

namespace speculative {

class Config;
class Drafter;
struct DrafterEnvironment;

// What runs in the draft context.
enum class DraftModel : uint8_t { none, small, eagle3, mtp, dflash };

// A way to draft, and all that the rest of the library needs to know of it.
struct Kind {
    const char *name;
    // Null for a kind that only chooses others. It gives null where there is no room for a draft.
    std::unique_ptr<Drafter> (*make)(const Config &, const Kind &,
                                     const DrafterEnvironment &) = nullptr;
    // Adds the planned kind and one for the draft model, which runs under the planner.
    bool is_automatic = false;
    bool is_planned = false;
    bool learns_counts = false;

    // The longest draft, and the recurrent states kept for it, where draft_n_max is not given.
    // Each state is large, so there is not one for every guess.
    int32_t n_guesses = 0;
    int32_t n_snapshots = 7;

    DraftModel model = DraftModel::none;
    // It takes a decode for each token of its longest draft, however few are wanted.
    bool is_stepwise = false;

    // Of the target's hidden states. It takes each row of a batch for the parent of the next.
    bool is_head() const { return model != DraftModel::none && model != DraftModel::small; }
};

// In the order in which chained kinds are asked for a draft, which is llama.cpp's.
std::span<const Kind> all_kinds();

// The first that runs this sort of model.
const Kind &kind_for(DraftModel model);

} // namespace speculative

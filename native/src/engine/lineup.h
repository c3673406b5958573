#pragma once

#include "drafter.h"
#include "engine/contexts.h"

namespace speculative {

// The drafters that a configuration asks for, in the order in which they are asked.
struct Lineup {
    Lineup(const Config &config, Contexts &contexts);

    std::string kinds;
    std::vector<std::unique_ptr<Drafter>> drafters;
    CostlyDrafter *costly = nullptr; // one of them, or a source of one
    // The most guesses that the option, the batch and the rollback bound allow.
    size_t limit;

    size_t max_draft() const;
};

// How many recurrent states the target should keep for this configuration's drafts.
uint32_t snapshots_wanted(const Config &config);

} // namespace speculative

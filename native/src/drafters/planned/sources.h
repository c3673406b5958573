#pragma once

#include "drafters/drafter.h"
#include "plan/source.h"

namespace speculative {

// What a source is made from. All of it outlives the source.
struct SourceEnvironment {
    const Options &options;
    const DrafterEnvironment &drafters;
    ScopeState &scope;   // the only place for what should outlast the sequence's text
    bool is_automatic;   // under `auto`, and not `suffix`
    ModelDrafter *model; // or null

    bool recycles() const { return is_automatic && drafters.contexts != nullptr; }
};

// One of each that applies.
Sources make_sources(const SourceEnvironment &environment);

} // namespace speculative

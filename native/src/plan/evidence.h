#pragma once

#include "base/token.h"

#include "plan/priors.h"

namespace speculative {

// A reason of one sort to expect a token. A source defines its own as constants.
struct EvidenceKind {
    // A name that has not been fitted gets the first prior, which suits match_features.
    consteval EvidenceKind(const char *own_name, const char *source_name)
        : name(own_name), source(source_name),
          prior((std::ranges::find(kPriors, own_name, &Prior::name) - kPriors) %
                std::size(kPriors)) {}

    const char *name;
    const char *source; // as speculative_token_source gives it
    size_t prior;
};

// One reason to expect `token` next. The first feature is always 1.
struct Evidence {
    Token token;
    const EvidenceKind *kind;
    Features features;
};

using Evidences = std::vector<Evidence>;

// Half the logarithm, up to a value past which more says little.
float saturating_log(uint32_t value);

// For a token that followed `count` of the `total` occurrences of a match of `length` tokens.
Features match_features(uint32_t length, uint32_t count, uint32_t total, bool latest);

} // namespace speculative

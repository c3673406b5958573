#pragma once

#include "token.h"

#include <array>

namespace speculative {

// Who speaks for a token. Each has weights of its own in the acceptance model.
enum class Witness : uint8_t {
    text,         // the longest match in the sequence's own text
    text_shorter, // the next shorter matches there
    model,        // a draft model or head
    count,
};

constexpr size_t kFeatures = 8;
using Features = std::array<float, kFeatures>;

// One reason to expect `token` next. The first feature is always 1.
struct Evidence {
    Token token;
    Witness witness;
    Features features;
};

using Evidences = std::vector<Evidence>;

// For a token that followed `count` of the `total` occurrences of a match of `length` tokens.
Features match_features(uint32_t length, uint32_t count, uint32_t total, bool latest);

} // namespace speculative

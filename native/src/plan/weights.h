#pragma once

#include <array>
#include <string_view>

namespace speculative {

constexpr size_t kFeatures = 8;
constexpr size_t kHiddenUnits = 12;
using Features = std::array<float, kFeatures>;
using Hidden = std::array<float, kHiddenUnits>;

// The acceptance model's weights for one kind of evidence.
struct EvidenceWeights {
    Features linear;
    std::array<Hidden, kFeatures> hidden;
};

struct SharedWeights {
    float bias;
    Hidden hidden_bias;
    Hidden output;
};

struct Prior {
    std::string_view name;
    EvidenceWeights with_recycling;
    EvidenceWeights without_recycling;
};

} // namespace speculative

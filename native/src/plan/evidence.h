#pragma once

#include "base/token.h"

#include <array>

namespace speculative {

// Who speaks for a token. Each has weights of its own in the acceptance model.
enum class EvidenceKind : uint8_t {
    text,            // the longest match in the sequence's own text
    text_shorter,    // the next shorter matches there
    copy,            // the place in that text which the output has been copying
    history,         // the longest match in earlier outputs
    history_shorter, // the next shorter matches there
    corpus,          // the longest match in a corpus
    corpus_shorter,  // a shorter and more frequent match there
    cache,           // an n-gram cache file
    recycled_any,    // what the target has found likely anywhere
    recycled_1,      // what it found likely after the same last token
    recycled_2,      // after the same last two
    recycled_3,      // after the same last three
    neighbour,       // at this position, after the last step's wrong guesses
    runner_up,       // one position earlier
    model,           // a draft model or head
    count,
};

// As speculative_token_source gives it.
const char *source_name(EvidenceKind witness);

constexpr size_t kFeatures = 8;
using Features = std::array<float, kFeatures>;

// One reason to expect `token` next. The first feature is always 1.
struct Evidence {
    Token token;
    EvidenceKind witness;
    Features features;
};

using Evidences = std::vector<Evidence>;

// Half the logarithm, up to a value past which more says little.
float saturating_log(uint32_t value);

// For a token that followed `count` of the `total` occurrences of a match of `length` tokens.
Features match_features(uint32_t length, uint32_t count, uint32_t total, bool latest);

} // namespace speculative

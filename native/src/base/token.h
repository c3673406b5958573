#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace speculative {

using Token = int32_t;
using Tokens = std::vector<Token>;
using SeqId = int32_t;

// Stands in a history for a position that an embedding filled.
constexpr Token kNoToken = -1;

using ByteSpan = std::span<const uint8_t>;
using TokenSpan = std::span<const Token>;

struct Candidate {
    Token token;
    float chance;
};

// The difference, or 0.
inline uint64_t less(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

inline size_t common_prefix(TokenSpan a, TokenSpan b) {
    return std::ranges::mismatch(a, b).in1 - a.begin();
}

} // namespace speculative

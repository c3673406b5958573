#include "drafters/planned/copy.h"

#include <algorithm>

namespace speculative {
namespace {

// A match of this length is taken for a copy.
constexpr uint32_t kCopyLength = 3;
// How many tokens an edit may delete.
constexpr uint32_t kLookAhead = 12;
constexpr uint32_t kMaxStrength = 64;

uint8_t bounded(uint32_t count) {
    return std::min(count, kMaxStrength);
}

} // namespace

Copy Copy::of(const Cursor &cursor) {
    return {cursor[2], static_cast<uint16_t>(cursor[3] >> 16U),
            static_cast<uint8_t>(cursor[3] >> 8U), static_cast<uint8_t>(cursor[3])};
}

Cursor Copy::with(SuffixAutomaton::Match match) const {
    return {match.state, match.length, next,
            uint32_t{run} << 16U | uint32_t{strength} << 8U | misses};
}

Copy Copy::after(Token token, TokenSpan original, const SuffixAutomaton &index,
                 SuffixAutomaton::Match match) const {
    Copy copy;
    if (next != 0) {
        const uint32_t end = std::min<size_t>(next + kLookAhead, original.size());
        uint32_t found = next;
        while (found < end && original[found] != token) {
            ++found;
        }
        if (found == next && found < end) {
            return {found + 1, bounded(run + 1), bounded(strength + 1), 0};
        }
        const auto weaker = static_cast<uint8_t>(strength * 7 / 8);
        copy = found < end ? Copy{found + 1, 1, weaker, 0}
                           : Copy{next, 0, weaker, bounded(misses + 1)};
    }
    if (match.length >= kCopyLength && match.length * 4 > copy.strength) {
        return {index.first_end(match), bounded(match.length), bounded(match.length), 0};
    }
    return copy.strength == 0 ? Copy{} : copy;
}

// After a difference the copy may go on where it was, or past the tokens that were replaced.
void Copy::propose(TokenSpan original, const EvidenceKind &kind, Evidences &evidences) const {
    const uint32_t n_places = next == 0 ? 0 : misses == 0 ? 1 : 3;
    const float weight = saturating_log(strength);
    const float lost = misses == 0 ? 0 : 1;
    for (uint32_t skip = 0; skip < n_places && next + skip < original.size(); ++skip) {
        evidences.push_back(
            {original[next + skip],
             &kind,
             {1, weight, saturating_log(run), lost, lost * weight, saturating_log(misses),
              skip == 1 ? 1.0F : 0.0F, skip != 0 && skip == misses ? 1.0F : 0.0F}});
    }
}

} // namespace speculative

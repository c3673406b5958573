#pragma once

#include "plan/evidence.h"
#include "store/suffix_automaton.h"

namespace speculative {

// Which follower of a match a draft takes first. The option tree_expansion names it.
enum class Expansion : uint8_t {
    chance,    // the likeliest, by both
    frequency, // the one that followed most often
    recency,   // the one that followed last
};

// Bounds the work of advancing a match by a guess.
constexpr uint32_t kMaxHops = 32;

// Proposes the followers of `match` as `longest`, and those of its next suffixes as `shorter`.
void propose_matches(const SuffixAutomaton &automaton, SuffixAutomaton::Match match,
                     EvidenceKind longest, EvidenceKind shorter, Expansion expansion,
                     Evidences &evidences);

} // namespace speculative

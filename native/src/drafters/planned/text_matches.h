#pragma once

#include "drafters/options.h"
#include "plan/evidence.h"
#include "store/suffix_automaton.h"

namespace speculative {

// Bounds the work of advancing a match by a guess.
constexpr uint32_t kMaxHops = 32;

// Proposes the followers of `match` as `longest`, and those of its next suffixes as `shorter`.
void propose_matches(const SuffixAutomaton &automaton, SuffixAutomaton::Match match,
                     const EvidenceKind &longest, const EvidenceKind &shorter, Expansion expansion,
                     Evidences &evidences);

} // namespace speculative

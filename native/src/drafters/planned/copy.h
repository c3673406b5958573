#pragma once

#include "plan/source.h"
#include "store/suffix_automaton.h"

namespace speculative {

// The passage of some original that a text is copying. An edit breaks every exact match, and this
// keeps the place through it.
struct Copy {
    uint32_t next = 0;    // the position of the token expected next, or 0 if there is none
    uint16_t run = 0;     // tokens copied since the last difference
    uint8_t strength = 0; // tokens copied lately, less some for each difference
    uint8_t misses = 0;   // differences in a row

    // A cursor has a match in its first half.
    static Copy of(const Cursor &cursor);
    Cursor with(SuffixAutomaton::Match match) const;

    // The copy once the text has gone on with `token`, which ends `match` in the original's index.
    Copy after(Token token, TokenSpan original, const SuffixAutomaton &index,
               SuffixAutomaton::Match match) const;

    void propose(TokenSpan original, const EvidenceKind &kind, Evidences &evidences) const;
};

} // namespace speculative

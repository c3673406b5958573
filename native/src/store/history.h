#pragma once

#include "store/suffix_automaton.h"

namespace speculative {

// Earlier outputs, up to a budget of tokens. They are kept in two generations, and when the newer
// is full the older is dropped whole, so eviction never has to find room.
class History {
  public:
    // Ends each document. No text has it, so no match runs past it.
    static constexpr Token kSeparator = -2;

    struct Generation {
        Tokens tokens;
        SuffixAutomaton automaton;
    };

    // Of a document that is longer than half of the budget, it keeps the end.
    void add(TokenSpan document, size_t budget);

    // The older one first.
    const std::array<Generation, 2> &generations() const { return generations_; }
    // Changes with each document.
    uint64_t version() const { return version_; }

  private:
    std::array<Generation, 2> generations_;
    uint64_t version_ = 0;
};

} // namespace speculative

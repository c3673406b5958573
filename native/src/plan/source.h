#pragma once

#include "plan/evidence.h"

namespace speculative {

// Where a source stands after some text. Only that source knows what the numbers mean.
using Cursor = std::array<uint32_t, 4>;

// Something that can say, for one sequence, which tokens may come next.
class Source {
  public:
    virtual ~Source() = default;

    // The cursor after `text`, whose first `n_known` tokens are as in the last call. With
    // `n_known` of 0 it is a new text.
    virtual Cursor follow(TokenSpan text, size_t n_known) = 0;

    // The cursor after `text`, given the cursor before its last token, which is only a guess.
    virtual Cursor advance(const Cursor &cursor, TokenSpan text) const = 0;

    virtual void propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const = 0;
};

} // namespace speculative

#pragma once

#include "base/output_focus.h"
#include "base/token.h"

namespace speculative {

// The tokens that a text will probably go on with: the lowest ids, which tokenizers give to the
// commonest pieces, and those that the text has had, with their neighbours.
class LikelyTokens {
  public:
    // With `n_lowest` of 0, all are likely.
    LikelyTokens(size_t n_vocab, size_t n_lowest);

    // The first `n_known` tokens are as in the last call.
    void follow(TokenSpan text, size_t n_known);

    // Null for all tokens, as when the text has lately had too many others.
    const TokenGroups *groups() const;
    // Of the vocabulary.
    double share() const;

  private:
    void start_again();

    TokenGroups likely_;
    size_t n_lowest_;
    size_t n_followed_ = 0;
    double miss_rate_ = 0;
};

} // namespace speculative

#pragma once

#include "base/token.h"

#include <optional>
#include <string>

namespace speculative {

// How the target samples. At a temperature of 0, a drafter gives its likeliest tokens.
struct Sampling {
    float temperature = 0;
    uint32_t seed = 0;
};

// A scope's name, or none for a request that shares nothing.
using Scope = std::optional<std::string>;

// The ids that a request drafts from. Without a value, all that are loaded.
using CorpusChoice = std::optional<std::vector<std::string>>;

// Asks the host's grammar about a draft's root and the guesses that lead from it to a node.
struct Guide {
    static constexpr Token kFree = -1;
    static constexpr Token kForbidden = -2;

    int32_t (*function)(void *data, const int32_t *tokens, uint32_t n_tokens) = nullptr;
    void *data = nullptr;
    Token n_vocab = 0;

    // The token that must come next, or one of the constants.
    Token ask(TokenSpan path) const {
        const Token answer = function != nullptr ? function(data, path.data(), path.size()) : kFree;
        return answer >= kForbidden && answer < n_vocab ? answer : kFree;
    }
};

// What the host said of a sequence's request.
struct Request {
    Sampling sampling{};
    uint32_t max_tokens = 0;
    Scope scope = "";
    bool may_be_saved = true;
    CorpusChoice corpus_choice = std::nullopt;
    Tokens prediction{};
    Guide guide{};
};

// The room that a draft has to branch in. A drafter is free to ignore it.
struct TreeRoom {
    size_t n_leaves = 1;
    size_t n_guesses = 0;
};

struct DraftRequest {
    SeqId seq;
    const Tokens &history; // what stands before the draft's root
    size_t limit;          // of guesses in a row; at least 1
    Sampling sampling{};
    TreeRoom tree{};
    Guide guide{};
    size_t n_other_rows = 0; // that other sequences will add to the batch
};

} // namespace speculative

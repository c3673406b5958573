#pragma once

#include "base/bytes.h"
#include "store/corpus/index_file.h"

#include <llama.h>

namespace speculative {

inline VocabularyId identify(const llama_vocab *vocab) {
    const Token n_tokens = llama_vocab_n_tokens(vocab);
    // Without a tokenizer, llama.cpp aborts when it is asked for a token's text.
    const bool has_text = llama_vocab_type(vocab) != LLAMA_VOCAB_TYPE_NONE;
    uint64_t hash = fingerprint({});
    for (Token token = 0; token < n_tokens; ++token) {
        const char *text = has_text ? llama_vocab_get_text(vocab, token) : "";
        hash = fingerprint(bytes_of(text, std::strlen(text) + 1), hash);
    }
    return {hash, static_cast<uint32_t>(n_tokens)};
}

} // namespace speculative

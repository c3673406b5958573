#include "llama/prior_index.h"

#include "base/error.h"
#include "base/truncation_guard.h"
#include "llama/context.h"
#include "llama/vocabulary_id.h"

#include <iomanip>
#include <set>
#include <string_view>
#include <utility>

// The build makes it from the package's prior_texts.
extern "C" const unsigned char speculative_prior_texts[];

namespace speculative {
namespace {

// A smaller one spells by the letter, where a few tokens of context say little.
constexpr int32_t kSmallestVocabulary = 4096;

std::string hex(uint64_t number, int n_digits) {
    return concat(std::hex, std::uppercase, std::setfill('0'), std::setw(n_digits), number);
}

// llama.cpp's SentencePiece aborts on a byte for which it has no token.
bool can_spell(const llama_vocab *vocab, std::string_view text) {
    if (llama_vocab_type(vocab) != LLAMA_VOCAB_TYPE_SPM) {
        return llama_vocab_type(vocab) != LLAMA_VOCAB_TYPE_NONE;
    }
    std::set<std::string> known;
    for (Token token = 0; token < llama_vocab_n_tokens(vocab); ++token) {
        known.insert(llama_vocab_get_text(vocab, token));
    }
    std::set<char> needed(text.begin(), text.end());
    needed.erase(' ');
    needed.insert({'\xE2', '\x96', '\x81'}); // of the mark for a space
    return std::ranges::all_of(needed, [&](char byte) {
        return known.contains({byte}) ||
               known.contains(concat("<0x", hex(static_cast<uint8_t>(byte), 2), ">"));
    });
}

// In pieces that end with a paragraph, since some tokenizers take many times a text's size.
Tokens tokenize_in_pieces(const llama_vocab *vocab, std::string_view text) {
    constexpr size_t kPiece = 4096;
    Tokens tokens;
    while (!text.empty()) {
        const size_t end =
            std::min(text.find_first_not_of('\n', text.find("\n\n", kPiece)), text.size());
        const Tokens piece = tokenize(vocab, text.substr(0, end));
        tokens.insert(tokens.end(), piece.begin(), piece.end());
        text.remove_prefix(end);
    }
    return tokens;
}

// They are kept behind their digest.
Tokens shipped_tokens(const llama_vocab *vocab, const CacheFolder &cache, const std::string &stem) {
    const std::string_view text = reinterpret_cast<const char *>(speculative_prior_texts);
    const std::string name =
        concat(stem, hex(fingerprint(bytes_of(text.data(), text.size())), 16), ".tokens");
    const Bytes stored = cache.read(name);
    ByteSpan body = stored;
    Tokens tokens;
    if (uint64_t digest = 0; take_bytes(body, digest) && digest == fingerprint(body)) {
        for (Token token = 0; take_bytes(body, token);) {
            tokens.push_back(token);
        }
    } else if (can_spell(vocab, text)) {
        tokens = tokenize_in_pieces(vocab, text);
        body = bytes_of(tokens.data(), tokens.size());
        Bytes file;
        append_bytes(file, fingerprint(body));
        append_span(file, body);
        cache.write(name, file);
    }
    return tokens;
}

Tokens own_answers(const Bytes &file, VocabularyId vocabulary) {
    try {
        return IndexFile(file, vocabulary).text();
    } catch (const Error &) {
        return {};
    }
}

} // namespace

PriorIndex::PriorIndex(const speculative_host &host, const llama_vocab *vocab)
    : vocab_(vocab), cache_(host.cache_folder),
      wants_default_(host.prior == nullptr && has_flag(host, SPECULATIVE_HOST_DEFAULT_PRIOR) &&
                     llama_vocab_n_tokens(vocab) >= kSmallestVocabulary) {
    if (host.prior != nullptr) {
        guard_ = guard_against_truncation({host.prior, host.n_prior_bytes});
        index_.emplace(ByteSpan{host.prior, host.n_prior_bytes}, identify(vocab));
    }
}

const IndexFile *PriorIndex::get() {
    if (std::exchange(wants_default_, false)) {
        const VocabularyId vocabulary = identify(vocab_);
        const std::string stem = concat("priors/", hex(vocabulary.fingerprint, 16), "-");
        Tokens text = shipped_tokens(vocab_, cache_, stem);
        const Tokens answers = own_answers(cache_.read(stem + "own.index"), vocabulary);
        text.insert(text.end(), answers.begin(), answers.end());
        index_ = IndexFile::in_memory(text, vocabulary.n_tokens, kLongestMatch);
    }
    return index_ ? &*index_ : nullptr;
}

} // namespace speculative

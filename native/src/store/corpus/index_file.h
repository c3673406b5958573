#pragma once

#include "base/files.h"
#include "base/token.h"

#include <cstring>

namespace speculative {

// What an index is built for.
struct VocabularyId {
    uint64_t fingerprint;
    uint32_t n_tokens;
};

// The borrowed bytes of a corpus index, as docs/corpora.md describes them. Opening checks only a
// sample of the body, so whatever is read from it is brought into range.
class IndexFile {
  public:
    struct Rows {
        uint32_t begin;
        uint32_t end;

        uint32_t size() const { return end - begin; }
    };

    // Stands between documents, and sorts after every token.
    static constexpr Token kSeparator = INT32_MAX;

    // Throws if the bytes are damaged or for another vocabulary.
    IndexFile(ByteSpan bytes, VocabularyId vocabulary);

    // An index of its own for a short text, in which anything but a token ends a document. Its rows
    // are in order only for lookups of up to `longest_match` tokens.
    static IndexFile in_memory(TokenSpan text, uint32_t n_vocab, size_t longest_match);

    // All documents, with a kSeparator around each.
    Tokens text() const;

    size_t n_bytes() const { return n_bytes_; }
    uint32_t n_tokens() const { return header_.n_tokens; }
    uint32_t n_documents() const { return header_.n_documents; }

    // The rows whose context may end in `token`.
    Rows bucket(Token token) const;

    // The position in the text of a row's follower. Its context stands before it.
    uint32_t position(uint32_t row) const {
        const auto stored = load<uint32_t>(rows_, row);
        return stored < n_symbols_ ? stored : 0;
    }

    Token symbol(uint32_t position) const {
        if (position >= n_symbols_) {
            return kSeparator;
        }
        const uint32_t stored = header_.token_bytes == 2 ? load<uint16_t>(text_, position)
                                                         : load<uint32_t>(text_, position);
        return stored < header_.n_vocab ? static_cast<Token>(stored) : kSeparator;
    }

    // Starts to fetch the text around a row's position.
    void prefetch(uint32_t row) const {
        speculative::prefetch(text_ + (size_t{position(row)} * header_.token_bytes) - 1);
    }

  private:
    struct Header {
        uint64_t magic;
        uint32_t version;
        uint32_t token_bytes;
        uint64_t fingerprint;
        uint32_t n_vocab;
        uint32_t bucket_shift;
        uint32_t n_tokens;
        uint32_t n_documents;
        uint32_t n_rows;
        uint32_t body_checksum;
        uint32_t sample_checksum;
        uint32_t header_checksum;
    };

    template <typename T>
    static T load(const uint8_t *array, size_t index) {
        T value;
        std::memcpy(&value, array + (index * sizeof(T)), sizeof(T));
        return value;
    }

    IndexFile() = default;
    static Header read_header(ByteSpan bytes);

    Header header_{};
    size_t n_bytes_ = 0;
    uint32_t n_symbols_ = 0;
    const uint8_t *buckets_ = nullptr;
    const uint8_t *rows_ = nullptr;
    const uint8_t *text_ = nullptr;
    std::shared_ptr<std::vector<uint32_t>> storage_; // of all three, unless they are borrowed
};

} // namespace speculative

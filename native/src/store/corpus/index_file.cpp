#include "store/corpus/index_file.h"

#include "base/bytes.h"
#include "base/error.h"

#include <array>
#include <numeric>

namespace speculative {
namespace {

constexpr uint64_t kMagic = 0x0A58444943505389ULL; // "\x89SPCIDX\n"
constexpr uint32_t kVersion = 1;
constexpr size_t kSampleBlocks = 64;
constexpr size_t kSampleBlockBytes = 8192;

// As zlib's.
uint32_t crc32(ByteSpan bytes, uint32_t crc = 0) {
    static constexpr auto table = [] {
        std::array<uint32_t, 256> remainders{};
        for (uint32_t byte = 0; byte < remainders.size(); ++byte) {
            uint32_t value = byte;
            for (int bit = 0; bit < 8; ++bit) {
                value = (value >> 1U) ^ ((value & 1U) * 0xEDB88320U);
            }
            remainders[byte] = value;
        }
        return remainders;
    }();
    crc = ~crc;
    for (const uint8_t byte : bytes) {
        crc = (crc >> 8U) ^ table[(crc ^ byte) & 0xFFU];
    }
    return ~crc;
}

uint32_t sample_checksum(ByteSpan body) {
    if (body.size() <= kSampleBlocks * kSampleBlockBytes) {
        return crc32(body);
    }
    uint32_t crc = 0;
    for (uint64_t block = 0; block < kSampleBlocks; ++block) {
        const size_t start = block * (body.size() - kSampleBlockBytes) / (kSampleBlocks - 1);
        crc = crc32(body.subspan(start, kSampleBlockBytes), crc);
    }
    return crc;
}

template <typename... Parts>
void require_intact(bool condition, const Parts &...cause) {
    require(condition, SPECULATIVE_ERROR_FILE, "the index is damaged: ", cause...,
            "; copy or build it again");
}

} // namespace

IndexFile::Header IndexFile::read_header(ByteSpan bytes) {
    Header header{};
    ByteSpan rest = bytes;
    require_intact(take_bytes(rest, header), "it ends inside its header");
    require(header.magic == kMagic, SPECULATIVE_ERROR_FILE,
            "this is not a corpus index; make one with `speculative corpus build`");
    require(header.version == kVersion, SPECULATIVE_ERROR_FILE, "the index has format version ",
            header.version, ", and this library reads ", kVersion,
            "; upgrade the library, or build the index again");
    require_intact(crc32(bytes.first(offsetof(Header, header_checksum))) == header.header_checksum,
                   "its header fails its checksum");
    require_intact((header.token_bytes == 2 || header.token_bytes == 4) && header.n_vocab > 0 &&
                       header.bucket_shift < 32 && header.n_rows <= header.n_tokens &&
                       uint64_t{header.n_tokens} + header.n_documents <= INT32_MAX,
                   "its header contradicts itself");
    return header;
}

IndexFile::IndexFile(ByteSpan bytes, VocabularyId vocabulary)
    : header_(read_header(bytes)), n_bytes_(bytes.size()),
      n_symbols_(header_.n_tokens + header_.n_documents + 1) {
    require(header_.fingerprint == vocabulary.fingerprint && header_.n_vocab == vocabulary.n_tokens,
            SPECULATIVE_ERROR_INCOMPATIBLE, "the index was built for another vocabulary (",
            header_.n_vocab, " tokens, fingerprint ", std::hex, header_.fingerprint, std::dec,
            ") than the model's (", vocabulary.n_tokens, " tokens, fingerprint ", std::hex,
            vocabulary.fingerprint, "); build it again with this model");
    const uint64_t n_buckets = ((header_.n_vocab - 1) >> header_.bucket_shift) + 1;
    const uint64_t rows_at = sizeof(Header) + (4 * (n_buckets + 1));
    const uint64_t text_at = rows_at + (4 * uint64_t{header_.n_rows});
    const uint64_t size = text_at + (uint64_t{header_.token_bytes} * n_symbols_);
    require_intact(bytes.size() == size, "it has ", bytes.size(), " bytes instead of ", size);
    require_intact(sample_checksum(bytes.first(size).subspan(sizeof(Header))) ==
                       header_.sample_checksum,
                   "its contents fail their checksum");
    buckets_ = &bytes[sizeof(Header)];
    rows_ = &bytes[rows_at];
    text_ = &bytes[text_at];
}

IndexFile IndexFile::in_memory(TokenSpan text, uint32_t n_vocab, size_t longest_match) {
    IndexFile index;
    index.header_.token_bytes = sizeof(uint32_t);
    index.header_.n_vocab = n_vocab;
    index.n_symbols_ = text.size() + 1;
    index.storage_ = std::make_shared<std::vector<uint32_t>>(n_vocab + 1 + 2 * index.n_symbols_);
    uint32_t *const buckets = index.storage_->data();
    uint32_t *const symbols = buckets + n_vocab + 1;
    uint32_t *const rows = symbols + index.n_symbols_;
    symbols[0] = kSeparator;
    std::ranges::copy(text, symbols + 1);
    index.buckets_ = bytes_of(buckets, 0).data();
    index.text_ = bytes_of(symbols, 0).data();
    index.rows_ = bytes_of(rows, 0).data();

    for (uint32_t position = 1; position < index.n_symbols_; ++position) {
        if (symbols[position - 1] < n_vocab && symbols[position] < n_vocab) {
            ++buckets[symbols[position - 1] + 1];
            rows[index.header_.n_rows++] = position;
        }
    }
    std::partial_sum(buckets, symbols, buckets);
    std::sort(rows, rows + index.header_.n_rows, [&](uint32_t left, uint32_t right) {
        for (uint32_t back = 1; back <= longest_match; ++back) {
            const Token ours = index.symbol(left - back);
            const Token theirs = index.symbol(right - back);
            if (ours != theirs || ours == kSeparator) {
                return std::pair(ours, left) < std::pair(theirs, right);
            }
        }
        return left < right;
    });
    return index;
}

Tokens IndexFile::text() const {
    Tokens tokens(n_symbols_);
    for (uint32_t position = 0; position < n_symbols_; ++position) {
        tokens[position] = symbol(position);
    }
    return tokens;
}

IndexFile::Rows IndexFile::bucket(Token token) const {
    if (static_cast<uint32_t>(token) >= header_.n_vocab) {
        return {0, 0};
    }
    const size_t index = static_cast<uint32_t>(token) >> header_.bucket_shift;
    const uint32_t end = std::min(load<uint32_t>(buckets_, index + 1), header_.n_rows);
    return {std::min(load<uint32_t>(buckets_, index), end), end};
}

} // namespace speculative

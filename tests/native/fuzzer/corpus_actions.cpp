// Loading corpora. corpus_properties.cpp fuzzes the search of their contents.

#include "../check.h"
#include "host.h"

namespace {

uint32_t checksum(const uint32_t *words, size_t n_words) {
    uint32_t crc = UINT32_MAX;
    for (size_t bit = 0; bit < 32 * n_words; ++bit) {
        crc = (crc >> 1U) ^ (((crc ^ (words[bit / 32] >> (bit % 32))) & 1U) * 0xEDB88320U);
    }
    return ~crc;
}

// An index of no documents, with one bucket and tokens of 4 bytes.
std::vector<uint32_t> empty_index(uint64_t fingerprint, uint32_t n_vocab) {
    const auto low = static_cast<uint32_t>(fingerprint);
    const auto high = static_cast<uint32_t>(fingerprint >> 32U);
    std::vector<uint32_t> words{0x43505389, 0x0A584449, 1, 4, low, high, n_vocab, 31};
    words.resize(16);
    words.push_back(UINT32_MAX);
    words[11] = words[12] = checksum(&words[14], 3);
    words[13] = checksum(words.data(), 13);
    return words;
}

} // namespace

ACTION(load_corpora, 1) {
    const llama_vocab *vocab = llama_model_get_vocab(host.models.load(host.target_name));
    uint64_t fingerprint = 0;
    speculative_corpora *corpora = nullptr;
    if (!CALL(host, true, speculative_vocab_fingerprint, host.pointer(vocab),
              host.pointer(&fingerprint)) ||
        !CALL(host, true, speculative_corpora_init, host.pointer(vocab), host.pointer(&corpora))) {
        return;
    }
    auto index = empty_index(fingerprint, llama_vocab_n_tokens(vocab));
    const bool intact = !host.dice.one_in(3);
    index[host.dice.below(index.size())] ^= intact ? 0 : 1U << host.dice.below(32);
    const auto *bytes = reinterpret_cast<const uint8_t *>(index.data());
    const bool added = CALL(host, intact, speculative_corpora_add, host.pointer(corpora),
                            host.pointer("a"), host.pointer(bytes), 4 * index.size());
    CHECK(intact || !added);
    speculative_corpus_info info{};
    if (CALL(host, true, speculative_corpora_describe, host.pointer(corpora), 0,
             host.sized(info))) {
        CHECK((info.id != nullptr) == added);
    }
    CALL(host, added, speculative_corpora_remove, host.pointer(corpora), host.pointer("a"));
    speculative_corpora_free(corpora);
}

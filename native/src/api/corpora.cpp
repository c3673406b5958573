// Exported functions that load corpora.

#include "api/corpora.h"

#include "api/barrier.h"
#include "llama/private/identity.h"
#include "llama/vocabulary_id.h"

#include "llama.h"

#include <array>

using namespace speculative;

namespace {

VocabularyId identify_given(const llama_vocab *vocab) {
    check_llama_cpp();
    return identify(not_null(vocab, "vocab"));
}

Corpora &corpora_of(const speculative_corpora *corpora) {
    return *not_null(corpora, "corpora")->shared;
}

} // namespace

std::unique_ptr<speculative_corpora> speculative::make_corpora(const llama_vocab *vocab) {
    return std::make_unique<speculative_corpora>(
        speculative_corpora{std::make_shared<Corpora>(identify_given(vocab))});
}

std::shared_ptr<const Corpora> speculative::corpora_for(const speculative_corpora *given,
                                                        const llama_vocab *vocab) {
    if (given == nullptr) {
        return std::make_shared<Corpora>(VocabularyId{});
    }
    require(given->shared->vocabulary().fingerprint == identify_given(vocab).fingerprint,
            SPECULATIVE_ERROR_INCOMPATIBLE,
            "the corpora are for another vocabulary; make them from the target model's");
    return given->shared;
}

CorpusChoice speculative::read_choice(const Corpora &corpora, const char *const *ids,
                                      size_t n_ids) {
    CorpusChoice choice;
    if (ids != nullptr || n_ids > 0) {
        choice.emplace();
        for (const char *id : array_of(ids, n_ids, "corpus_ids")) {
            choice->emplace_back(not_null(id, "a corpus id"));
        }
    }
    corpora.check(choice);
    return choice;
}

speculative_status speculative_vocab_fingerprint(const llama_vocab *vocab, uint64_t *fingerprint) {
    return barrier(
        [&] { *not_null(fingerprint, "fingerprint") = identify_given(vocab).fingerprint; });
}

speculative_status speculative_corpora_init(const llama_vocab *vocab,
                                            speculative_corpora **corpora) {
    return barrier([&] {
        not_null(corpora, "corpora");
        *corpora = make_corpora(vocab).release();
    });
}

speculative_status speculative_corpora_add(speculative_corpora *corpora, const char *id,
                                           const uint8_t *index, uint64_t n_bytes) {
    return barrier(
        [&] { corpora_of(corpora).add(not_null(id, "id"), array_of(index, n_bytes, "index")); });
}

speculative_status speculative_corpora_remove(speculative_corpora *corpora, const char *id) {
    return barrier([&] { corpora_of(corpora).remove(not_null(id, "id")); });
}

speculative_status speculative_corpora_describe(speculative_corpora *corpora, uint32_t index,
                                                speculative_corpus_info *info) {
    return barrier([&] {
        // A copy, since another thread may remove the corpus at any time.
        thread_local std::array<char, Corpora::kMaxIdBytes + 1> id;
        const Corpora::Reading reading(corpora_of(corpora));
        speculative_corpus_info found{};
        if (index < reading.entries().size()) {
            const Corpora::Entry &entry = reading.entries()[index];
            id[entry.id.copy(id.data(), Corpora::kMaxIdBytes)] = '\0';
            found = {0, entry.index.n_tokens(), entry.index.n_documents(), entry.index.n_bytes(),
                     id.data()};
        }
        write_struct(info, "info", found);
    });
}

void speculative_corpora_free(speculative_corpora *corpora) {
    if (corpora != nullptr) {
        corpora->shared->clear();
    }
    delete corpora;
}

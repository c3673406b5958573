#pragma once

#include "speculative.h"
#include "store/corpus/corpora.h"

#include <memory>

struct speculative_corpora {
    std::shared_ptr<speculative::Corpora> shared;
};

namespace speculative {

std::unique_ptr<speculative_corpora> make_corpora(const llama_vocab *vocab);

// The corpora that a host gave, or empty ones for null. Throws if they are another vocabulary's.
std::shared_ptr<const Corpora> corpora_for(const speculative_corpora *given,
                                           const llama_vocab *vocab);

// A copy of a request's ids. Throws if one is not loaded.
CorpusChoice read_choice(const Corpora &corpora, const char *const *ids, size_t n_ids);

} // namespace speculative

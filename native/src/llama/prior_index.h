#pragma once

#include "base/cache_folder.h"
#include "speculative.h"
#include "store/corpus/index_file.h"

#include <llama.h>

namespace speculative {

// The text that every scope drafts from: the host's index, or the texts that come with us and the
// answers that `speculative prior` has stored.
class PriorIndex {
  public:
    // No lookup may be longer.
    static constexpr size_t kLongestMatch = 16;

    PriorIndex(const speculative_host &host, const llama_vocab *vocab);

    // Null if there is none. Our own is made on first use.
    const IndexFile *get();

  private:
    const llama_vocab *vocab_;
    CacheFolder cache_;
    bool wants_default_;
    std::shared_ptr<void> guard_;
    std::optional<IndexFile> index_;
};

} // namespace speculative

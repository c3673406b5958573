#pragma once

#include "base/request.h"
#include "store/corpus/index_file.h"

#include <shared_mutex>

namespace speculative {

// The loaded indexes of one vocabulary, by id. Any thread may call anything at any time.
class Corpora {
  public:
    static constexpr size_t kMaxCorpora = 256;
    static constexpr size_t kMaxIdBytes = 255;

    struct Entry {
        std::string id;
        std::shared_ptr<void> guard;
        IndexFile index;
    };

    // While it lives, nothing is added or removed.
    class Reading {
      public:
        explicit Reading(const Corpora &corpora) : corpora_(corpora), lock_(corpora.mutex_) {}

        const std::vector<Entry> &entries() const { return corpora_.entries_; }
        // Changes whenever the entries do, and is never 0.
        uint64_t revision() const { return corpora_.revision_; }

      private:
        const Corpora &corpora_;
        std::shared_lock<std::shared_mutex> lock_;
    };

    explicit Corpora(VocabularyId vocabulary) : vocabulary_(vocabulary) {}

    VocabularyId vocabulary() const { return vocabulary_; }

    // Borrows `index` until it is removed.
    void add(const std::string &id, ByteSpan index);
    void remove(const std::string &id);
    void clear();

    // Throws if an id is not loaded.
    void check(const CorpusChoice &choice) const;

  private:
    std::vector<Entry>::const_iterator find(const std::string &id) const;
    std::vector<Entry>::const_iterator known(const std::string &id) const;

    VocabularyId vocabulary_;
    mutable std::shared_mutex mutex_;
    std::vector<Entry> entries_; // oldest first
    uint64_t revision_ = 1;
};

} // namespace speculative

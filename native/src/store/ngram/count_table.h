#pragma once

#include "base/files.h"
#include "store/ngram/ngram.h"

#include <memory>

namespace speculative {

// The contents of one of llama.cpp's cache files, which never change: the file's own bytes, and a
// hash index of its records. A record is an Ngram, an int32 n above 0, and n Followers.
class CountTable {
  public:
    // Most frequent first, filled up with counts of 0. Of equal counts, the later in the file
    // comes first, as it mostly does in llama.cpp.
    using Top = std::array<Follower, 3>;

  private:
    // Saves scanning a long record.
    struct Summary {
        uint64_t total;
        Top top;
        uint32_t size;
    };

  public:
    // What follows one n-gram; perhaps nothing.
    class Followers {
      public:
        Followers() = default;
        Followers(std::span<const Follower> all, const Summary *summary)
            : all_(all), summary_(summary) {}

        std::span<const Follower> all() const { return all_; }
        uint64_t total() const;
        Follower best() const;
        Top top() const;
        uint32_t count_of(Token token) const;

      private:
        std::span<const Follower> all_; // sorted by token if there is a summary
        const Summary *summary_ = nullptr;
    };

    CountTable() = default;

    // Throws if the file cannot be read, is damaged, or has tokens from `n_vocab` on.
    CountTable(const Path &path, size_t n_vocab);

    bool empty() const { return n_words_ == 0; }
    Followers find(const Ngram &ngram) const;

    // Calls `visit(ngram, followers)` for each record.
    template <typename Visit>
    void for_each(const Visit &visit) const {
        for (size_t at = 0; at < n_words_; at = next_record(at)) {
            visit(ngram_at(at), followers_at(at));
        }
    }

  private:
    class Loader;

    static constexpr size_t kHeadWords = kMaxOrder + 1;

    Ngram ngram_at(size_t at) const;
    Followers followers_at(size_t at) const;
    size_t next_record(size_t at) const {
        return at + kHeadWords + 2 * followers_at(at).all().size();
    }
    size_t home(uint64_t hash) const { return (hash >> 32U) * n_slots_ >> 32U; }
    // The slot that leads to `ngram`, or else the empty one that would.
    size_t slot_of(const Ngram &ngram, uint64_t hash) const;

    // The file, except that a long record has -1 less its summary's index for its n.
    std::unique_ptr<int32_t[]> words_;
    size_t n_words_ = 0;
    std::vector<Summary> summaries_;
    // A slot is 0, or 1 + a record's first word under `offset_mask_` and bits of its hash above.
    std::unique_ptr<uint32_t[]> slots_;
    size_t n_slots_ = 0;
    uint32_t offset_mask_ = 0;
};

} // namespace speculative

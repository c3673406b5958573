#pragma once

#include "base/files.h"
#include "store/ngram/count_trie.h"

namespace speculative {

// The counts of earlier requests. Walking so large a trie misses the processor's cache at every
// token, so the few n-grams that could be drafted from also have a small hash index.
class LearnedCounts {
  public:
    // `tokens` came after `context`. At about 200 MB, or 2 million tokens, it starts again.
    void add(Tail context, TokenSpan tokens);

    CountTrie::Followers find(const Ngram &ngram) const { return counts_.find(ngram); }

    // Like find(), but may give none unless they number two or more and one has 66% of them.
    CountTrie::Followers find_clear(const Ngram &ngram) const {
        return {counts_, static_cast<uint32_t>(slots_[slot_of(hash_of(ngram))] & kNodeMask)};
    }

    void expect(const Ngram &ngram) const { prefetch(&slots_[hash_of(ngram) >> shift_]); }

  private:
    static constexpr uint64_t kNodeMask = (uint64_t{1} << 22U) - 1;

    // The slot that has this hash, or else the empty one that it would take.
    size_t slot_of(uint64_t hash) const {
        size_t index = hash >> shift_;
        while (slots_[index] != 0 && (slots_[index] ^ hash) > kNodeMask) {
            index = (index + 1) & (slots_.size() - 1);
        }
        return index;
    }

    void index(const Ngram &ngram, uint32_t node);

    CountTrie counts_;
    // A node under the rest of its n-gram's hash, or 0. Two that share those 42 bits cost a guess.
    std::vector<uint64_t> slots_ = std::vector<uint64_t>(2);
    unsigned shift_ = 63;
    size_t n_indexed_ = 0;
};

} // namespace speculative

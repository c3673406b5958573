#pragma once

#include "store/ngram/count_table.h"
#include "store/ngram/count_trie.h"

#include <algorithm>

namespace speculative {

// What follows one n-gram in a file and in newer text together. Counts stop at kMaxCount.
class SummedFollowers {
  public:
    SummedFollowers(CountTable::Followers stored, CountTrie::Followers fresh)
        : stored_(stored), fresh_(fresh) {}

    uint64_t total() const { return stored_.total() + fresh_.total(); }

    // No follower has a higher count.
    uint64_t best_count() const { return uint64_t{stored_.best().count} + fresh_.best_count(); }

    // Right whenever one follower has more than half: it then has more than half of one part.
    Follower best() const {
        const Follower a = plus_fresh(stored_.best());
        const Follower b = plus_stored(fresh_.best());
        return a.count > b.count ? a : b;
    }

    template <typename Visit>
    void for_each(const Visit &visit) const {
        for (const Follower follower : stored_.all()) {
            visit(plus_fresh(follower));
        }
        fresh_.for_each([&](Follower follower) {
            if (stored_.count_of(follower.token) == 0) {
                visit(follower);
            }
        });
    }

  private:
    static Follower plus(Follower follower, uint32_t count) {
        return {follower.token, std::min(follower.count + count, kMaxCount)};
    }
    Follower plus_fresh(Follower stored) const {
        return plus(stored, fresh_.count_of(stored.token));
    }
    Follower plus_stored(Follower fresh) const {
        return plus(fresh, stored_.count_of(fresh.token));
    }

    CountTable::Followers stored_;
    CountTrie::Followers fresh_;
};

} // namespace speculative

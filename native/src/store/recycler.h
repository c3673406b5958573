#pragma once

#include "store/shortlist.h"

namespace speculative {

// What the target found likely after the last few tokens of each row that it has scored, wrong
// guesses included. A context takes the place of any other with the same slot, so its size is
// fixed.
class Recycler {
  public:
    static constexpr size_t kMaxOrder = 3;

    struct Entry {
        uint32_t key = 0;
        uint32_t visits = 0;
        uint32_t step = 0; // of the last visit
        Shortlist next;
    };

    void next_step() { ++step_; }
    uint32_t step() const { return step_; }

    // `next` is what the target expects after `text`.
    void record(TokenSpan text, const Shortlist &next);

    // For the last `order` tokens of the text, which may be none. Null if they were never scored.
    const Entry *find(TokenSpan text, size_t order) const;

  private:
    std::vector<Entry> entries_; // made on first use
    uint32_t step_ = 0;
};

} // namespace speculative

#pragma once

#include "store/corpus/index_file.h"

#include <array>

namespace speculative {

// Where the end of a text stands among the sorted contexts of an index. One binary search finds
// the place; the rows that match any length of the text lie around it.
class Lookup {
  public:
    Lookup(const IndexFile &index, TokenSpan text);

    // The length of the longest end of the text that a token follows in some document.
    uint32_t longest() const;

    // A length below the longest that at least `n_rows` rows match, or else 1. It is among the
    // longest such lengths, though not always the longest.
    uint32_t shorter(uint32_t n_rows) const;

    // The rows that match at least `length` tokens, which is from 1 to the longest.
    IndexFile::Rows rows(uint32_t length) const;

  private:
    // A row, as its distance from the place, which is at least 1, and the length that it matches.
    struct Probe {
        uint32_t distance;
        uint32_t length;
    };

    // The rows that the search met on one side of the place, farthest first. The first lies just
    // outside the bucket, and the last is next to the place.
    struct Side {
        std::array<Probe, 34> probes;
        size_t size = 0;

        void add(Probe probe) { probes[size++] = probe; }
        const Probe &nearest() const { return probes[size - 1]; }
    };

    uint32_t matched(uint32_t position, uint32_t n_known, uint32_t limit) const;
    uint32_t reach(const Side &side, uint32_t length) const;

    const IndexFile &index_;
    TokenSpan text_;
    uint32_t place_ = 0; // the first row that does not sort before the text
    Side before_;
    Side after_;
};

} // namespace speculative

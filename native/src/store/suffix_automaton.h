#pragma once

#include "base/token.h"

#include <array>

namespace speculative {

// An online index of every substring of a growing text, with how often each token followed it.
// Appending takes amortised constant time.
class SuffixAutomaton {
  public:
    // The longest suffix of some context that occurs in the text.
    struct Match {
        uint32_t state = 0;
        uint32_t length = 0;
    };

    struct Follower {
        Token token;
        uint32_t count;
        bool latest; // it followed the most recent occurrence
    };

    struct Followers {
        uint32_t total = 0; // occurrences that something followed, these or others
        uint32_t size = 0;
        std::array<Follower, 4> items;
    };

    SuffixAutomaton() { clear(); }

    void clear();
    void append(Token token);
    size_t size() const { return states_[last_].length; }

    // The whole text as a match.
    Match end() const { return {last_, states_[last_].length}; }

    // The match once `token` is added to the context. Over a whole context this takes amortised
    // constant time; one call that is not part of such a run can bound its work by `max_hops`,
    // and past that starts again from the token alone.
    Match advance(Match match, Token token, uint32_t max_hops = UINT32_MAX) const;

    // The longest suffix of the match that something followed.
    Match continued(Match match) const;
    // The longest suffix of the match that occurs in more places.
    Match shorter(Match match) const;

    // The most frequent and the latest follower, and others while there is room.
    Followers followers(Match match) const;
    // The position after the first occurrence of the match.
    uint32_t first_end(Match match) const { return states_[match.state].first_end; }

  private:
    static constexpr uint32_t kNone = UINT32_MAX;

    struct State {
        uint32_t length;
        uint32_t link;
        uint32_t first_end;
        uint32_t total = 0;
        uint32_t edges = kNone; // the newest; each names the next
        uint32_t top = kNone;
        uint32_t latest = kNone;
    };

    struct Edge {
        uint32_t from;
        Token token;
        uint32_t to;
        uint32_t count;
        uint32_t next;
    };

    uint32_t find(uint32_t state, Token token) const;
    uint32_t add_edge(uint32_t state, Token token, uint32_t to);
    void count(uint32_t edge);
    uint32_t split(uint32_t state, uint32_t length);
    size_t slot_of(uint32_t state, Token token) const;
    void index_edge(uint32_t edge);

    std::vector<State> states_;
    std::vector<Edge> edges_;
    // An open hash table of the edges that are not the newest of their state, as most states
    // have only one.
    std::vector<uint32_t> table_;
    size_t n_indexed_ = 0;
    uint32_t last_ = 0;
};

} // namespace speculative

#pragma once

#include "store/ngram/ngram.h"

namespace speculative {

// Counts what follows each n-gram of a growing text. A node is an n-gram, its children are its
// followers, and it links to itself less its oldest token. One lookup so finds all four orders.
class CountTrie {
    struct Node {
        Token token;
        uint32_t suffix;
        uint32_t count = 0; // as a follower
        uint32_t total = 0; // of its followers
        uint32_t best = 0;
        uint32_t best_count = 0;
        uint32_t older = 0;     // sibling
        uint32_t youngest : 31; // child
        uint32_t branches : 1;  // it has several children, which are then also in `edges_`

        Node(Token own, uint32_t shorter) : token(own), suffix(shorter), youngest(0), branches(0) {}
    };

  public:
    // The longest n-gram that the trie has of the end of some text. It starts at the empty one.
    struct Place {
        uint32_t node = 0;
        uint32_t order = 0;
    };

    // What follows one n-gram. Of equal counts, the follower that is newer to it is the best, as
    // it mostly is in llama.cpp.
    class Followers {
      public:
        Followers(const CountTrie &trie, uint32_t node) : trie_(trie), node_(node) {}

        uint64_t total() const { return trie_.nodes_[node_].total; }
        uint32_t best_count() const { return trie_.nodes_[node_].best_count; }
        Follower best() const {
            return {trie_.nodes_[trie_.nodes_[node_].best].token, best_count()};
        }
        uint32_t count_of(Token token) const {
            return total() == 0 ? 0 : trie_.nodes_[trie_.child(node_, token)].count;
        }

        template <typename Visit>
        void for_each(const Visit &visit) const {
            uint32_t id = total() > 0 ? trie_.nodes_[node_].youngest : 0;
            for (; id != 0; id = trie_.nodes_[id].older) {
                if (trie_.nodes_[id].count > 0) {
                    visit(Follower{trie_.nodes_[id].token, trie_.nodes_[id].count});
                }
            }
        }

      private:
        const CountTrie &trie_;
        uint32_t node_;
    };

    CountTrie() { clear(); }

    // Keeps its memory.
    void clear();
    size_t n_nodes() const { return nodes_.size(); }

    // Counts `tokens` as following the text that led to `place`, and moves past them.
    Place count(Place place, TokenSpan tokens) { return insert(place, tokens, 1); }

    // The place from which to count what follows `context`, which is itself not counted.
    Place enter(TokenSpan context) { return insert({}, context, 0); }

    Place advance(Place place, Token token) const {
        for (;; place = shorter(place)) {
            if (const uint32_t next = child(place.node, token)) {
                return below(place, next);
            }
            if (place.order == 0) {
                return place;
            }
        }
    }

    Place shorter(Place place) const { return {nodes_[place.node].suffix, place.order - 1}; }

    Followers followers(Place place) const { return {*this, place.node}; }
    Followers find(const Ngram &ngram) const;

    // Calls `visit(ngram, followers)` for each n-gram that has any.
    template <typename Visit>
    void for_each(const Visit &visit) const {
        visit_below({}, {kNoToken, kNoToken, kNoToken, kNoToken}, visit);
    }

  private:
    struct Edge {
        uint32_t parent = 0;
        Token token = kNoToken;
        uint32_t child = 0;
    };

    Place below(Place place, uint32_t child) const {
        return place.order < kMaxOrder ? Place{child, place.order + 1}
                                       : Place{nodes_[child].suffix, kMaxOrder};
    }

    // 0 if there is none.
    uint32_t child(uint32_t parent, Token token) const {
        if (parent == 0) {
            return static_cast<size_t>(token) < unigrams_.size() ? unigrams_[token] : 0;
        }
        const Node &node = nodes_[parent];
        if (node.branches != 0) {
            return edges_[edge_of(parent, token)].child;
        }
        return nodes_[node.youngest].token == token ? node.youngest : 0;
    }

    // The edge's slot, or else the empty one that it would take.
    size_t edge_of(uint32_t parent, Token token) const {
        const uint64_t key = uint64_t{parent} << 32U | static_cast<uint32_t>(token);
        size_t index = key * 0x9E3779B97F4A7C15ULL >> edge_shift_;
        while (edges_[index].child != 0 &&
               (edges_[index].parent != parent || edges_[index].token != token)) {
            index = (index + 1) & (edges_.size() - 1);
        }
        return index;
    }

    template <typename Visit>
    void visit_below(Place place, Ngram ngram, const Visit &visit) const {
        if (followers(place).total() > 0) {
            visit(ngram, followers(place));
        }
        uint32_t id = place.order < kMaxOrder ? nodes_[place.node].youngest : 0;
        for (; id != 0; id = nodes_[id].older) {
            ngram[place.order] = nodes_[id].token;
            visit_below({id, place.order + 1}, ngram, visit);
        }
    }

    Place insert(Place place, TokenSpan tokens, uint32_t weight);
    uint32_t ensure_child(uint32_t parent, Token token);
    void add_edge(const Edge &edge);

    std::vector<Node> nodes_;        // 0 is the empty n-gram, whose counts stay 0
    std::vector<uint32_t> unigrams_; // its children, by token
    std::vector<Edge> edges_;        // a hash table, at most half full
    size_t n_edges_ = 0;
    unsigned edge_shift_ = 64;
};

} // namespace speculative

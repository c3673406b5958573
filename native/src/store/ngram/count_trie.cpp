#include "store/ngram/count_trie.h"

#include <algorithm>
#include <utility>

namespace speculative {
namespace {

constexpr unsigned kFirstEdgeBits = 8;

} // namespace

void CountTrie::clear() {
    nodes_.assign(1, {kNoToken, 0});
    unigrams_.clear();
    if (edges_.empty()) {
        edges_.resize(size_t{1} << kFirstEdgeBits);
        edge_shift_ = 64 - kFirstEdgeBits;
    }
    std::fill(edges_.begin(), edges_.end(), Edge{});
    n_edges_ = 0;
}

CountTrie::Place CountTrie::insert(Place place, TokenSpan tokens, uint32_t weight) {
    for (const Token token : tokens) {
        if (token == kNoToken) {
            place = {};
            continue;
        }
        const uint32_t longest = ensure_child(place.node, token);
        for (uint32_t id = place.node, next = longest; id != 0;) {
            Node &node = nodes_[id];
            Node &follower = nodes_[next];
            if (node.total < kMaxCount) {
                node.total += weight;
                follower.count += weight;
            }
            // Newer nodes have higher numbers.
            const bool leads = (uint64_t{follower.count} << 32U | next) >=
                               (uint64_t{node.best_count} << 32U | node.best);
            node.best = leads ? next : node.best;
            node.best_count = leads ? follower.count : node.best_count;
            id = node.suffix;
            next = follower.suffix;
        }
        place = below(place, longest);
    }
    return place;
}

// A node's suffix is made before it is, so that running out of memory leaves no loose link.
uint32_t CountTrie::ensure_child(uint32_t parent, Token token) {
    if (const uint32_t found = child(parent, token)) {
        return found;
    }
    Node made{token, parent == 0 ? 0 : ensure_child(nodes_[parent].suffix, token)};
    made.older = nodes_[parent].youngest;
    const auto id = static_cast<uint32_t>(nodes_.size());
    nodes_.push_back(made);
    if (parent == 0) {
        unigrams_.resize(std::max(unigrams_.size(), static_cast<size_t>(token) + 1));
        unigrams_[token] = id;
    } else if (made.older != 0) {
        if (nodes_[parent].branches == 0) {
            add_edge({parent, nodes_[made.older].token, made.older});
        }
        add_edge({parent, token, id});
        nodes_[parent].branches = 1;
    }
    nodes_[parent].youngest = id;
    return id;
}

void CountTrie::add_edge(const Edge &edge) {
    if (2 * ++n_edges_ > edges_.size()) {
        const auto old = std::exchange(edges_, std::vector<Edge>(2 * edges_.size()));
        --edge_shift_;
        for (const Edge &kept : old) {
            if (kept.child != 0) {
                edges_[edge_of(kept.parent, kept.token)] = kept;
            }
        }
    }
    edges_[edge_of(edge.parent, edge.token)] = edge;
}

CountTrie::Followers CountTrie::find(const Ngram &ngram) const {
    uint32_t node = child(0, ngram[0]);
    for (size_t i = 1; node != 0 && i < kMaxOrder && ngram[i] != kNoToken; ++i) {
        node = child(node, ngram[i]);
    }
    return {*this, node};
}

} // namespace speculative

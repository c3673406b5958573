#pragma once

#include "base/token.h"

#include <algorithm>

namespace speculative {

// A row of logits for each node of a draft.
using LogitRows = std::span<const std::span<const float>>;

// Guesses at what follows a token. Node 0 is that token, and a parent stands before its children.
// The target decodes the nodes in this order, so a node's index is its row in the batch.
class Draft {
  public:
    static constexpr int32_t kNoNode = -1;

    struct Node {
        Token token;
        int32_t parent;
        int32_t depth;
        const char *source = nullptr; // a static name
    };

    Draft() { reset(kNoToken); }

    void reset(Token root) { nodes_.assign(1, {root, kNoNode, 0}); }

    int32_t add(int32_t parent, Token token, const char *source = nullptr) {
        nodes_.push_back({token, parent, nodes_[parent].depth + 1, source});
        return last();
    }

    // Continues from the last node.
    void extend(TokenSpan tokens) {
        for (const Token token : tokens) {
            add(last(), token);
        }
    }

    // Names the source of the guesses that have none.
    void credit(const char *source) {
        for (Node &node : nodes_) {
            node.source = node.source == nullptr ? source : node.source;
        }
    }

    void truncate(size_t n_guesses) {
        if (n_guesses < this->n_guesses()) {
            nodes_.resize(n_guesses + 1);
        }
    }

    int32_t child(int32_t parent, Token token) const {
        for (int32_t node = parent + 1; node <= last(); ++node) {
            if (nodes_[node].parent == parent && nodes_[node].token == token) {
                return node;
            }
        }
        return kNoNode;
    }

    bool is_first_child(int32_t node) const { return !has_child_before(nodes_[node].parent, node); }
    bool is_leaf(int32_t node) const { return !has_child_before(node, last() + 1); }

    // Appends the guesses that lead to `node`, itself included.
    void append_path(int32_t node, Tokens &tokens) const {
        tokens.resize(tokens.size() + nodes_[node].depth);
        for (auto slot = tokens.rbegin(); node > 0; node = nodes_[node].parent) {
            *slot++ = nodes_[node].token;
        }
    }

    // As the ABI has it, where a parent of -1 is the root. Returns the number of guesses.
    size_t write(Token *guesses, int32_t *parents) const {
        for (size_t i = 0; i < n_guesses(); ++i) {
            guesses[i] = nodes_[i + 1].token;
            parents[i] = nodes_[i + 1].parent - 1;
        }
        return n_guesses();
    }

    const Node &operator[](size_t node) const { return nodes_[node]; }
    int32_t last() const { return static_cast<int32_t>(n_guesses()); }
    size_t n_guesses() const { return nodes_.size() - 1; }

  private:
    bool has_child_before(int32_t parent, int32_t end) const {
        return std::any_of(nodes_.begin() + parent + 1, nodes_.begin() + end,
                           [&](const Node &node) { return node.parent == parent; });
    }

    std::vector<Node> nodes_;
};

} // namespace speculative

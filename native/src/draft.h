#pragma once

#include "token.h"

namespace speculative {

// Guesses at what follows a token. Node 0 is that token, and a parent stands before its children.
// The target decodes the nodes in this order, so a node's index is its row in the batch.
class Draft {
  public:
    static constexpr int32_t kNoNode = -1;

    struct Node {
        Token token;
        int32_t parent;
        int32_t depth;
    };

    void reset(Token root) { nodes_.assign(1, {root, kNoNode, 0}); }

    int32_t add(int32_t parent, Token token) {
        nodes_.push_back({token, parent, nodes_[parent].depth + 1});
        return last();
    }

    // Continues from the last node.
    void extend(TokenSpan tokens) {
        for (const Token token : tokens) {
            add(last(), token);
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

    // Appends the guesses that lead to `node`, itself included.
    void append_path(int32_t node, Tokens &tokens) const {
        tokens.resize(tokens.size() + nodes_[node].depth);
        for (auto slot = tokens.rbegin(); node > 0; node = nodes_[node].parent) {
            *slot++ = nodes_[node].token;
        }
    }

    const Node &operator[](size_t node) const { return nodes_[node]; }
    int32_t last() const { return static_cast<int32_t>(n_guesses()); }
    size_t n_guesses() const { return nodes_.size() - 1; }

  private:
    std::vector<Node> nodes_{{kNoToken, kNoNode, 0}};
};

} // namespace speculative

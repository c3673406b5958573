#include "store/suffix_automaton.h"

#include <algorithm>

namespace speculative {
namespace {

// A token is counted for this many of the suffixes that it has followed before. Only text that
// repeats with a short period has more, and counting all would take quadratic time on it.
constexpr int kCountedSuffixes = 16;
constexpr size_t kInitialSlots = 256;

} // namespace

void SuffixAutomaton::clear() {
    states_.assign(1, {0, kNone, 0});
    edges_.clear();
    table_.assign(kInitialSlots, kNone);
    n_indexed_ = 0;
    last_ = 0;
}

void SuffixAutomaton::append(Token token) {
    const auto added = static_cast<uint32_t>(states_.size());
    const uint32_t length = states_[last_].length + 1;
    states_.push_back({length, 0, length});

    uint32_t state = last_;
    uint32_t edge = kNone;
    last_ = added;
    for (; state != kNone && (edge = find(state, token)) == kNone; state = states_[state].link) {
        count(add_edge(state, token, added));
    }
    if (state == kNone) {
        return;
    }
    uint32_t suffix = state;
    for (int hop = 0; hop < kCountedSuffixes && suffix != kNone; ++hop) {
        count(find(suffix, token));
        suffix = states_[suffix].link;
    }

    const uint32_t known = edges_[edge].to;
    if (states_[known].length == states_[state].length + 1) {
        states_[added].link = known;
        return;
    }
    const uint32_t clone = split(known, states_[state].length + 1);
    states_[added].link = clone;
    for (; state != kNone && edges_[edge = find(state, token)].to == known;
         state = states_[state].link) {
        edges_[edge].to = clone;
    }
}

// Gives the strings of `state` that are at most `length` long a state of their own.
uint32_t SuffixAutomaton::split(uint32_t state, uint32_t length) {
    const auto clone = static_cast<uint32_t>(states_.size());
    const State original = states_[state];
    states_.push_back({length, original.link, original.first_end, original.total});
    states_[state].link = clone;
    for (uint32_t edge = original.edges; edge != kNone; edge = edges_[edge].next) {
        const uint32_t copy = add_edge(clone, edges_[edge].token, edges_[edge].to);
        edges_[copy].count = edges_[edge].count;
        if (edge == original.top) {
            states_[clone].top = copy;
        }
        if (edge == original.latest) {
            states_[clone].latest = copy;
        }
    }
    return clone;
}

void SuffixAutomaton::count(uint32_t edge) {
    State &state = states_[edges_[edge].from];
    ++state.total;
    ++edges_[edge].count;
    state.latest = edge;
    if (state.top == kNone || edges_[edge].count >= edges_[state.top].count) {
        state.top = edge;
    }
}

size_t SuffixAutomaton::slot_of(uint32_t state, Token token) const {
    const uint64_t key = uint64_t{state} << 32U | static_cast<uint32_t>(token);
    const uint64_t hash = key * 0x9E3779B97F4A7C15ULL;
    return (hash >> 32U) * table_.size() >> 32U;
}

uint32_t SuffixAutomaton::find(uint32_t state, Token token) const {
    const uint32_t newest = states_[state].edges;
    if (newest == kNone || edges_[newest].token == token) {
        return newest;
    }
    if (edges_[newest].next == kNone) {
        return kNone;
    }
    for (size_t slot = slot_of(state, token);; slot = (slot + 1) & (table_.size() - 1)) {
        const uint32_t edge = table_[slot];
        if (edge == kNone || (edges_[edge].from == state && edges_[edge].token == token)) {
            return edge;
        }
    }
}

uint32_t SuffixAutomaton::add_edge(uint32_t state, Token token, uint32_t to) {
    const uint32_t previous = states_[state].edges;
    if (previous != kNone) {
        if (++n_indexed_ * 2 > table_.size()) {
            std::vector<uint32_t> old(table_.size() * 2, kNone);
            old.swap(table_);
            for (const uint32_t edge : old) {
                if (edge != kNone) {
                    index_edge(edge);
                }
            }
        }
        index_edge(previous);
    }
    edges_.push_back({state, token, to, 0, previous});
    return states_[state].edges = static_cast<uint32_t>(edges_.size() - 1);
}

void SuffixAutomaton::index_edge(uint32_t edge) {
    size_t slot = slot_of(edges_[edge].from, edges_[edge].token);
    while (table_[slot] != kNone) {
        slot = (slot + 1) & (table_.size() - 1);
    }
    table_[slot] = edge;
}

SuffixAutomaton::Match SuffixAutomaton::advance(Match match, Token token, uint32_t max_hops) const {
    for (uint32_t hops = 0;; ++hops) {
        if (const uint32_t edge = find(match.state, token); edge != kNone) {
            return {edges_[edge].to, match.length + 1};
        }
        if (match.state == 0) {
            return {};
        }
        match = hops < max_hops ? shorter(match) : Match{};
    }
}

SuffixAutomaton::Match SuffixAutomaton::shorter(Match match) const {
    const uint32_t link = match.state == 0 ? 0 : states_[match.state].link;
    return {link, states_[link].length};
}

SuffixAutomaton::Match SuffixAutomaton::continued(Match match) const {
    return states_[match.state].edges == kNone ? shorter(match) : match;
}

SuffixAutomaton::Followers SuffixAutomaton::followers(Match match) const {
    const State &state = states_[match.state];
    Followers found;
    found.total = state.total;
    const auto add = [&](uint32_t edge) {
        found.items[found.size++] = {edges_[edge].token, edges_[edge].count, edge == state.latest};
    };
    if (state.edges == kNone) {
        return found;
    }
    add(state.top);
    if (state.latest != state.top) {
        add(state.latest);
    }
    for (uint32_t edge = state.edges; edge != kNone && found.size < found.items.size();
         edge = edges_[edge].next) {
        if (edge != state.top && edge != state.latest) {
            add(edge);
        }
    }
    return found;
}

} // namespace speculative

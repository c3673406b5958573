// The suffix automaton agrees with a brute-force matcher.

#include "brute_force.h"
#include "check.h"
#include "store/suffix_automaton.h"

#include <algorithm>

using namespace speculative;

namespace {

void check_match(const SuffixAutomaton &automaton, SuffixAutomaton::Match match, const Tokens &text,
                 const Tokens &context) {
    const BruteMatch expected({text}, context);
    match = automaton.continued(match);
    CHECK(match.length == expected.length);
    const auto followers = automaton.followers(match);
    CHECK(followers.total == expected.total);
    CHECK(followers.size == std::min(followers.items.size(), expected.counts.size()));
    for (uint32_t i = 0; i < followers.size; ++i) {
        const auto &follower = followers.items[i];
        CHECK(follower.count == expected.counts.at(follower.token));
        CHECK(follower.latest == (follower.token == expected.latest));
    }
    for (const auto &[token, count] : expected.counts) {
        CHECK(count <= followers.items[0].count);
    }
}

void check_random_text(uint32_t seed) {
    std::mt19937 random(seed);
    const Token n_tokens = 4 + static_cast<Token>(seed % 20);
    SuffixAutomaton automaton;
    Tokens text;
    for (const Token token : random_text(random, 200, n_tokens)) {
        text.push_back(token);
        automaton.append(token);
        check_match(automaton, automaton.end(), text, text);
    }
    SuffixAutomaton::Match match;
    Tokens context;
    for (const Token token : random_text(random, 100, n_tokens, text)) {
        context.push_back(token);
        match = automaton.advance(match, token);
        check_match(automaton, match, text, context);
    }
}

// Counting every suffix would not end in any reasonable time on this.
void check_no_cap_on_periodic_text() {
    constexpr uint32_t kSize = 1000000;
    SuffixAutomaton automaton;
    for (uint32_t i = 0; i < kSize; ++i) {
        automaton.append(static_cast<Token>(i % 2));
    }
    const auto match = automaton.continued(automaton.end());
    CHECK(match.length == kSize - 2);
    CHECK(automaton.followers(match).items[0].token == 0);
}

} // namespace

int main() {
    for (uint32_t seed = 0; seed < 100; ++seed) {
        check_random_text(seed);
    }
    check_no_cap_on_periodic_text();
}

#include "plan/text_source.h"

namespace speculative {
namespace {

constexpr uint32_t kMaxHops = 32;
constexpr int kMatchesConsulted = 3;

} // namespace

Cursor TextSource::follow(TokenSpan text, size_t n_known) {
    if (n_known < automaton_.size()) {
        automaton_.clear();
    }
    while (automaton_.size() < text.size()) {
        automaton_.append(text[automaton_.size()]);
    }
    const auto match = automaton_.end();
    return {match.state, match.length};
}

Cursor TextSource::advance(const Cursor &cursor, TokenSpan text) const {
    const auto match = automaton_.advance({cursor[0], cursor[1]}, text[text.size() - 1], kMaxHops);
    return {match.state, match.length};
}

void TextSource::propose(const Cursor &cursor, TokenSpan /*text*/, Evidences &evidences) const {
    auto match = automaton_.continued({cursor[0], cursor[1]});
    for (int rank = 0; rank < kMatchesConsulted && match.length > 0; ++rank) {
        const auto followers = automaton_.followers(match);
        for (uint32_t i = 0; i < followers.size; ++i) {
            const auto &follower = followers.items[i];
            evidences.push_back(
                {follower.token, rank == 0 ? Witness::text : Witness::text_shorter,
                 match_features(match.length, follower.count, followers.total, follower.latest)});
        }
        match = automaton_.shorter(match);
    }
}

} // namespace speculative

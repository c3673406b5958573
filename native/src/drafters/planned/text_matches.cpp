#include "drafters/planned/text_matches.h"

namespace speculative {

void propose_matches(const SuffixAutomaton &automaton, SuffixAutomaton::Match match,
                     const EvidenceKind &longest, const EvidenceKind &shorter, Expansion expansion,
                     Evidences &evidences) {
    constexpr int kMatchesConsulted = 3;
    match = automaton.continued(match);
    for (int rank = 0; rank < kMatchesConsulted && match.length > 0; ++rank) {
        const auto followers = automaton.followers(match);
        for (uint32_t i = 0; i < followers.size; ++i) {
            auto [token, count, latest] = followers.items[i];
            if (expansion == Expansion::recency) {
                count = latest ? followers.total + 1 - followers.size : 1;
            }
            evidences.push_back({token, rank == 0 ? &longest : &shorter,
                                 match_features(match.length, count, followers.total,
                                                latest && expansion != Expansion::frequency)});
        }
        match = automaton.shorter(match);
    }
}

} // namespace speculative

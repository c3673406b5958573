#include "drafters/planned/recycling_source.h"

#include <algorithm>
#include <cmath>

namespace speculative {
namespace {

// What the target has found likely anywhere, and after the same last one, two and three tokens.
constexpr EvidenceKind kByOrder[] = {{"recycled_any", "recycled"},
                                     {"recycled_1", "recycled"},
                                     {"recycled_2", "recycled"},
                                     {"recycled_3", "recycled"}};
constexpr EvidenceKind kNeighbour{"neighbour", "recycled"}; // after the last wrong guesses
constexpr EvidenceKind kRunnerUp{"runner_up", "recycled"};  // one position earlier

// Stands for the chance of a guess that missed its parent's shortlist.
constexpr float kUnlikely = 0.01F;
// A token with less of a chance is not worth rating.
constexpr float kNegligible = 0.004F;

void propose_list(const Shortlist &list, const EvidenceKind &kind, float trust, float freshness,
                  Evidences &evidences) {
    for (const auto &[token, chance] : list) {
        if (chance >= kNegligible) {
            const float root = std::sqrt(chance);
            evidences.push_back({token,
                                 &kind,
                                 {1, std::log(chance) / 4, root, chance, trust, trust * root,
                                  freshness, freshness * root}});
        }
    }
}

} // namespace

void RecyclingSource::learn_logits(TokenSpan text, const Draft &draft, LogitRows logits) {
    scored_ = draft;
    scored_at_ = text.size();
    rows_.resize(logits.size());
    recycler_.next_step();
    const TokenSpan tail = text.last(std::min(text.size(), Recycler::kMaxOrder));
    // The likeliest rows go last, as the latest count most.
    for (int32_t node = draft.last(); node >= 0; --node) {
        context_.assign(tail.begin(), tail.end());
        draft.append_path(node, context_);
        rows_[node] = Shortlist::of_logits(logits[node]);
        recycler_.record(context_, rows_[node]);
    }
}

Cursor RecyclingSource::follow(TokenSpan text, size_t n_known) {
    neighbours_ = {};
    runners_up_ = {};
    if (scored_at_ != 0 && n_known == scored_at_ && text.size() > scored_at_) {
        int32_t node = 0;
        for (size_t i = scored_at_; node != Draft::kNoNode && i + 1 < text.size(); ++i) {
            node = scored_.child(node, text[i]);
        }
        if (node != Draft::kNoNode) {
            runners_up_ = rows_[node];
            gather_neighbours(node);
        }
    }
    scored_at_ = 0;
    return {0};
}

// A wrong guess is often one word for another, and what follows it is then still right.
void RecyclingSource::gather_neighbours(int32_t last_right) {
    weights_.assign(rows_.size(), 0);
    weights_[last_right] = 1;
    for (int32_t node = last_right + 1; node <= scored_.last(); ++node) {
        const auto &guess = scored_[node];
        weights_[node] =
            weights_[guess.parent] * (rows_[guess.parent].chance_of(guess.token) + kUnlikely);
        const auto ahead = static_cast<size_t>(guess.depth - scored_[last_right].depth - 1);
        if (weights_[node] > 0 && ahead < neighbours_.size()) {
            auto &[next, weight] = neighbours_[ahead];
            weight += weights_[node];
            next.blend(rows_[node], weights_[node] / weight);
        }
    }
}

Cursor RecyclingSource::advance(const Cursor &cursor, TokenSpan /*text*/) const {
    return {cursor[0] + 1};
}

void RecyclingSource::propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const {
    for (size_t order = 0; order <= Recycler::kMaxOrder; ++order) {
        if (const Recycler::Entry *entry = recycler_.find(text, order)) {

            const float freshness = 1 / static_cast<float>(1 + recycler_.step() - entry->step);
            propose_list(entry->next, kByOrder[order], saturating_log(entry->visits), freshness,
                         evidences);
        }
    }
    const uint32_t depth = cursor[0];
    const float first = depth == 0 ? 1 : 0;
    if (depth < neighbours_.size() && neighbours_[depth].weight > 0) {
        const auto &[next, weight] = neighbours_[depth];
        propose_list(next, kNeighbour, 1 + std::log(weight) / 4, first, evidences);
    }
    if (depth == 0) {
        const Token taken = text[text.size() - 1];
        const size_t before = evidences.size();
        propose_list(runners_up_, kRunnerUp, runners_up_.chance_of(taken), 0, evidences);
        evidences.erase(std::remove_if(evidences.begin() + static_cast<ptrdiff_t>(before),
                                       evidences.end(),
                                       [&](const Evidence &each) { return each.token == taken; }),
                        evidences.end());
    }
}

} // namespace speculative

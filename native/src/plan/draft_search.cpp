#include "plan/draft_search.h"

#include <algorithm>

namespace speculative {

void DraftSearch::truncate(size_t n_kept) {
    if (n_kept < text_.size()) {
        text_.resize(n_kept);
        n_followed_ = 0;
    }
    grown_at_ = 0;
}

void DraftSearch::follow(const Tokens &history, Token root, Span<Source *> sources,
                         AcceptanceModel &model) {
    // The last root is the one token of the text that the history may not have taken up.
    if (const size_t last = text_.size() - 1; !text_.empty()) {
        if (text_[last] != (last < history.size() ? history[last] : root)) {
            truncate(last);
        }
    }
    if (text_.size() <= history.size()) {
        text_.insert(text_.end(), history.begin() + static_cast<ptrdiff_t>(text_.size()),
                     history.end());
        text_.push_back(root);
    }
    learn(model);
    grown_at_ = 0;
    cursors_.clear();
    for (Source *source : sources) {
        cursors_.push_back(source->follow(text_, n_followed_));
    }
    n_followed_ = text_.size();
}

void DraftSearch::learn(AcceptanceModel &model) const {
    int32_t node = grown_at_ == 0 ? Draft::kNoNode : 0;
    for (size_t next = grown_at_; node != Draft::kNoNode && next < text_.size(); ++next) {
        model.learn(evidence_at(node), text_[next]);
        node = draft_.child(node, text_[next]);
    }
}

const Draft &DraftSearch::grow(Span<Source *> sources, const AcceptanceModel &model,
                               Planner &planner) {
    grown_at_ = text_.size();
    draft_.reset(text_.back());
    cursors_.resize(sources.size());
    evidences_.clear();
    evidence_ends_.clear();
    frontier_.clear();
    expand(0, 1, sources, model);
    while (!frontier_.empty() && planner.could_gain(frontier_.front().chance)) {
        std::pop_heap(frontier_.begin(), frontier_.end());
        const Guess guess = frontier_.back();
        frontier_.pop_back();
        planner.offer(guess.chance);
        expand(draft_.add(guess.parent, guess.token), guess.chance, sources, model);
    }
    return draft_;
}

void DraftSearch::expand(int32_t node, float chance, Span<Source *> sources,
                         const AcceptanceModel &model) {
    // The sources see the path to the node as the end of the text.
    draft_.append_path(node, text_);
    for (size_t i = 0; i < sources.size(); ++i) {
        if (node > 0) {
            const Cursor &before = cursors_[draft_[node].parent * sources.size() + i];
            cursors_.push_back(sources[i]->advance(before, text_));
        }
        sources[i]->propose(cursors_[node * sources.size() + i], text_, evidences_);
    }
    text_.resize(grown_at_);
    evidence_ends_.push_back(evidences_.size());

    model.rate(evidence_at(node), candidates_);
    const Candidate *best = nullptr;
    for (const Candidate &candidate : candidates_) {
        const auto index = static_cast<size_t>(candidate.token);
        if (index < draftable_.size() && draftable_[index] &&
            (best == nullptr || candidate.chance > best->chance)) {
            best = &candidate;
        }
    }
    if (best != nullptr) {
        frontier_.push_back({chance * best->chance, node, best->token});
        std::push_heap(frontier_.begin(), frontier_.end());
    }
}

Span<Evidence> DraftSearch::evidence_at(int32_t node) const {
    return Span(evidences_).slice(node == 0 ? 0 : evidence_ends_[node - 1], evidence_ends_[node]);
}

} // namespace speculative

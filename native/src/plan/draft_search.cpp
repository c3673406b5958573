#include "plan/draft_search.h"

#include <algorithm>

namespace speculative {
namespace {

constexpr EvidenceKind kForced{"unfitted", "grammar"}; // it is never weighed

} // namespace

void DraftSearch::truncate(size_t n_kept) {
    if (n_kept < text_.size()) {
        text_.resize(n_kept);
        n_followed_ = 0;
    }
    grown_at_ = 0;
}

void DraftSearch::follow(const Tokens &history, Token root, const Sources &sources,
                         AcceptanceModel &model) {
    // The last root is the one token of the text that the history may not have taken up.
    if (const size_t last = text_.size() - 1;
        !text_.empty() && text_[last] != (last < history.size() ? history[last] : root)) {
        truncate(last);
    }
    if (text_.size() <= history.size()) {
        text_.insert(text_.end(), history.begin() + static_cast<ptrdiff_t>(text_.size()),
                     history.end());
        text_.push_back(root);
    }
    learn(model);
    grown_at_ = 0;
    cursors_.clear();
    for (const auto &source : sources) {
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

const Draft &DraftSearch::grow(const Sources &sources, const AcceptanceModel &model,
                               Planner &planner, const DraftRequest &request) {
    grown_at_ = text_.size();
    draft_.reset(text_.back());
    cursors_.resize(sources.size());
    evidences_.clear();
    evidence_ends_.clear();
    frontier_.clear();
    size_t n_leaves = 1;
    const auto open = [&](int32_t node, float chance, Token forced) {
        expand(node, sources, model);
        if (forced >= 0) {
            evidences_.resize(evidence_ends_.back() = node == 0 ? 0 : evidence_ends_[node - 1]);
            ratings_.assign(1, {forced, 1, &kForced, 0, {}});
        }
        if (static_cast<size_t>(draft_[node].depth) < request.limit) {
            offer_children(node, chance,
                           n_leaves == request.tree.n_leaves && request.guide.function == nullptr);
        }
    };
    open(0, 1, ask(request.guide, 0, kNoToken));
    while (!frontier_.empty() && planner.could_gain(frontier_.front().chance)) {
        std::pop_heap(frontier_.begin(), frontier_.end());
        const Guess guess = frontier_.back();
        frontier_.pop_back();
        const bool branches = !draft_.is_leaf(guess.parent);
        if (branches && n_leaves == request.tree.n_leaves) {
            continue;
        }
        if (const Token next = ask(request.guide, guess.parent, guess.token);
            next != Guide::kForbidden) {
            n_leaves += branches ? 1 : 0;
            planner.offer(guess.chance);
            open(draft_.add(guess.parent, guess.token, guess.source), guess.chance, next);
        }
    }
    return draft_;
}

Token DraftSearch::ask(const Guide &guide, int32_t parent, Token token) {
    if (guide.function == nullptr) {
        return Guide::kFree;
    }
    path_.assign(1, draft_[0].token);
    draft_.append_path(parent, path_);
    path_.insert(path_.end(), token == kNoToken ? 0 : 1, token);
    return guide.ask(path_);
}

void DraftSearch::expand(int32_t node, const Sources &sources, const AcceptanceModel &model) {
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
    model.rate(evidence_at(node), ratings_);
}

void DraftSearch::offer_children(int32_t node, float chance, bool only_best) {
    const auto offer = [&](const Rating &rating) {
        frontier_.push_back({chance * rating.chance, node, rating.token, rating.kind->source});
        std::push_heap(frontier_.begin(), frontier_.end());
    };
    const Rating *best = nullptr;
    for (const Rating &rating : ratings_) {
        const auto index = static_cast<size_t>(rating.token);
        if (index >= draftable_.size() || !draftable_[index]) {
            continue;
        }
        if (!only_best) {
            offer(rating);
        } else if (best == nullptr || rating.chance > best->chance) {
            best = &rating;
        }
    }
    if (best != nullptr) {
        offer(*best);
    }
}

std::span<const Evidence> DraftSearch::evidence_at(int32_t node) const {
    return std::span(evidences_)
        .first(evidence_ends_[node])
        .subspan(node == 0 ? 0 : evidence_ends_[node - 1]);
}

} // namespace speculative

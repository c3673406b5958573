#include "drafters/planned/model_source.h"

#include <algorithm>
#include <cmath>

namespace speculative {
namespace {

constexpr EvidenceKind kModel{"model", "model"};
constexpr EvidenceKind kAlternative{"model_alternative", "model"}; // its runners-up

constexpr float kNegligible = 0.01F;
constexpr double kMemory = 0.98;
// A step without the drafter counts as this share of a hit, so that one which did badly is tried
// again now and then.
constexpr double kForgiveness = 0.02;
// So many plain steps are not worth saving up for.
constexpr double kPetty = 2;
constexpr uint32_t kOffPath = UINT32_MAX;

// The best rate that drafts of up to `limit` promise, if `agreement` of their guesses hold.
double promise(const ModelDrafter &drafter, const LikelyTokens &likely, Planner &planner,
               size_t position, size_t limit, double agreement) {
    planner.scale_draft_steps(drafter.cost_with(likely));
    double rate = 0;
    for (size_t n_guesses = 1; n_guesses <= limit; ++n_guesses) {
        planner.start(position, n_guesses, drafter.n_decodes(n_guesses));
        double chance = 1;
        for (size_t i = 0; i < n_guesses; ++i) {
            planner.offer(chance *= agreement);
        }
        rate = std::max(rate, planner.best_rate());
    }
    return rate;
}

} // namespace

bool ModelSource::is_promising(const ModelDrafter &drafter, Planner &planner) {
    return promise(drafter, drafter.likely_tokens(), planner, 0, drafter.max_draft(), 1) > 1;
}

bool ModelSource::consult(const DraftRequest &request, Token root, Planner &planner) {
    const double free_rate = planner.best_rate();
    const double agreement = hits_ / trials_;
    const size_t limit = std::min(request.limit, drafter_.max_draft());
    const double rate =
        promise(drafter_, likely_, planner, request.history.size(), limit, agreement);
    if (rate <= free_rate) {
        hits_ = hits_ * (1 - kForgiveness / 2) + kForgiveness;
        trials_ = trials_ * (1 - kForgiveness / 2) + kForgiveness;
        return false;
    }
    // Reading a long prompt pays only over a long answer, whose length nobody knows. So it waits
    // until waiting has cost as much as reading would.
    const double reading =
        static_cast<double>(drafter_.n_unread(request)) * planner.draft_step() * planner.row_cost();
    forgone_ += 1 - free_rate / rate;
    if (reading > forgone_ + kPetty) {
        return false;
    }
    forgone_ = 0;
    // One more guess takes a draft step and a row, in which time `rate` tokens could be made.
    const double worthwhile = rate * (planner.draft_step() + planner.row_cost()) / agreement;
    guesses_.reset(root);
    guessed_at_ = request.history.size() + 1;
    const OutputFocus focus(likely_.groups());
    drafter_.guess({request.seq, request.history, limit}, static_cast<float>(worthwhile), guesses_,
                   shortlists_);
    if (guesses_.n_guesses() == 0) {
        trials_ += 1;
    }
    return true;
}

void ModelSource::learn(TokenSpan actual) {
    bool hit = true;
    for (size_t i = 0; hit && i < std::min(actual.size(), guesses_.n_guesses()); ++i) {
        hit = guesses_[i + 1].token == actual[i];
        hits_ = hits_ * kMemory + (hit ? 1 : 0);
        trials_ = trials_ * kMemory + 1;
    }
}

Cursor ModelSource::follow(TokenSpan text, size_t n_known) {
    if (n_known >= guessed_at_) {
        learn(text.subspan(guessed_at_));
    }
    guesses_.truncate(0);
    likely_.follow(text, n_known);
    return {0};
}

Cursor ModelSource::advance(const Cursor &cursor, TokenSpan text) const {
    const uint32_t node = cursor[0];
    const bool on_path =
        node < guesses_.n_guesses() && guesses_[node + 1].token == text[text.size() - 1];
    return {on_path ? node + 1 : kOffPath};
}

void ModelSource::propose(const Cursor &cursor, TokenSpan /*text*/, Evidences &evidences) const {
    const uint32_t node = cursor[0];
    if (node >= guesses_.n_guesses()) {
        return;
    }
    const auto half_logit = [](double chance) {
        const double bounded = std::clamp(chance, 0.02, 0.98);
        return static_cast<float>(std::log(bounded / (1 - bounded)) / 2);
    };
    const float agreement = half_logit(hits_ / trials_);
    const Token guess = guesses_[node + 1].token;
    const Shortlist list = shortlists_.empty() ? Shortlist() : shortlists_[node];
    const float confidence = shortlists_.empty() ? agreement : half_logit(list.chance_of(guess));
    const float first = node == 0 ? 1 : 0;
    evidences.push_back({guess, &kModel, {1, confidence, agreement, first}});
    for (const auto &[token, chance] : list) {
        if (token != guess && chance >= kNegligible) {
            evidences.push_back({token,
                                 &kAlternative,
                                 {1, std::log(chance) / 4, std::sqrt(chance), agreement, first}});
        }
    }
}

} // namespace speculative

#include "plan/planner.h"

#include <algorithm>

namespace speculative {
namespace {

// Costs and chances are both estimates: a draft must promise this much more to be worth the risk.
constexpr double kCaution = 1.03;

} // namespace

Planner::Planner(const CostProfile &profile, const Options &setting)
    : row_cost_(profile.row_cost()),
      first_attention_(std::max(profile.cost(1) * setting.attention.of_step,
                                row_cost_ * setting.attention.of_row)),
      attention_(row_cost_ * setting.attention.of_row), draft_step_(profile.draft_step()),
      replays_(setting.replays) {
    for (size_t n_guesses = 0; n_guesses <= setting.max_guesses; ++n_guesses) {
        costs_.push_back(profile.cost(n_guesses + 1) * (n_guesses == 0 ? 1 : kCaution));
    }
}

void Planner::start(size_t position, size_t limit, double n_draft_steps) {
    row_extra_ = attention_ * static_cast<double>(position);
    first_extra_ = first_attention_ * static_cast<double>(position);
    single_ = costs_[0] + first_extra_;
    spent_ = n_draft_steps * draft_step();
    limit_ = std::min(limit, costs_.size() - 1);
    size_ = best_size_ = 0;
    expected_ = last_chance_ = 1;
    replay_ = 0;
    best_rate_ = 1 / (1 + spent_);
}

double Planner::cost(size_t n_guesses) const {
    return (costs_[n_guesses] + first_extra_ + row_extra_ * static_cast<double>(n_guesses)) /
           single_;
}

bool Planner::could_gain(double chance) const {
    double expected = expected_;
    for (size_t size = size_ + 1; size <= limit_; ++size) {
        expected += chance;
        if (expected > best_rate_ * (spent_ + cost(size) + replay_)) {
            return true;
        }
    }
    return false;
}

void Planner::offer(double chance) {
    if (replays_) {
        replay_ += (last_chance_ - chance) * cost(size_);
    }
    last_chance_ = chance;
    expected_ += chance;
    ++size_;
    const double rate = expected_ / (spent_ + cost(size_) + replay_);
    if (rate > best_rate_) {
        best_rate_ = rate;
        best_size_ = size_;
    }
}

} // namespace speculative

#include "plan/planner.h"

#include <algorithm>

namespace speculative {
namespace {

// Costs and chances are both estimates: a draft must promise this much more to be worth the risk.
constexpr double kCaution = 0.03;

// Whatever they cost, or nothing could be won where only a whole tile of rows pays.
constexpr size_t kAlwaysAllowed = 3;

} // namespace

Planner::Planner(const CostProfile &profile, const Options &setting)
    : profile_(profile), max_guesses_(setting.max_guesses), row_cost_(profile.row_cost()),
      first_attention_(std::max(profile.cost(1) * setting.attention.of_step,
                                row_cost_ * setting.attention.of_row)),
      attention_(row_cost_ * setting.attention.of_row), draft_step_(profile.draft_step()),
      replays_(setting.replays) {
    share_with(0);
}

void Planner::share_with(size_t n_other_rows) {
    n_other_rows_ = n_other_rows;
    while (costs_.size() <= n_other_rows + max_guesses_) {
        costs_.push_back(profile_.cost(costs_.size() + 1));
    }
}

double Planner::nanoseconds(size_t position, size_t n_guesses) const {
    const double attention = first_attention_ + attention_ * static_cast<double>(n_guesses);
    return profile_.cost(n_guesses + 1) + attention * static_cast<double>(position);
}

void Planner::start(size_t position, size_t limit, double n_draft_steps) {
    row_extra_ = attention_ * static_cast<double>(position);
    first_extra_ = first_attention_ * static_cast<double>(position) +
                   row_extra_ * static_cast<double>(n_other_rows_);
    single_ = costs_[n_other_rows_] + first_extra_;
    spent_ = n_draft_steps * draft_step();
    limit_ = std::min(limit, max_guesses_);
    while (limit_ > std::max(n_insisted_, kAlwaysAllowed) && cost(limit_) - cost(0) > most_stake_) {
        --limit_;
    }
    size_ = best_size_ = 0;
    expected_ = static_cast<double>(1 + n_other_rows_);
    last_chance_ = 1;
    replay_ = 0;
    best_rate_ = expected_ / (1 + spent_);
}

double Planner::cost(size_t n_guesses) const {
    // The margin is shared, as the batch is.
    const double caution =
        n_guesses == 0 ? 1 : 1 + kCaution / static_cast<double>(1 + n_other_rows_);
    return (costs_[n_other_rows_ + n_guesses] * caution + first_extra_ +
            row_extra_ * static_cast<double>(n_guesses)) /
           single_;
}

bool Planner::could_gain(double chance) const {
    if (size_ < std::min(n_insisted_, limit_)) {
        return true;
    }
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
    if (rate > best_rate_ || size_ <= n_insisted_) {
        best_rate_ = rate;
        best_size_ = size_;
    }
}

} // namespace speculative

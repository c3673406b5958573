#pragma once

#include "plan/cost_profile.h"

#include <cmath>
#include <vector>

namespace speculative {

// Finds how many of a step's guesses, offered from the likeliest down, are worth verifying.
// Costs are in plain steps and rates in tokens per plain step, so plain decoding has rate 1.
class Planner {
  public:
    struct Options {
        size_t max_guesses;
        AttentionShares attention;
        bool replays; // a rejection means decoding the accepted tokens again
    };

    Planner(const CostProfile &profile, const Options &setting);

    // The following steps share their batch with so many rows of other sequences. Those count as a
    // token each, so a guess is made only if it raises the rate of all together.
    void share_with(size_t n_other_rows);
    // The following steps verify at least so many guesses, if there are any.
    void insist_on(size_t n_guesses) { n_insisted_ = n_guesses; }

    // Beyond the first few, the guesses of the following steps add at most this to their cost.
    void limit_stake(double most) { most_stake_ = most; }

    // What a step alone would take.
    double nanoseconds(size_t position, size_t n_guesses) const;

    // Starts a step at `position` that can verify `limit` guesses and first has to decode
    // `n_draft_steps` times on the draft context.
    void start(size_t position, size_t limit, double n_draft_steps = 0);

    // Whether more guesses, none likelier than `chance`, could still raise the rate.
    bool could_gain(double chance) const;
    // `chance` is that of the guess and all before it on its path being accepted.
    void offer(double chance);

    size_t best_size() const { return best_size_; }
    double best_stake() const { return cost(best_size_) - cost(0); }
    double best_rate() const { return best_rate_; }

    // The following decodes of the draft context take this share of what the profile says.
    void scale_draft_steps(double share) { draft_step_ = share * profile_.draft_step(); }
    // What one decode of the draft context costs.
    double draft_step() const { return draft_step_ / single_; }
    // What one more row costs in a large batch.
    double row_cost() const { return (row_cost_ + row_extra_) / single_; }

  private:
    double cost(size_t n_guesses) const;

    CostProfile profile_;
    size_t max_guesses_;
    std::vector<double> costs_; // by number of rows less one, in nanoseconds
    double row_cost_;
    // For each position: what attention adds to the first row, and to each further one.
    double first_attention_;
    double attention_;
    double draft_step_;
    bool replays_;

    size_t n_other_rows_ = 0;
    size_t n_insisted_ = 0;
    double most_stake_ = HUGE_VAL;
    double first_extra_ = 0;
    double row_extra_ = 0;
    double single_ = 1;
    double spent_ = 0;
    size_t limit_ = 0;
    size_t size_ = 0;
    double expected_ = 1;
    double last_chance_ = 1;
    double replay_ = 0;
    size_t best_size_ = 0;
    double best_rate_ = 1;
};

} // namespace speculative

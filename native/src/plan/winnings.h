#pragma once

#include <algorithm>
#include <cstddef>

namespace speculative {

// What guessing has gained a request so far, in plain steps. Chances are fitted to all kinds of
// work, and one kind can belie them all: a translation copies a name, and never what follows it.
// So a request stakes little more than it has won, and cannot end far behind plain decoding.
class Winnings {
  public:
    // The most that the next step's guesses may add to its cost.
    double most_to_stake() const { return kAllowance + std::max(won_, 0.0); }

    void stake(double cost) { staked_ = cost; }
    void settle(size_t n_accepted) {
        won_ = std::max(won_ + static_cast<double>(n_accepted) - staked_, -kMostRemembered);
        staked_ = 0;
    }

  private:
    static constexpr double kAllowance = 0.75;
    static constexpr double kMostRemembered = 2; // of losses

    double won_ = 0;
    double staked_ = 0;
};

} // namespace speculative

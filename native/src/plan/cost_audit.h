#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace speculative {

// Now and then holds real steps against their planned costs. It compares batches with plain steps
// of the same moment, so a machine that is slower for all sizes raises no doubt.
class CostAudit {
  public:
    // The fewest guesses of a step that counts as a batch.
    static constexpr size_t kBatch = 3;

    enum class Wish : uint8_t { none, plain, batch };

    // What the next step should be, where the planner's own choices would never show an error.
    Wish wish() const;

    // `ratio` is the step's time over its planned cost.
    void record(size_t n_guesses, double ratio);

    bool has_found_error() const { return has_found_error_; }
    // The costs are new. Each error makes audits rarer, in case measuring does not help.
    void start_again();

  private:
    std::vector<double> plain_, batches_; // the latest ratios
    size_t n_steps_ = 0;                  // of this audit
    size_t n_to_skip_ = 0;
    size_t n_errors_ = 0;
    bool has_found_error_ = false;
};

} // namespace speculative

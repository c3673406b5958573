#pragma once

#include <map>
#include <string>

namespace speculative {

// What each position of context adds to a step.
struct AttentionShares {
    double of_row = 0;  // to each row, as a share of what one more row costs
    double of_step = 0; // at least, for reading the cache once, as a share of a plain step
};

// The nanoseconds that one model on one machine takes to decode batches of each size.
class CostProfile {
  public:
    // Reads what text() wrote, such as "1=41000000 2=52000000 draft=3100000".
    static CostProfile parse(const std::string &text);
    std::string text() const;

    // Noise only ever adds time, so the lowest measurement stands.
    void record(size_t n_rows, double nanoseconds);

    void set_draft_step(double nanoseconds) { draft_step_ = nanoseconds; }

    bool empty() const { return costs_.empty(); }
    // For a kernel whose costs are convex: each size up to `max_rows` on the lower hull of the
    // measurements, which takes out those that noise has raised.
    CostProfile smoothed(size_t max_rows) const;
    // Estimates sizes that were not measured, erring high.
    double cost(size_t n_rows) const;
    // What one more row costs in a large batch.
    double row_cost() const;
    // One decode of the draft context, or 0 if that was not measured.
    double draft_step() const { return draft_step_; }

  private:
    std::map<size_t, double> costs_;
    double draft_step_ = 0;
};

} // namespace speculative

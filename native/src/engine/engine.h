#pragma once

#include "engine/stepper.h"
#include "llama/contexts.h"
#include "llama/prior_index.h"

namespace speculative {

// The step on a target context, for both the driver and a host's own loop. All that could abort
// llama.cpp is checked here first.
class Engine {
  public:
    Engine(const speculative_host &host, std::shared_ptr<const Corpora> corpora, Config config);

    Contexts &contexts() { return contexts_; }
    const Contexts &contexts() const { return contexts_; }
    Context &target() { return contexts_.target(); }
    Stepper &stepper() { return stepper_; }
    const Stepper &stepper() const { return stepper_; }

    // If so, nothing here removes a sequence's tokens from the target.
    bool host_rolls_back() const { return host_rolls_back_; }

    // It may leave the draft context idle.
    void configure(Config config);

    // Whether real steps have shown the costs to be wrong.
    bool doubts_costs() {
        return contexts_.audit() != nullptr && contexts_.audit()->has_found_error();
    }
    // It does nothing where it cannot, as in a full context.
    void measure_costs_again();

    // Returns whether the target held exactly these tokens, so that its logits still apply.
    bool begin(SeqId seq, TokenSpan tokens);

    // The sequence's next draft, of at most `capacity` guesses, and a chain unless `may_branch`.
    // So many other sequences have yet to draft for the same batch.
    const Draft &draft(SeqId seq, Token root, size_t capacity, bool may_branch,
                       size_t n_to_come = 0);

    // Takes in a batch that the target has just decoded.
    void process(const Batch &batch);

    // Keeps the guesses up to `node` of the verified draft. Returns whether rolling back the rest
    // decoded anything.
    bool accept(SeqId seq, int32_t node);

    // Removes from the target whatever follows the sequence's tokens, with the same result.
    bool roll_back(SeqId seq);

  private:
    bool append(std::span<const Row> rows);
    void recycle(std::span<const Row> rows, size_t first_row);

    Contexts contexts_;
    PriorIndex prior_;
    bool host_rolls_back_;
    Stepper stepper_;
    std::vector<std::span<const float>> logits_;
};

} // namespace speculative

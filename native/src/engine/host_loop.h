#pragma once

#include "engine/driver.h"

namespace speculative {

// The engine as a host that decodes for itself sees it.
class HostLoop {
  public:
    explicit HostLoop(Driver &driver) : driver_(driver) {}

    // Returns how many guesses it wrote.
    size_t draft(SeqId seq, Token last, Token *guesses, size_t capacity);
    void process(const speculative_batch &batch);
    void accept(SeqId seq, size_t n_accepted);

  private:
    void check_run(Engine &engine, std::span<const Row> rows);

    Driver &driver_;
    Batch batch_;
    std::vector<SeqId> seen_;
};

} // namespace speculative

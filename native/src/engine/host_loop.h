#pragma once

#include "engine/engine.h"

namespace speculative {

// The engine as a host that decodes for itself sees it.
class HostLoop {
  public:
    explicit HostLoop(Engine &engine) : engine_(engine) {}

    // Returns how many guesses it wrote.
    size_t draft(SeqId seq, Token last, Token *guesses, size_t capacity);
    void process(const speculative_batch &batch);
    void accept(SeqId seq, size_t n_accepted);

  private:
    void check_run(Span<Row> rows);

    Engine &engine_;
    Batch batch_;
    std::vector<SeqId> seen_;
};

} // namespace speculative

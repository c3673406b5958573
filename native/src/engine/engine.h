#pragma once

#include "engine/lineup.h"
#include "speculative.h"

#include <random>

namespace speculative {

// Where a sequence's last draft stands.
enum class Phase : uint8_t {
    idle,     // there is none
    drafted,  // it was handed out and may be empty
    verified, // the target has decoded it, and it waits for its accept
};

struct Sequence {
    Tokens tokens; // what the target holds, without any guesses
    bool begun = false;
    Phase phase = Phase::idle;
    Draft draft;
    Drafter *author = nullptr;
    Tokens suggestion;
    uint64_t last_wanted = UINT64_MAX; // the value of stats.generated at which the request ends
    Sampling sampling;
    std::mt19937 random; // for rejection sampling
    speculative_stats stats{};
};

// The steps of speculation, the same for every kind and for both the driver and a host's own loop.
// All that could abort upstream is checked here first.
class Engine {
  public:
    Engine(const speculative_host &host, Config config);

    Contexts &contexts() { return contexts_; }
    Context &target() { return contexts_.target(); }
    const Lineup &lineup() const { return *lineup_; }

    void configure(Config config);

    // Checks the id.
    Sequence &sequence(SeqId seq);
    void check_tokens(TokenSpan tokens, Token lowest = 0);

    // Returns whether the target held exactly these tokens, so that its logits still apply.
    bool begin(SeqId seq, TokenSpan tokens);
    void set_request(SeqId seq, const speculative_request &request);
    void suggest(SeqId seq, TokenSpan tokens);

    // The sequence's next draft, of at most `capacity` guesses.
    const Draft &draft(SeqId seq, Token root, size_t capacity);

    // Takes in a batch that the target has just decoded.
    void process(const Batch &batch);

    // Keeps the guesses up to `node` of the verified draft. Returns whether rolling back the rest
    // decoded anything.
    bool accept(SeqId seq, int32_t node);

    // Removes from the target whatever follows the sequence's tokens, with the same result.
    bool roll_back(SeqId seq);

  private:
    size_t draft_limit(const Sequence &state, size_t capacity);
    void restart(SeqId seq, size_t n_kept);
    void append(Span<Row> rows);

    Config config_;
    Contexts contexts_;
    std::unique_ptr<Lineup> lineup_;
    std::vector<Sequence> sequences_;
};

} // namespace speculative

#pragma once

#include "drafters/chain.h"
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
    Request request;
    const char *last_source = ""; // of the token that the driver sampled last
    std::mt19937 random;          // for rejection sampling
    speculative_stats stats{};
};

// The steps of speculation, the same for every kind and for both the driver and a host's own loop.
// All that could abort upstream is checked here first.
class Engine {
  public:
    Engine(const speculative_host &host, std::shared_ptr<const Corpora> corpora, Config config);

    Contexts &contexts() { return contexts_; }
    Context &target() { return contexts_.target(); }
    const DrafterChain &chain() const { return *chain_; }

    void configure(Config config);
    void forget(const Scope &scope);
    bool has_files_to_save() { return knowledge_.caches().has_files_to_save(); }
    // Adds the text of every sequence so far to the dynamic cache file.
    void flush();
    // The scope's documents, oldest first, each ended by kNoToken.
    Tokens history(const std::string &scope);

    // Checks the id.
    Sequence &sequence(SeqId seq);
    void check_tokens(TokenSpan tokens, Token lowest = 0);

    // Returns whether the target held exactly these tokens, so that its logits still apply.
    bool begin(SeqId seq, TokenSpan tokens);
    void set_request(SeqId seq, Request request);
    void suggest(SeqId seq, TokenSpan tokens);

    // The sequence's next draft, of at most `capacity` guesses, and a chain unless `may_branch`.
    const Draft &draft(SeqId seq, Token root, size_t capacity, bool may_branch = false);

    // Takes in a batch that the target has just decoded.
    void process(const Batch &batch);

    // Keeps the guesses up to `node` of the verified draft. Returns whether rolling back the rest
    // decoded anything.
    bool accept(SeqId seq, int32_t node);

    // Removes from the target whatever follows the sequence's tokens, with the same result.
    bool roll_back(SeqId seq);

  private:
    size_t draft_room(const Sequence &state, size_t capacity);
    void close_requests();
    void open_requests();
    void restart(SeqId seq, size_t n_kept);
    bool append(Span<Row> rows);
    void recycle(Span<Row> rows, size_t first_row);

    Contexts contexts_;
    ScopeStore knowledge_;
    std::unique_ptr<DrafterChain> chain_;
    std::vector<Sequence> sequences_;
    std::vector<Span<float>> logits_;
};

} // namespace speculative

#pragma once

#include "drafters/chain.h"
#include "drafters/ngram_cache/caches.h"
#include "engine/scope_store.h"
#include "store/corpus/corpora.h"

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
    SharedScope scope;
    const char *last_source = ""; // of the token that the driver sampled last
    std::mt19937 random;          // for rejection sampling
    speculative_stats stats{};
};

// The step of speculation, the same for every kind and whoever verifies it: draft, verify, accept.
// It runs no target model, and it alone decides what a request may learn from.
class Stepper {
  public:
    // It supplies the environment's caches.
    Stepper(DrafterEnvironment environment, Config config);
    Stepper(const Stepper &) = delete;
    Stepper &operator=(const Stepper &) = delete;
    ~Stepper() = default;

    const DrafterChain &chain() const { return *chain_; }
    const Corpora &corpora() const { return *environment_.corpora; }
    std::span<const Sequence> sequences() const { return sequences_; }
    // Checks the id.
    Sequence &sequence(SeqId seq);
    const Sequence &sequence(SeqId seq) const { return const_cast<Stepper &>(*this).sequence(seq); }
    void check_tokens(TokenSpan tokens, Token lowest = 0) const;

    void configure(Config config);
    void forget(const Scope &scope);
    // The scope's documents, oldest first, each ended by kNoToken.
    Tokens history(const std::string &scope);
    bool has_files_to_save() const { return caches_.has_files_to_save(); }
    // Adds the text of every sequence so far to the dynamic cache file.
    void flush();

    void set_request(SeqId seq, Request request);
    void begin(SeqId seq, TokenSpan tokens);
    // A new text, which starts with so many tokens of the last.
    void restart(SeqId seq, size_t n_kept);

    // The sequence's next draft, of at most `room` guesses, and a chain unless `may_branch`.
    const Draft &draft(SeqId seq, Token root, size_t room, bool may_branch,
                       size_t n_other_rows = 0);
    // The draft's root joins the text, and its first guesses, if any, wait for accept().
    void verify(SeqId seq, size_t n_guesses);
    // Keeps the guesses up to `node`.
    void accept(SeqId seq, int32_t node);

  private:
    void build_chain(Config config);
    void open_request(SeqId seq, SharedScope scope);
    void close_requests();

    ScopeStore scopes_;
    Caches caches_;
    DrafterEnvironment environment_;
    std::vector<Sequence> sequences_;
    std::unique_ptr<DrafterChain> chain_;
};

// Throws if the sequence has a verified draft.
void require_no_verified_draft(const Sequence &state, SeqId seq);

} // namespace speculative

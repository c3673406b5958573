#pragma once

#include "engine/engine.h"
#include "llama/row_sampler.h"

namespace speculative {

// Speculation behind the two calls of a plain loop. It verifies a batch only when the last one is
// used up, samples a row only when asked, and rolls back once, as late as it can.
class Driver {
  public:
    Driver(const speculative_host &host, std::shared_ptr<const Corpora> corpora, Config config)
        : engine_(host, std::move(corpora), std::move(config)) {}

    const Engine &engine() const { return engine_; }
    // The only way for others to change the engine: the target is as plain decoding would leave it.
    Engine &settled();

    void begin(SeqId seq, TokenSpan tokens);
    void set_request(SeqId seq, Request request);
    void eval(SeqId seq, TokenSpan tokens, bool all_logits);
    Token sample(SeqId seq, llama_sampler *sampler);
    int32_t logits_row(SeqId seq);
    void suggest(SeqId seq, TokenSpan tokens);
    void flush();

    // A step for a host that samples for itself.
    const Draft &draft_tree(SeqId seq, Token last, size_t capacity);
    void decode_draft(SeqId seq);
    // Returns false unless that was the last thing done for this sequence.
    bool accept_decoded_draft(SeqId seq, size_t row);

    // The host's own loop has decoded or rolled back since settled(). Its last row of logits
    // follows the text of `owner`, or with -1 of no sequence.
    void drop_logits(SeqId owner) {
        logits_ = {};
        host_row_owner_ = owner;
    }

  private:
    // What the target's logits are for.
    struct Logits {
        SeqId seq = -1;
        int32_t row = -1;       // of the sequence's last token
        bool verifying = false; // the rows are the nodes of a draft that is not yet rolled back
        bool counted = false;   // as a step
        bool sampled = false;   // from this row
        bool is_hosts = false;  // to sample from and to accept
    };

    void settle();
    bool advance(SeqId seq, Token token);
    bool end_verification();
    void verify(SeqId seq, bool may_drop_guesses);
    void prefill(SeqId seq, TokenSpan tokens, bool all_logits);
    void decode(SeqId seq, uint64_t &nanoseconds);

    Engine engine_;
    Stepper &stepper_ = engine_.stepper();
    RowSampler sampler_{engine_.target()};
    Logits logits_;
    std::optional<SeqId> host_row_owner_;
    Batch batch_;
};

} // namespace speculative

#pragma once

#include "drafters/llama_cpp/model_drafter.h"

namespace speculative {

// The kinds that read the target's hidden states: MTP, EAGLE-3 and the DFlash family. They must
// see every batch of the target as it is decoded; what they miss is lost to their context.
class HeadDrafter : public ModelDrafter {
  public:
    HeadDrafter(const Config &config, const Kind &kind, const DrafterEnvironment &environment);

    double n_decodes(size_t n_guesses) const override;

    // Its context holds the target's text and no other.
    void enter_scope(SeqId /*seq*/, const SharedScope & /*scope*/) override {}
    void restart(SeqId seq, const Tokens &history, size_t n_kept) override;
    void observe(const Batch &batch) override;
    void guess(const DraftRequest &request, float worthwhile, Draft &draft,
               std::vector<Shortlist> &shortlists) override;
    void accept(SeqId seq, const Tokens &history, size_t n_accepted, bool own) override;

    Bytes save(SeqId seq) override;
    bool load(SeqId seq, ByteSpan state) override;

  private:
    void close_gap(SeqId seq, size_t position);
    void bridge(const Row &next);

    // EAGLE-3 pairs each position with the next token, so its context is one position behind.
    size_t lag_;

    std::vector<bool> lacks_last_state_; // by sequence
};

} // namespace speculative

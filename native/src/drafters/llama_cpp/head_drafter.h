#pragma once

#include "llama/private/common_speculative.h"
#include "llama/rollback.h"

namespace speculative {

// The kinds that read the target's hidden states: MTP, EAGLE-3 and the DFlash family. They must
// see every batch of the target as it is decoded; what they miss is lost to their context.
class HeadDrafter : public ModelDrafter {
  public:
    HeadDrafter(const Config &config, size_t n_max, Context &target, Context &draft,
                Rollback &rollback);

    size_t max_draft() const override { return speculative_.max_draft(); }
    double n_decodes(size_t n_guesses) const override;

    void restart(SeqId seq, const Tokens &history, size_t n_kept) override;
    void observe(const Batch &batch) override;
    void guess(const DraftRequest &request, float worthwhile, Draft &draft,
               std::vector<float> &confidences) override;
    void accept(SeqId seq, const Tokens &history, size_t n_accepted, bool own) override;
    Span<Candidate> odds(size_t index) override { return speculative_.odds(index); }
    Bytes save(SeqId seq) override;
    bool load(SeqId seq, Span<uint8_t> state) override;

  private:
    void close_gap(SeqId seq, size_t position);
    void bridge(const Row &next);

    std::string kind_;
    // EAGLE-3 pairs each position with the next token, so its context is one position behind.
    size_t lag_;
    Context &context_;
    Rollback &rollback_;
    CommonSpeculative speculative_;
    std::vector<bool> lacks_last_state_; // by sequence
};

} // namespace speculative

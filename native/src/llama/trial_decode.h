#pragma once

#include "llama/context.h"

namespace speculative {

// Lends a sequence of a context for trial decodes, then puts back its memory and the last logits.
class TrialDecode {
  public:
    // The decodes go round and round `text`, or take random tokens without one.
    explicit TrialDecode(Context &context, Tokens text = {});
    TrialDecode(const TrialDecode &) = delete;
    TrialDecode &operator=(const TrialDecode &) = delete;
    ~TrialDecode();

    SeqId seq() const { return seq_; }
    void clear() { context_.clear(seq_); }

    // Appends tokens and waits for the result. Returns the nanoseconds taken.
    uint64_t decode(size_t n_tokens, bool all_outputs);

  private:
    Context &context_;
    SeqId seq_;
    std::vector<uint8_t> saved_state_;
    std::vector<float> saved_logits_;
    Tokens text_;
    size_t n_taken_ = 0;
    uint32_t seed_ = 1;
};

} // namespace speculative

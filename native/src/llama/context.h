#pragma once

#include "base/batch.h"
#include "llama/private/graph_shelf.h"
#include "speculative.h"

#include <llama-cpp.h>
#include <string_view>

namespace speculative {

inline bool has_flag(const speculative_host &host, uint64_t flag) {
    return (host.flags & flag) != 0;
}

// With no special tokens added. The vocabulary must be able to spell the text.
Tokens tokenize(const llama_vocab *vocab, std::string_view text);

// A borrowed llama_context, and the one place where we decode on it.
class Context {
  public:
    // The last `n_spare` sequence ids are for the branches of trees.
    explicit Context(llama_context *context, uint32_t n_outputs_max = 0, uint32_t n_spare = 0);

    llama_context *raw() const { return context_; }
    const llama_model *model() const { return llama_get_model(context_); }
    const llama_vocab *vocab() const { return llama_model_get_vocab(model()); }
    llama_memory_t memory() const { return llama_get_memory(context_); }

    size_t n_vocab() const { return n_vocab_; }
    size_t n_positions() const { return llama_n_ctx_seq(context_); }
    size_t n_sequences() const { return llama_n_seq_max(context_) - n_spare_; }
    uint32_t n_spare() const { return n_spare_; }
    // The id that branch `branch` of a sequence's tree runs in.
    SeqId branch_sequence(SeqId seq, size_t branch) const {
        return branch == 0 ? seq : static_cast<SeqId>(n_sequences() + branch - 1);
    }
    size_t n_batch() const { return llama_n_batch(context_); }
    size_t n_outputs() const { return n_outputs_; }
    // The most rows, all with logits, that one pass of the model takes.
    size_t n_verifiable() const;
    // One past the last position that the memory holds.
    size_t n_held(SeqId seq) const { return llama_memory_seq_pos_max(memory(), seq) + 1; }

    // Whether it reads a hidden state with each token, as an MTP context does. Our own decodes
    // give it zeros.
    bool takes_state() const { return !zero_state_.empty(); }

    // Returns llama_decode's result: 0 on success. Each token also gets `embedding`, if any.
    int32_t try_decode(const Batch &batch, std::span<const float> embedding = {});
    void decode(const Batch &batch);
    // Decodes `tokens` from index `from` on, each at the position of its index.
    void replay(SeqId seq, TokenSpan tokens, size_t from);

    // Null if the last batch has no logits for that row.
    float *logits(int32_t row) const { return llama_get_logits_ith(context_, row); }

    void save(SeqId seq, llama_state_seq_flags flags, std::vector<uint8_t> &state) const;
    bool load(SeqId seq, llama_state_seq_flags flags, ByteSpan state);
    void clear(SeqId seq) { llama_memory_seq_rm(memory(), seq, -1, -1); }

  private:
    bool stage_zero_state(int32_t index);
    int32_t stage_token(const Row &row);

    llama_context *context_;
    size_t n_vocab_;
    size_t n_outputs_;
    uint32_t n_spare_;
    llama_batch_ext_ptr staged_;
    GraphShelf graphs_;
    Batch replayed_;
    std::vector<float> zero_state_;
};

} // namespace speculative

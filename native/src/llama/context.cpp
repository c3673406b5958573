#include "llama/context.h"

#include "base/error.h"
#include "llama/private/differences.h"
#include "llama/private/internals.h"

#include <algorithm>
#include <bit>

namespace speculative {

Tokens tokenize(const llama_vocab *vocab, std::string_view text) {
    Tokens tokens(3 * (text.size() + 1)); // a space may become the three bytes that mark it
    const int32_t count =
        llama_tokenize(vocab, text.data(), static_cast<int32_t>(text.size()), tokens.data(),
                       static_cast<int32_t>(tokens.size()), false, true);
    tokens.resize(std::max(count, 0));
    return tokens;
}

Context::Context(llama_context *context, uint32_t n_outputs_max, uint32_t n_spare)
    : context_(context), n_vocab_(llama_vocab_n_tokens(vocab())),
      n_outputs_(std::min<size_t>(
          {n_batch(), n_outputs_allowed(context), n_outputs_max == 0 ? n_batch() : n_outputs_max})),
      n_spare_(n_spare), staged_(llama_batch_ext_init(context)), graphs_(context),
      zero_state_(llama_model_n_embd_out(model())) {
    require(n_spare < llama_n_seq_max(context) && n_spare < kMaxBranches,
            SPECULATIVE_ERROR_ARGUMENT, "n_branch_seqs is ", n_spare, "; keep it below ",
            kMaxBranches, " and below the context's n_seq_max");
    require(n_spare == 0 || n_positions() == llama_n_ctx(context), SPECULATIVE_ERROR_INCOMPATIBLE,
            "branches share cells, so with n_branch_seqs the context needs kv_unified");
    llama_batch_ext_add_token(staged_.get(), 0, 0);
    if (!stage_zero_state(0)) {
        zero_state_.clear();
    }
}

bool Context::stage_zero_state(int32_t index) {
    const llama_embd state{zero_state_.data(), 1, zero_state_.size()};
    return stage_state(context_, staged_.get(), index, state);
}

size_t Context::n_verifiable() const {
    return std::min<size_t>(n_outputs_, llama_n_ubatch(context_));
}

int32_t Context::stage_token(const Row &row) {
    int32_t index = -1;
    for (size_t branch = 0; branch < kMaxBranches && row.branches >> branch != 0; ++branch) {
        if ((row.branches >> branch & 1U) == 0) {
            continue;
        }
        const SeqId seq = branch_sequence(row.seq, branch);
        if (index < 0) {
            index = llama_batch_ext_add_token(staged_.get(), seq, row.token);
        } else {
            llama_batch_ext_add_seq(staged_.get(), index, seq);
        }
    }
    return index;
}

int32_t Context::try_decode(const Batch &batch, std::span<const float> embedding) {
    llama_batch_ext *staged = staged_.get();
    llama_batch_ext_clear(staged);
    for (const Row &row : batch) {
        const int32_t index = stage_token(row);
        if (index < 0) {
            return -1;
        }
        llama_batch_ext_set_pos(staged, index, &row.position);
        llama_batch_ext_set_output_logits(staged, index, row.output);
        if (takes_state()) {
            stage_zero_state(index);
        }
        if (!embedding.empty()) {
            llama_batch_ext_set_embd_token(staged, index, {embedding.data(), 1, embedding.size()});
        }
    }
    if (!std::ranges::all_of(batch, &Row::output)) {
        return llama_process(context_, LLAMA_PROCESS_TYPE_DECODE, staged);
    }
    // Every branch of a tree runs through its first row.
    return graphs_.decode(
        staged, {batch.size(), static_cast<size_t>(std::popcount(batch.front().branches))});
}

void Context::decode(const Batch &batch) {
    const int32_t result = try_decode(batch);
    require(result == 0, SPECULATIVE_ERROR_DECODE, "llama_decode returned ", result, " for ",
            batch.size(), " tokens at position ", batch.front().position,
            result == 1 ? ": the context is full; raise n_ctx or shorten the text"
                        : "; llama.cpp's log has the cause");
}

void Context::replay(SeqId seq, TokenSpan tokens, size_t from) {
    for (; from < tokens.size(); from += n_batch()) {
        const size_t to = std::min(tokens.size(), from + n_batch());
        fill_batch(replayed_, seq, from, tokens.subspan(from, to - from), false);
        decode(replayed_);
    }
}

void Context::save(SeqId seq, llama_state_seq_flags flags, std::vector<uint8_t> &state) const {
    state.resize(llama_state_seq_get_size_ext(context_, seq, flags));
    const size_t written =
        llama_state_seq_get_data_ext(context_, state.data(), state.size(), seq, flags);
    require(written == state.size(), SPECULATIVE_ERROR_INTERNAL,
            "llama.cpp could not save sequence ", seq, "; its log has the cause");
}

bool Context::load(SeqId seq, llama_state_seq_flags flags, ByteSpan state) {
    return llama_state_seq_set_data_ext(context_, state.data(), state.size(), seq, flags) != 0;
}

} // namespace speculative

#include "llama/trial_decode.h"

#include "base/error.h"
#include "base/stopwatch.h"

#include <algorithm>

namespace speculative {
namespace {

// Sequence 0, unless it may share cells with others and would find no room for a copy of its own.
SeqId lendable_sequence(const Context &context) {
    size_t n_tokens = 0;
    SeqId empty = -1;
    for (SeqId seq = 0; static_cast<size_t>(seq) < context.n_sequences(); ++seq) {
        n_tokens += context.n_held(seq);
        empty = empty < 0 && context.n_held(seq) == 0 ? seq : empty;
    }
    if (n_tokens <= llama_n_ctx(context.raw()) || context.n_sequences() == 1 ||
        llama_model_is_recurrent(context.model())) {
        return 0;
    }
    require(empty >= 0, SPECULATIVE_ERROR_DECODE,
            "the context is too full for a trial decode; clear one of its sequences first");
    return empty;
}

// llama.cpp puts off copying a sequence into another's cache until the next decode, and would save
// the cells as they were before.
void finish_copies(Context &context, SeqId seq) {
    const llama_model *model = context.model();
    if (context.n_positions() == llama_n_ctx(context.raw()) || llama_model_is_recurrent(model)) {
        return;
    }
    const auto end = static_cast<llama_pos>(context.n_held(seq));
    std::vector<uint8_t> recurrent_state;
    if (llama_model_is_hybrid(model)) {
        context.save(seq, LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY, recurrent_state);
    }
    context.try_decode({{0, end, seq, true}}); // it copies even if there is no room for this
    if (!recurrent_state.empty()) {
        context.load(seq, LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY, recurrent_state);
    }
    llama_memory_seq_rm(context.memory(), seq, end, -1);
}

} // namespace

TrialDecode::TrialDecode(Context &context, Tokens text)
    : context_(context), seq_(lendable_sequence(context)), text_(std::move(text)) {
    bool in_use = false;
    for (size_t seq = 0; seq < context.n_sequences(); ++seq) {
        in_use = in_use || context.n_held(static_cast<SeqId>(seq)) > 0;
    }
    if (const float *logits = in_use ? context.logits(-1) : nullptr) {
        saved_logits_.assign(logits, logits + context.n_vocab());
    }
    if (context.n_held(seq_) > 0) {
        finish_copies(context, seq_);
        context.save(seq_, LLAMA_STATE_SEQ_FLAGS_NONE, saved_state_);
    }
    clear();
}

TrialDecode::~TrialDecode() {
    clear();
    if (!saved_state_.empty()) {
        context_.load(seq_, LLAMA_STATE_SEQ_FLAGS_NONE, saved_state_);
    }
    if (float *logits = saved_logits_.empty() ? nullptr : context_.logits(-1)) {
        std::copy(saved_logits_.begin(), saved_logits_.end(), logits);
    }
}

uint64_t TrialDecode::decode(size_t n_tokens, bool all_outputs) {
    Tokens tokens(n_tokens);
    for (Token &token : tokens) {
        seed_ = seed_ * 1664525U + 1013904223U;
        token = text_.empty() ? static_cast<Token>((seed_ >> 8U) % context_.n_vocab())
                              : text_[n_taken_++ % text_.size()];
    }
    Batch batch;
    fill_batch(batch, seq_, context_.n_held(seq_), tokens, all_outputs);
    uint64_t elapsed = 0;
    {
        const Stopwatch stopwatch(elapsed);
        context_.decode(batch);
        llama_synchronize(context_.raw());
    }
    return elapsed;
}

} // namespace speculative

#include "drafters/llama_cpp/head_drafter.h"

#include "base/error.h"
#include "llama/model_facts.h"
#include "llama/private/differences.h"
#include "llama/trial_decode.h"

#include <algorithm>
#include <utility>

namespace speculative {

HeadDrafter::HeadDrafter(const Config &config, const Kind &kind,
                         const DrafterEnvironment &environment)
    : ModelDrafter(config, kind, environment), lag_(kind.model == DraftModel::eagle3 ? 1 : 0),
      lacks_last_state_(context_.n_sequences()) {
    // llama.cpp goes by the model, whichever DFlash kind is named.
    if (is_lilicorr(context_.model())) {
        // It decodes a whole block however short the draft, and aborts if that must be split.
        const int64_t block = ModelFacts::of_model(context_.model()).block_size;
        require(std::cmp_less_equal(block, context_.n_verifiable()), SPECULATIVE_ERROR_INCOMPATIBLE,
                "draft-lilicorr decodes ", block,
                " tokens at once, but n_ubatch or n_outputs_max is ", context_.n_verifiable(),
                "; raise n_batch and n_ubatch, or n_outputs_max");
    }
    // llama.cpp aborts if it reads hidden states before the target has made room for them.
    TrialDecode(environment.contexts->target()).decode(1, false);
}

double HeadDrafter::n_decodes(size_t /*n_guesses*/) const {
    // Each makes its longest draft whatever it is asked for; DFlash in one larger batch.
    const auto longest = static_cast<double>(max_draft());
    return kind_.is_stepwise ? longest : 1 + longest / 4;
}

void HeadDrafter::restart(SeqId seq, const Tokens &history, size_t n_kept) {
    rollback_.undo(seq, n_kept);
    if (kind_.model == DraftModel::mtp && n_kept < history.size()) {
        // llama.cpp would carry the last hidden row of one request into the next.
        speculative_.set_state(seq, std::vector<uint8_t>(speculative_.state(seq).size()));
    }
    speculative_.begin(seq, {});
}

// llama.cpp refuses a batch that skips positions, unless the sequence is empty.
void HeadDrafter::close_gap(SeqId seq, size_t position) {
    if (context_.n_held(seq) + lag_ < position) {
        context_.clear(seq);
    }
}

// For an attention-only target, llama.cpp does not save the state that EAGLE-3 needs to catch up.
// One position without it costs less than the gap, which would cost the whole context.
void HeadDrafter::bridge(const Row &next) {
    if (lacks_last_state_[next.seq] &&
        context_.n_held(next.seq) + 1 == static_cast<size_t>(next.position)) {
        // Given no state at all, it would read whatever its input buffer holds.
        const std::vector<float> zeros(llama_model_n_embd(context_.model()));
        context_.try_decode({{next.token, next.position - 1, next.seq, false}}, zeros);
    }
    lacks_last_state_[next.seq] = false;
}

void HeadDrafter::observe(const Batch &batch) {
    for_each_run(batch, [&](std::span<const Row> rows) {
        bridge(rows[0]);
        close_gap(rows[0].seq, rows[0].position);
    });
    if (!speculative_.process(batch)) {
        // Drafts get worse for a while, but the target's output does not depend on them.
        for_each_run(batch, [&](std::span<const Row> rows) { context_.clear(rows[0].seq); });
    }
}

void HeadDrafter::guess(const DraftRequest &request, float /*worthwhile*/, Draft &draft,
                        std::vector<Shortlist> &shortlists) {
    shortlists.clear();
    const size_t position = request.history.size();
    close_gap(request.seq, position);
    draft.extend(speculative_.draft(request, position, draft[0].token));
    rollback_.undo(request.seq, position);
}

void HeadDrafter::accept(SeqId seq, const Tokens &history, size_t n_accepted, bool /*own*/) {
    speculative_.accept(seq, n_accepted);
    rollback_.undo(seq, history.size() - lag_);
}

Bytes HeadDrafter::save(SeqId seq) {
    const Bytes pending = speculative_.state(seq);
    Bytes memory;
    context_.save(seq, LLAMA_STATE_SEQ_FLAGS_NONE, memory);
    Bytes state;
    append_bytes(state, uint64_t{pending.size()});
    append_span(state, pending);
    append_span(state, memory);
    return state;
}

bool HeadDrafter::load(SeqId seq, ByteSpan state) {
    uint64_t n_pending = 0;
    if (!take_bytes(state, n_pending) || n_pending > state.size() ||
        !context_.load(seq, LLAMA_STATE_SEQ_FLAGS_NONE, state.subspan(n_pending))) {
        return false;
    }
    speculative_.set_state(seq, Bytes(state.begin(), state.begin() + n_pending));
    lacks_last_state_[seq] = lag_ > 0 && n_pending == 0;
    return true;
}

} // namespace speculative

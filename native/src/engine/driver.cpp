#include "engine/driver.h"

#include "base/error.h"
#include "base/stopwatch.h"

#include <algorithm>
#include <utility>

namespace speculative {

Engine &Driver::settled() {
    settle();
    return engine_;
}

void Driver::flush() {
    if (stepper_.has_files_to_save()) {
        settle(); // accepted guesses only join the text then
        stepper_.flush();
    }
}

void Driver::suggest(SeqId seq, TokenSpan tokens) {
    Sequence &state = stepper_.sequence(seq);
    stepper_.check_tokens(tokens);
    state.suggestion.assign(tokens.begin(), tokens.end());
}

void Driver::begin(SeqId seq, TokenSpan tokens) {
    stepper_.sequence(seq);
    settle();
    const bool others = logits_.seq >= 0 && logits_.seq != seq;
    const size_t n_held = engine_.target().n_held(seq);
    const Sequence &state = stepper_.sequence(seq);
    if (!std::ranges::equal(state.tokens, tokens)) {
        host_row_owner_.reset();
    }
    const bool logits_apply = engine_.begin(seq, tokens) && host_row_owner_.value_or(seq) == seq;
    // Unless it had to decode, the last logits are whichever the host or we left.
    logits_ = logits_apply && (!others || n_held > tokens.size()) ? Logits{seq} : Logits{};
}

void Driver::set_request(SeqId seq, Request request) {
    stepper_.sequence(seq);
    if (logits_.seq == seq && logits_.verifying) {
        settle(); // the last request's output ends with the guesses that were accepted
    }

    stepper_.set_request(seq, std::move(request));
}

void Driver::eval(SeqId seq, TokenSpan tokens, bool all_logits) {
    Sequence &state = stepper_.sequence(seq);
    stepper_.check_tokens(tokens);
    require(!engine_.host_rolls_back(), SPECULATIVE_ERROR_CALL_ORDER,
            "the driver must roll back for itself; drop SPECULATIVE_HOST_OWN_ROLLBACK");
    const bool current = logits_.seq == seq;
    if (tokens.empty() || (current && tokens.size() == 1 && advance(seq, tokens[0]))) {
        return;
    }
    Context &target = engine_.target();
    require(!all_logits || std::min(tokens.size(), target.n_batch()) <= target.n_outputs(),
            SPECULATIVE_ERROR_ARGUMENT, "the context keeps logits for ", target.n_outputs(),
            " tokens of a batch; raise n_outputs_max or evaluate fewer at a time");
    if (!current || !logits_.verifying) {
        require_no_verified_draft(state, seq);
    }
    require((target.n_held(seq) == 0) == state.tokens.empty(), SPECULATIVE_ERROR_CALL_ORDER,
            "the host changed the memory of sequence ", seq, "; call speculative_begin first");

    const bool is_step = current && logits_.sampled && tokens.size() == 1;
    // Measuring overwrites the logits, as a prompt is about to.
    if (!is_step && engine_.doubts_costs()) {
        settled().measure_costs_again();
    }
    end_verification();
    logits_ = {};
    state.begun = true;
    if (is_step) {
        engine_.draft(seq, tokens[0], SIZE_MAX, true);
        verify(seq, true);
    } else {
        prefill(seq, tokens, all_logits);
    }
}

bool Driver::advance(SeqId seq, Token token) {
    Sequence &state = stepper_.sequence(seq);
    const int32_t node = logits_.verifying ? state.draft.child(logits_.row, token) : Draft::kNoNode;
    if (node == Draft::kNoNode) {
        return false;
    }
    logits_.row = node;
    logits_.sampled = false;
    ++state.stats.accepted;
    return true;
}

const Draft &Driver::draft_tree(SeqId seq, Token last, size_t capacity) {
    stepper_.sequence(seq);
    settle();
    if (engine_.doubts_costs()) {
        engine_.measure_costs_again();
        drop_logits(-1);
    }
    return engine_.draft(seq, last, capacity, true);
}

void Driver::decode_draft(SeqId seq) {
    Sequence &state = stepper_.sequence(seq);
    require(state.phase == Phase::drafted, SPECULATIVE_ERROR_CALL_ORDER, "sequence ", seq,
            " has no draft to decode; call speculative_draft_tree first");
    settle();
    require(engine_.target().n_held(seq) == state.tokens.size(), SPECULATIVE_ERROR_CALL_ORDER,
            "the host changed the memory of sequence ", seq, "; call speculative_begin first");
    logits_ = {};
    verify(seq, false);
    logits_.is_hosts = logits_.counted = true;
    ++state.stats.steps;
    ++state.stats.generated;
}

bool Driver::accept_decoded_draft(SeqId seq, size_t row) {
    Sequence &state = stepper_.sequence(seq);
    if (logits_.seq != seq || !logits_.verifying || !logits_.is_hosts) {
        return false;
    }
    require(row <= state.draft.n_guesses(), SPECULATIVE_ERROR_ARGUMENT, "the draft has rows 0 to ",
            state.draft.n_guesses(), "; give that of the last right guess");
    logits_.row = static_cast<int32_t>(row);
    state.stats.accepted += state.draft[logits_.row].depth;
    state.stats.generated += state.draft[logits_.row].depth;
    settle();
    return true;
}

void Driver::verify(SeqId seq, bool may_drop_guesses) {
    Sequence &state = stepper_.sequence(seq);
    const Draft &draft = state.draft;
    {
        const Stopwatch stopwatch(state.stats.draft_ns);
        engine_.contexts().tree_layout().lay_out(seq, state.tokens.size(), draft, batch_);
    }
    try {
        const size_t position = state.tokens.size();
        const uint64_t before = state.stats.verify_ns;
        decode(seq, state.stats.verify_ns);
        stepper_.chain().for_each([&](Drafter &drafter) {
            drafter.timed(position, batch_.size() - 1, state.stats.verify_ns - before);
        });
    } catch (const Error &) {
        // Other sequences, or an image, can use more cells than positions show.
        if (!may_drop_guesses || batch_.size() == 1 || !state.begun) {
            throw;
        }
        batch_.resize(1);
        batch_[0].branches = 1;
        decode(seq, state.stats.verify_ns);
    }
    logits_ = {seq, 0, state.phase == Phase::verified};
}

void Driver::prefill(SeqId seq, TokenSpan tokens, bool all_logits) {
    Sequence &state = stepper_.sequence(seq);
    state.phase = Phase::idle;
    const size_t n_batch = engine_.target().n_batch();
    for (size_t from = 0; from < tokens.size(); from += n_batch) {
        const TokenSpan chunk = tokens.subspan(from, std::min(tokens.size() - from, n_batch));
        fill_batch(batch_, seq, state.tokens.size(), chunk, all_logits);
        decode(seq, state.stats.prompt_ns);
    }
    logits_ = {seq, static_cast<int32_t>(batch_.size()) - 1};
}

void Driver::decode(SeqId seq, uint64_t &nanoseconds) {
    try {
        const Stopwatch stopwatch(nanoseconds);
        engine_.target().decode(batch_);
        llama_synchronize(engine_.target().raw());
    } catch (const Error &) {
        stepper_.sequence(seq).phase = Phase::idle;
        engine_.roll_back(seq);
        throw;
    }
    host_row_owner_.reset();
    engine_.process(batch_);
}

int32_t Driver::logits_row(SeqId seq) {
    stepper_.sequence(seq);
    require(logits_.seq == seq, SPECULATIVE_ERROR_CALL_ORDER,
            "the target's logits are not those of sequence ", seq,
            "; call speculative_eval with its next token first");
    return logits_.row;
}

Token Driver::sample(SeqId seq, llama_sampler *sampler) {
    const int32_t row = logits_row(seq);
    Sequence &state = stepper_.sequence(seq);
    speculative_stats &stats = state.stats;
    const Stopwatch stopwatch(stats.sample_ns);
    // Drawn guesses form a chain, so the one after row `row` is guess `row`.
    const bool guessed = logits_.verifying && row < state.draft.last() && state.author != nullptr;
    const auto odds = guessed ? state.author->odds(row) : std::span<const Candidate>();
    const Token token = odds.empty()
                            ? sampler_.sample(sampler, row)
                            : sampler_.sample_by_rejection(sampler, row, state.draft[row + 1].token,
                                                           odds, state.random);
    const int32_t node = logits_.verifying ? state.draft.child(row, token) : Draft::kNoNode;
    state.last_source = node == Draft::kNoNode ? "" : state.draft[node].source;
    ++stats.generated;
    stats.steps += logits_.counted ? 0 : 1;
    logits_.counted = logits_.sampled = true;
    return token;
}

// Returns whether the batch's logits are still there.
bool Driver::end_verification() {
    if (!logits_.verifying) {
        return false;
    }
    Logits after = std::exchange(logits_, {});
    const bool decoded = engine_.accept(after.seq, after.row);
    after.verifying = false;
    after.row = decoded ? -1 : after.row;
    logits_ = after;
    return !decoded;
}

void Driver::settle() {
    const bool logits_remain = end_verification();
    engine_.contexts().tree_layout().release();
    // Such a host may since have decoded rows of its own.
    if (!logits_remain || engine_.host_rolls_back()) {
        logits_.row = -1;
        return;
    }
    // After a plain step the first row is also the last, and hosts read either.
    const Context &target = engine_.target();
    const float *current = target.logits(logits_.row);
    for (const int32_t row : {0, -1}) {
        float *logits = target.logits(row);
        if (current != nullptr && logits != nullptr && logits != current) {
            std::copy_n(current, target.n_vocab(), logits);
        }
    }
    logits_.row = -1;
}

} // namespace speculative

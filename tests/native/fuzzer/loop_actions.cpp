// A loop that the host owns, and what a host does to the target behind the handle's back.

#include "../check.h"
#include "host.h"

#include <algorithm>

namespace {

void add_rows(std::vector<Row> &rows, int32_t seq, size_t position, const Tokens &tokens,
              bool all_outputs) {
    for (const int32_t token : tokens) {
        rows.push_back({token, static_cast<int32_t>(position++), seq, all_outputs});
    }
    rows.back().output = true;
}

bool report(Host &host, const std::vector<Row> &rows, bool valid) {
    Tokens tokens;
    Tokens positions;
    Tokens seq_ids;
    std::vector<int8_t> outputs;
    for (const Row &row : rows) {
        tokens.push_back(row.token);
        positions.push_back(row.position);
        seq_ids.push_back(row.seq);
        outputs.push_back(static_cast<int8_t>(row.output));
    }
    if (host.spoil()) {
        (host.dice.one_in(2) ? positions : seq_ids)[host.dice.below(rows.size())] =
            host.dice.pick({-1, INT32_MAX, INT32_MIN});
    }
    speculative_batch batch{};
    batch.n_tokens = host.spoil() ? host.dice.pick({0U, UINT32_MAX}) : rows.size();
    batch.tokens = host.tokens(tokens);
    batch.positions = host.pointer(positions.data());
    batch.seq_ids = host.pointer(seq_ids.data());
    batch.outputs = host.pointer(outputs.data());
    return CALL(host, valid, speculative_process_batch, host.handle(), host.sized(batch));
}

// Returns false, having lost track of the rows' sequences, unless both steps succeed.
bool decode_and_report(Host &host, const std::vector<Row> &rows) {
    if (host.has_driven) {
        settle(host);
    }
    const bool valid = std::all_of(rows.begin(), rows.end(),
                                   [&](const Row &row) { return host.sequences[row.seq].trusted; });
    host.logits_of = -1;
    host.logits_vouched = false;
    host.last_batch = rows;
    if (decode(host.target.get(), rows) &&
        (report(host, rows, valid) || report(host, rows, valid))) {
        return true;
    }
    for (const Row &row : rows) {
        host.lose_track(row.seq);
    }
    return false;
}

void draft(Host &host) {
    Sequence &state = host.current();
    const int32_t last = host.dice.text(1, state.text.empty() ? 0 : state.text.back())[0];
    Tokens guesses(host.dice.pick({0, 1, 3, 16, 16, 200}));
    uint32_t n_guesses = UINT32_MAX;
    if (!CALL(host, host.is_ready() && state.begun, speculative_draft, host.handle(), host.seq_id(),
              host.spoil() ? host.dice.pick({-1, kVocabulary}) : last, guesses.data(),
              guesses.size(), host.pointer(&n_guesses))) {
        CHECK(n_guesses == UINT32_MAX);
        return;
    }
    CHECK(n_guesses <= guesses.size());
    state.drafted = {last};
    state.drafted.insert(state.drafted.end(), guesses.begin(), guesses.begin() + n_guesses);
}

// Decodes the drafts of as many sequences as fit one batch.
void verify(Host &host) {
    std::vector<Row> rows;
    std::vector<std::pair<int32_t, size_t>> first_rows;
    for (size_t id = 0; id < host.sequences.size(); ++id) {
        Sequence &state = host.sequences[id];
        if (!state.drafted.empty() && rows.size() + state.drafted.size() <= host.n_outputs()) {
            if (host.dice.one_in(8)) {
                state.drafted.resize(1 + host.dice.below(state.drafted.size()));
            }
            first_rows.emplace_back(id, rows.size());
            add_rows(rows, id, state.text.size(), state.drafted, true);
        }
    }
    const bool reported = !rows.empty() && decode_and_report(host, rows);
    for (const auto &[id, row] : first_rows) {
        Sequence &state = host.sequences[id];
        if (reported) {
            state.text.push_back(state.drafted[0]);
            state.verified.assign(state.drafted.begin() + 1, state.drafted.end());
            host.check_logits(id, state.text, row);
        }
        state.drafted.clear();
    }
}

void accept(Host &host) {
    Sequence &state = host.current();
    const uint32_t n_verified = state.verified.size();
    const uint32_t n_accepted = state.trusted && host.spoil()
                                    ? host.dice.pick({n_verified + 1, 65536U, UINT32_MAX})
                                    : host.dice.below(n_verified + 1);
    if (CALL(host, state.trusted && n_verified > 0, speculative_accept, host.handle(),
             host.seq_id(), n_accepted)) {
        CHECK(!state.trusted || n_verified > 0);
        state.text.insert(state.text.end(), state.verified.begin(),
                          state.verified.begin() + n_accepted);
        state.verified.clear();
        host.logits_of = -1;
    }
}

} // namespace

ACTION(only_draft, 4) {
    draft(host);
}

ACTION(only_verify, 4) {
    verify(host);
}

ACTION(only_accept, 8) {
    accept(host);
}

ACTION(step_every_sequence, 12) {
    const auto n_sequences = static_cast<int32_t>(host.sequences.size());
    for (host.seq = 0; host.seq < n_sequences; ++host.seq) {
        draft(host);
    }
    host.seq = 0;
    verify(host);
    for (host.seq = 0; host.seq < n_sequences; ++host.seq) {
        if (!host.current().verified.empty()) {
            accept(host);
        }
    }
}

ACTION(step_with_a_tree, 8) {
    Sequence &state = host.current();
    const int32_t last = host.dice.text(1, state.text.empty() ? 0 : state.text.back())[0];
    Tokens guesses(host.dice.pick({0, 3, 16, 200}));
    Tokens parents(guesses.size());
    uint32_t n_guesses = 0;
    host.drop_drafts();
    if (!CALL(host, host.is_ready() && state.begun, speculative_draft_tree, host.handle(),
              host.seq_id(), last, guesses.data(), parents.data(), guesses.size(),
              host.pointer(&n_guesses))) {
        return;
    }
    host.logits_of = -1;
    host.logits_vouched = false;
    host.has_driven = true;
    // The context may be full.
    if (!CALL(host, false, speculative_decode_draft, host.handle(), host.seq_id())) {
        host.lose_track(host.seq);
        return;
    }
    const uint32_t row = host.dice.below(n_guesses + 1);
    state.text.push_back(last);
    const size_t root_end = state.text.size();
    for (int32_t guess = static_cast<int32_t>(row) - 1; guess >= 0; guess = parents[guess]) {
        state.text.insert(state.text.begin() + root_end, guesses[guess]);
    }
    host.check_logits(host.seq, state.text, row);
    while (n_guesses > 0 &&
           !CALL(host, state.trusted, speculative_accept, host.handle(), host.seq_id(), row) &&
           state.trusted) {
    }
}

ACTION(decode_text, 5) {
    Sequence &state = host.current();
    // Text that starts like a draft would verify it.
    if (!state.verified.empty() || !state.drafted.empty()) {
        return;
    }
    const Tokens text = host.dice.text(1 + host.dice.below(llama_n_batch(host.target.get())));
    std::vector<Row> rows;
    add_rows(rows, host.seq, state.text.size(), text, false);
    if (state.begun && decode_and_report(host, rows)) {
        state.text.insert(state.text.end(), text.begin(), text.end());
        host.check_logits(host.seq, state.text, -1);
    }
}

ACTION(report_a_batch_that_was_not_just_decoded, 1) {
    std::vector<Row> rows = host.last_batch;
    if (rows.empty() || host.dice.one_in(2)) {
        const size_t n_held = host.n_held(host.seq);
        const size_t n_rows = 1 + host.dice.below(n_held + 1);
        rows.clear();
        add_rows(rows, host.seq, n_held - n_rows, host.dice.text(n_rows), host.dice.one_in(2));
    }
    if (report(host, rows, false)) {
        for (const Row &row : rows) {
            host.lose_track(row.seq);
        }
    }
}

ACTION(copy_another_sequence, 1) {
    const int32_t source = host.dice.below(host.sequences.size());
    const Sequence original = host.sequences[source];
    if (source == host.seq || !original.trusted || !original.verified.empty()) {
        return;
    }
    settle(host);
    llama_memory_t memory = llama_get_memory(host.target.get());
    llama_memory_seq_rm(memory, host.seq, -1, -1);
    llama_memory_seq_cp(memory, source, host.seq, -1, -1);
    host.current() = {original.text, false, true, {}, {}};
    host.logits_of = -1;
    while (!host.current().begun && host.current().trusted) {
        begin_with(host, original.text.size());
    }
}

ACTION(cut_the_memory_and_say_nothing, 1) {
    const int32_t from = host.dice.one_in(2) ? 0 : host.dice.below(host.n_held(host.seq) + 1);
    llama_memory_seq_rm(llama_get_memory(host.target.get()), host.seq, from, -1);
    host.lose_track(host.seq);
}

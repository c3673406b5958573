// Exported functions that work on a sequence.

#include "api/arguments.h"
#include "api/handle.h"
#include "engine/saved_state.h"

using namespace speculative;

speculative_status speculative_begin(speculative_handle *handle, int32_t seq_id,
                                     const int32_t *tokens, uint32_t n_tokens) {
    return with_handle(handle, [&](speculative_handle &self) {
        self.driver.begin(seq_id, array_of(tokens, n_tokens, "tokens"));
    });
}

speculative_status speculative_set_request(speculative_handle *handle, int32_t seq_id,
                                           const speculative_request *request) {
    return with_handle(handle, [&](speculative_handle &self) {
        self.driver.set_request(seq_id,
                                read_request(request, self.driver.engine().stepper().corpora()));
    });
}

speculative_status speculative_eval(speculative_handle *handle, int32_t seq_id,
                                    const int32_t *tokens, uint32_t n_tokens, uint32_t flags) {
    return with_handle(handle, [&](speculative_handle &self) {
        check_flags(flags, SPECULATIVE_EVAL_ALL_LOGITS);
        self.driver.eval(seq_id, array_of(tokens, n_tokens, "tokens"), flags != 0);
    });
}

speculative_status speculative_sample(speculative_handle *handle, int32_t seq_id,
                                      llama_sampler *sampler, int32_t *token) {
    return with_handle(handle, [&](speculative_handle &self) {
        not_null(token, "token");
        *token = self.driver.sample(seq_id, not_null(sampler, "sampler"));
    });
}

speculative_status speculative_logits_row(speculative_handle *handle, int32_t seq_id,
                                          int32_t *row) {
    return with_handle(handle, [&](speculative_handle &self) {
        *not_null(row, "row") = self.driver.logits_row(seq_id);
    });
}

speculative_status speculative_token_source(speculative_handle *handle, int32_t seq_id,
                                            const char **source) {
    return with_handle(handle, [&](speculative_handle &self) {
        *not_null(source, "source") = self.driver.engine().stepper().sequence(seq_id).last_source;
    });
}

speculative_status speculative_suggest(speculative_handle *handle, int32_t seq_id,
                                       const int32_t *tokens, uint32_t n_tokens) {
    return with_handle(handle, [&](speculative_handle &self) {
        self.driver.suggest(seq_id, array_of(tokens, n_tokens, "tokens"));
    });
}

speculative_status speculative_settle(speculative_handle *handle) {
    return with_handle(handle, [&](speculative_handle &self) {
        self.driver.settled().contexts().target_rollback().make_copyable();
    });
}

speculative_status speculative_draft(speculative_handle *handle, int32_t seq_id, int32_t last_token,
                                     int32_t *draft, uint32_t capacity, uint32_t *n_draft) {
    return with_handle(handle, [&](speculative_handle &self) {
        array_of(draft, capacity, "draft");
        not_null(n_draft, "n_draft");
        *n_draft = self.loop.draft(seq_id, last_token, draft, capacity);
    });
}

speculative_status speculative_draft_tree(speculative_handle *handle, int32_t seq_id,
                                          int32_t last_token, int32_t *draft, int32_t *parents,
                                          uint32_t capacity, uint32_t *n_draft) {
    return with_handle(handle, [&](speculative_handle &self) {
        array_of(draft, capacity, "draft");
        array_of(parents, capacity, "parents");
        not_null(n_draft, "n_draft");
        *n_draft = self.driver.draft_tree(seq_id, last_token, capacity).write(draft, parents);
    });
}

speculative_status speculative_decode_draft(speculative_handle *handle, int32_t seq_id) {
    return with_handle(handle, [&](speculative_handle &self) { self.driver.decode_draft(seq_id); });
}

speculative_status speculative_process_batch(speculative_handle *handle,
                                             const speculative_batch *batch) {
    return with_handle(handle, [&](speculative_handle &self) {
        const auto fields = read_struct(batch, "batch");
        not_null(fields.tokens, "batch->tokens");
        not_null(fields.positions, "batch->positions");
        not_null(fields.seq_ids, "batch->seq_ids");
        not_null(fields.outputs, "batch->outputs");
        self.loop.process(fields);
    });
}

speculative_status speculative_accept(speculative_handle *handle, int32_t seq_id,
                                      uint32_t n_accepted) {
    return with_handle(handle,
                       [&](speculative_handle &self) { self.loop.accept(seq_id, n_accepted); });
}

speculative_status speculative_save_state(speculative_handle *handle, int32_t seq_id,
                                          const uint8_t **state, uint64_t *n_bytes) {
    return with_handle(handle, [&](speculative_handle &self) {
        not_null(state, "state");
        not_null(n_bytes, "n_bytes");
        self.saved_state = save_state(self.driver.settled(), seq_id);
        *state = self.saved_state.data();
        *n_bytes = self.saved_state.size();
    });
}

speculative_status speculative_load_state(speculative_handle *handle, int32_t seq_id,
                                          const uint8_t *state, uint64_t n_bytes) {
    return with_handle(handle, [&](speculative_handle &self) {
        load_state(self.driver.settled(), seq_id, array_of(state, n_bytes, "state"));
    });
}

speculative_status speculative_get_stats(speculative_handle *handle, int32_t seq_id,
                                         speculative_stats *stats) {
    return with_handle(handle, [&](speculative_handle &self) {
        write_struct(stats, "stats", self.driver.engine().stepper().sequence(seq_id).stats);
    });
}

/* A loop that the host owns: it decodes and samples, and the handle drafts and rolls back. */
#include "example.h"

enum { MAX_DRAFT = 16 };

/* Decodes tokens of sequence 0 and reports them. The last one always gets logits. */
static void decode(example *e, const llama_token *tokens, int32_t n, llama_pos first, bool all) {
    int32_t positions[N_BATCH];
    int32_t seq_ids[N_BATCH] = {0};
    int8_t outputs[N_BATCH];
    struct llama_batch_ext *batch = llama_batch_ext_init(e->target);
    for (int32_t i = 0; i < n; ++i) {
        positions[i] = first + i;
        outputs[i] = all || i == n - 1;
        llama_batch_ext_add_token(batch, 0, tokens[i]);
        llama_batch_ext_set_pos(batch, i, &positions[i]);
        llama_batch_ext_set_output_logits(batch, i, outputs[i]);
    }
    require(llama_process(e->target, LLAMA_PROCESS_TYPE_DECODE, batch) == 0, "cannot decode");
    llama_batch_ext_free(batch);

    speculative_batch done = {sizeof done, (uint32_t)n, tokens, positions, seq_ids, outputs};
    check(speculative_process_batch(e->spec, &done));
}

int main(int argc, char **argv) {
    example e;
    open_example(&e, argc, argv);

    check(speculative_begin(e.spec, 0, NULL, 0));
    decode(&e, e.prompt, e.n_prompt, 0, false);
    llama_token token = llama_sampler_sample(e.sampler, e.target, -1);
    llama_pos position = e.n_prompt;
    int n_left = N_WANTED;
    bool more = emit(&e, token) && --n_left > 0;
    while (more) {
        /* The last token and the guesses after it go into one batch. */
        llama_token rows[1 + MAX_DRAFT] = {token};
        uint32_t n_draft;
        check(speculative_draft(e.spec, 0, token, rows + 1, MAX_DRAFT, &n_draft));
        decode(&e, rows, 1 + (int32_t)n_draft, position, true);

        /* Each row's token is the model's own. The next row counts if it guessed that token. */
        uint32_t n_accepted = 0;
        for (;; ++n_accepted) {
            token = llama_sampler_sample(e.sampler, e.target, (int32_t)n_accepted);
            more = emit(&e, token) && --n_left > 0;
            if (!more || n_accepted == n_draft || token != rows[1 + n_accepted]) {
                break;
            }
        }
        if (n_draft > 0) {
            check(speculative_accept(e.spec, 0, n_accepted));
        }
        position += 1 + (llama_pos)n_accepted;
    }

    close_example(&e);
    return 0;
}

/* A loop that the host owns: it decodes and samples, and the handle drafts and rolls back. */
#include <llama.h>
#include <speculative.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DRAFT = 16, N_BATCH = 512, N_WANTED = 128 };

static void require(bool condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "%s\n", message);
        exit(1);
    }
}

static void check(speculative_status status) {
    require(status == SPECULATIVE_OK, speculative_last_error());
}

/* Prints a token, or returns false if it ends the text. */
static bool emit(const struct llama_vocab *vocab, llama_token token) {
    char piece[256] = "";
    printf("%.*s", llama_token_to_piece(vocab, token, piece, sizeof piece, 0, false), piece);
    return !llama_vocab_is_eog(vocab, token);
}

/* Decodes tokens of sequence 0 and reports them. The last one always gets logits. */
static void decode(const speculative_loaded *llm, const llama_token *tokens, int32_t n,
                   llama_pos first, bool all) {
    int32_t positions[N_BATCH];
    int32_t seq_ids[N_BATCH] = {0};
    int8_t outputs[N_BATCH];
    struct llama_batch_ext *batch = llama_batch_ext_init(llm->context);
    for (int32_t i = 0; i < n; ++i) {
        positions[i] = first + i;
        outputs[i] = all || i == n - 1;
        llama_batch_ext_add_token(batch, 0, tokens[i]);
        llama_batch_ext_set_pos(batch, i, &positions[i]);
        llama_batch_ext_set_output_logits(batch, i, outputs[i]);
    }
    require(llama_process(llm->context, LLAMA_PROCESS_TYPE_DECODE, batch) == 0, "cannot decode");
    llama_batch_ext_free(batch);

    speculative_batch done = {sizeof done, (uint32_t)n, tokens, positions, seq_ids, outputs};
    check(speculative_process_batch(llm->handle, &done));
}

int main(int argc, char **argv) {
    require(argc >= 3, "arguments: MODEL.gguf PROMPT [KINDS [DRAFT.gguf]]");
    check(speculative_handshake(SPECULATIVE_ABI_MAJOR, SPECULATIVE_ABI_MINOR));
    speculative_config config = {.struct_size = sizeof config, .kinds = argv[3]};
    speculative_loading files = {.struct_size = sizeof files, .model_path = argv[1]};
    files.draft_path = argc > 4 ? argv[4] : NULL;
    speculative_loaded llm = {.struct_size = sizeof llm};
    check(speculative_load(&config, &files, &llm));

    struct llama_sampler *sampler = llama_sampler_init_greedy();
    llama_token prompt[N_BATCH];
    const int32_t n_prompt =
        llama_tokenize(llm.vocab, argv[2], (int32_t)strlen(argv[2]), prompt, N_BATCH, true, true);
    require(n_prompt > 0, "give a prompt of 1 to 512 tokens");

    check(speculative_begin(llm.handle, 0, NULL, 0));
    decode(&llm, prompt, n_prompt, 0, false);
    llama_token token = llama_sampler_sample(sampler, llm.context, -1);
    llama_pos position = n_prompt;
    int n_left = N_WANTED;
    bool more = emit(llm.vocab, token) && --n_left > 0;
    while (more) {
        /* The last token and the guesses after it go into one batch. */
        llama_token rows[1 + MAX_DRAFT] = {token};
        uint32_t n_draft;
        check(speculative_draft(llm.handle, 0, token, rows + 1, MAX_DRAFT, &n_draft));
        decode(&llm, rows, 1 + (int32_t)n_draft, position, true);

        /* Each row's token is the model's own. The next row counts if it guessed that token. */
        uint32_t n_accepted = 0;
        for (;; ++n_accepted) {
            token = llama_sampler_sample(sampler, llm.context, (int32_t)n_accepted);
            more = emit(llm.vocab, token) && --n_left > 0;
            if (!more || n_accepted == n_draft || token != rows[1 + n_accepted]) {
                break;
            }
        }
        if (n_draft > 0) {
            check(speculative_accept(llm.handle, 0, n_accepted));
        }
        position += 1 + (llama_pos)n_accepted;
    }

    speculative_stats stats = {.struct_size = sizeof stats};
    check(speculative_get_stats(llm.handle, 0, &stats));
    printf("\n%d of %d drafted tokens accepted\n", (int)stats.accepted, (int)stats.drafted);
    llama_sampler_free(sampler);
    speculative_free(llm.handle);
    return 0;
}

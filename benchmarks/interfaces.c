/* One greedy generation through the C ABI, for interfaces.py. It prints the text, and the seconds
 * that tokenizing and generating took. */
#include <llama.h>
#include <speculative.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MODEL = 1, PROMPT, N_TOKENS, N_CONTEXT, N_THREADS, N_ARGUMENTS };

static void check(speculative_status status) {
    if (status != SPECULATIVE_OK) {
        fprintf(stderr, "%s\n", speculative_last_error());
        exit(1);
    }
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    if (argc != N_ARGUMENTS) {
        return 2;
    }
    check(speculative_handshake(SPECULATIVE_ABI_MAJOR, SPECULATIVE_ABI_MINOR));
    speculative_loading loading = {.struct_size = sizeof loading,
                                   .model_path = argv[MODEL],
                                   .n_ctx = (uint32_t)atoi(argv[N_CONTEXT]),
                                   .n_threads = (uint32_t)atoi(argv[N_THREADS])};
    speculative_loaded llm = {.struct_size = sizeof llm};
    check(speculative_load(NULL, &loading, &llm));
    speculative_handle *handle = llm.handle;
    const struct llama_vocab *vocab = llm.vocab;
    struct llama_sampler *sampler = llama_sampler_init_greedy();
    llama_token *prompt = calloc(loading.n_ctx, sizeof *prompt);
    llama_token token = 0;

    /* The first batch pages the weights in, which the other interfaces have behind them. */
    check(speculative_eval(handle, 0, &token, 1, 0));
    check(speculative_begin(handle, 0, NULL, 0));

    const double start = seconds();
    speculative_request request = {.struct_size = sizeof request,
                                   .max_tokens = (uint32_t)atoi(argv[N_TOKENS])};
    check(speculative_set_request(handle, 0, &request));
    const int32_t n_prompt = llama_tokenize(vocab, argv[PROMPT], (int32_t)strlen(argv[PROMPT]),
                                            prompt, (int32_t)loading.n_ctx, true, true);
    check(speculative_eval(handle, 0, prompt, (uint32_t)n_prompt, 0));
    for (uint32_t n_left = request.max_tokens; n_left > 0; --n_left) {
        check(speculative_sample(handle, 0, sampler, &token));
        if (llama_vocab_is_eog(vocab, token)) {
            break;
        }
        char piece[256];
        const int32_t length = llama_token_to_piece(vocab, token, piece, sizeof piece, 0, false);
        fwrite(piece, 1, (size_t)length, stdout);
        if (n_left > 1) {
            check(speculative_eval(handle, 0, &token, 1, 0));
        }
    }
    printf("\n%f", seconds() - start);
    return 0;
}

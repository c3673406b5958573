/* One greedy generation through the C ABI, for interfaces.py. It prints the text, and the seconds
 * on the wall and of CPU time that tokenizing and generating took. */
#include <fcntl.h>
#include <llama.h>
#include <speculative.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MODEL = 1, PROMPT, N_TOKENS, N_CONTEXT, N_THREADS, PROFILE, CORPUS, N_ARGUMENTS };

static void check(speculative_status status) {
    if (status != SPECULATIVE_OK) {
        fprintf(stderr, "%s\n", speculative_last_error());
        exit(1);
    }
}

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static speculative_corpora *load_corpora(const struct llama_vocab *vocab, const char *path) {
    speculative_corpora *corpora;
    check(speculative_corpora_init(vocab, &corpora));
    if (*path) {
        const int file = open(path, O_RDONLY);
        const size_t size = (size_t)lseek(file, 0, SEEK_END);
        const uint8_t *index = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
        check(speculative_corpora_add(corpora, "corpus", index, size));
    }
    return corpora;
}

int main(int argc, char **argv) {
    if (argc != N_ARGUMENTS) {
        return 2;
    }
    check(speculative_handshake(SPECULATIVE_ABI_MAJOR, SPECULATIVE_ABI_MINOR));
    speculative_config config = {.struct_size = sizeof config};
    speculative_requirements needs = {.struct_size = sizeof needs};
    llama_backend_init();
    check(speculative_inspect(&config, argv[MODEL], NULL, &needs));
    struct llama_model_params loading = llama_model_default_params();
    loading.use_extra_bufts = !*needs.kernel;
    struct llama_model *model = llama_model_load_from_file(argv[MODEL], loading);
    check(speculative_attach_kernel(model, needs.kernel));
    check(speculative_inspect_model(&config, model, &needs));
    const struct llama_vocab *vocab = llama_model_get_vocab(model);
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = (uint32_t)atoi(argv[N_CONTEXT]);
    params.n_batch = params.n_ubatch;
    params.n_threads = params.n_threads_batch = atoi(argv[N_THREADS]);
    params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED;
    params.n_rs_seq = needs.n_rs_seq;
    params.n_seq_max += needs.n_branch_seqs;
    params.kv_unified = needs.n_branch_seqs > 0;

    speculative_host host = {.struct_size = sizeof host,
                             .target = llama_init_from_model(model, params),
                             .profile = argv[PROFILE],
                             .n_branch_seqs = needs.n_branch_seqs,
                             .corpora = load_corpora(vocab, argv[CORPUS])};
    speculative_handle *handle;
    check(speculative_init(&config, &host, &handle));
    struct llama_sampler *sampler = llama_sampler_init_greedy();
    llama_token *prompt = calloc(params.n_ctx, sizeof *prompt);
    llama_token token = 0;

    /* The first batch pages the weights in, which the other interfaces have behind them. */
    check(speculative_eval(handle, 0, &token, 1, 0));
    check(speculative_begin(handle, 0, NULL, 0));

    const double wall = seconds(CLOCK_MONOTONIC), cpu = seconds(CLOCK_PROCESS_CPUTIME_ID);
    speculative_request request = {.struct_size = sizeof request,
                                   .max_tokens = (uint32_t)atoi(argv[N_TOKENS])};
    check(speculative_set_request(handle, 0, &request));
    const int32_t n_prompt = llama_tokenize(vocab, argv[PROMPT], (int32_t)strlen(argv[PROMPT]),
                                            prompt, (int32_t)params.n_ctx, true, true);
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
    printf("\n%f %f", seconds(CLOCK_MONOTONIC) - wall, seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu);
    return 0;
}

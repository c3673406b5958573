/* What both examples do before and after they generate. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <inttypes.h>
#include <llama.h>
#include <speculative.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N_CONTEXT = 1024, N_BATCH = 512, N_WANTED = 128 };

typedef struct example {
    struct llama_model *model;
    struct llama_model *draft_model;
    const struct llama_vocab *vocab;
    struct llama_context *target;
    struct llama_context *draft;
    struct llama_sampler *sampler;
    speculative_handle *spec;
    llama_token prompt[N_BATCH];
    int32_t n_prompt;
} example;

static void require(bool condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "%s\n", message);
        exit(1);
    }
}

static void check(speculative_status status) {
    require(status == SPECULATIVE_OK, speculative_last_error());
}

static void open_example(example *e, int argc, char **argv) {
    require(argc >= 3 && argc <= 5, "arguments: MODEL.gguf PROMPT [KINDS [DRAFT.gguf]]");
    check(speculative_handshake(SPECULATIVE_ABI_MAJOR, SPECULATIVE_ABI_MINOR));

    /* The files' metadata says how to load them. */
    const char *draft_path = argc > 4 ? argv[4] : NULL;
    speculative_config config = {.struct_size = sizeof config, .kinds = argc > 3 ? argv[3] : NULL};
    speculative_requirements needs = {.struct_size = sizeof needs};
    check(speculative_inspect(&config, argv[1], draft_path, &needs));
    const bool mtp = needs.draft_context == SPECULATIVE_DRAFT_CONTEXT_MTP;

    llama_backend_init();
    struct llama_model_params loading = llama_model_default_params();
    loading.load_mtp = mtp;
    e->model = llama_model_load_from_file(argv[1], loading);
    e->draft_model = draft_path ? llama_model_load_from_file(draft_path, loading) : NULL;
    require(e->model && (e->draft_model || !draft_path), "cannot load the model");

    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = N_CONTEXT;
    params.n_batch = N_BATCH;
    params.n_threads = params.n_threads_batch = 1;
    params.n_rs_seq = needs.n_rs_seq;
    e->target = llama_init_from_model(e->model, params);
    require(e->target, "cannot make the target context");
    e->draft = NULL;
    if (needs.draft_context != SPECULATIVE_DRAFT_CONTEXT_NONE) {
        params.n_rs_seq = 0;
        params.ctx_other = e->target;
        params.ctx_type = mtp ? LLAMA_CONTEXT_TYPE_MTP : LLAMA_CONTEXT_TYPE_DEFAULT;
        e->draft = llama_init_from_model(draft_path ? e->draft_model : e->model, params);
        require(e->draft, "cannot make the draft context");
    }
    speculative_host host = {.struct_size = sizeof host, .target = e->target, .draft = e->draft};
    check(speculative_init(&config, &host, &e->spec));

    e->sampler = llama_sampler_init_greedy();
    e->vocab = llama_model_get_vocab(e->model);
    const int32_t length = (int32_t)strlen(argv[2]);
    e->n_prompt = llama_tokenize(e->vocab, argv[2], length, e->prompt, N_BATCH, true, true);
    require(e->n_prompt > 0, "give a prompt of 1 to 512 tokens");
}

/* Prints a token, or returns false if it ends the text. */
static bool emit(const example *e, llama_token token) {
    if (llama_vocab_is_eog(e->vocab, token)) {
        return false;
    }
    char piece[256];
    const int32_t length = llama_token_to_piece(e->vocab, token, piece, sizeof piece, 0, false);
    require(length >= 0, "a token's text is too long");
    fwrite(piece, 1, (size_t)length, stdout);
    return true;
}

static void close_example(example *e) {
    speculative_stats stats = {.struct_size = sizeof stats};
    check(speculative_get_stats(e->spec, 0, &stats));
    printf("\n%" PRIu64 " of %" PRIu64 " drafted tokens accepted\n", stats.accepted, stats.drafted);

    /* The handle goes before its contexts. */
    speculative_free(e->spec);
    llama_sampler_free(e->sampler);
    llama_free(e->draft);
    llama_free(e->target);
    llama_model_free(e->draft_model);
    llama_model_free(e->model);
    llama_backend_free();
}

#endif

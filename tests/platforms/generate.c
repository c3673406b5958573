/* Prints seeded tokens, then the counts of accepted and drafted ones.
 * Arguments: MODEL KINDS [KEY VALUE]... The kind "plain" runs llama.cpp's own loop. */
#include <llama.h>
#include <speculative.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N_TOKENS = 160, MAX_OPTIONS = 8 };

static void check(speculative_status status) {
    if (status != SPECULATIVE_OK) {
        fprintf(stderr, "%s\n", speculative_last_error());
        exit(1);
    }
}

static void decode(struct llama_context *context, llama_token token, llama_pos position) {
    struct llama_batch_ext *batch = llama_batch_ext_init(context);
    llama_batch_ext_add_token(batch, 0, token);
    llama_batch_ext_set_pos(batch, 0, &position);
    llama_batch_ext_set_output_logits(batch, 0, true);
    if (llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch) != 0) {
        exit(1);
    }
    llama_batch_ext_free(batch);
}

int main(int argc, char **argv) {
    const char *keys[MAX_OPTIONS];
    const char *values[MAX_OPTIONS];
    const bool is_plain = strcmp(argv[2], "plain") == 0;
    speculative_config config = {sizeof config, 0, is_plain ? "none" : argv[2], keys, values, NULL};
    for (int i = 3; i + 1 < argc && config.n_options < MAX_OPTIONS; i += 2) {
        keys[config.n_options] = argv[i];
        values[config.n_options++] = argv[i + 1];
    }
    check(speculative_handshake(SPECULATIVE_ABI_MAJOR, SPECULATIVE_ABI_MINOR));
    struct llama_context_params exact = llama_context_default_params();
    exact.type_k = exact.type_v = GGML_TYPE_F32;
    exact.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    speculative_loading files = {.struct_size = sizeof files,
                                 .model_path = argv[1],
                                 .n_ctx = 256,
                                 .n_threads = 1,
                                 .context_params = &exact,
                                 .profile = "1=100 2=110 4=130 8=170 16=250 draft=5",
                                 .cache_folder = "."};
    speculative_loaded llm = {.struct_size = sizeof llm};
    check(speculative_load(&config, &files, &llm));

    struct llama_sampler *sampler = llama_sampler_chain_init(llama_sampler_chain_default_params());
    llama_sampler_chain_add(sampler, llama_sampler_init_temp(0.8F));
    llama_sampler_chain_add(sampler, llama_sampler_init_dist(7));
    llama_token token = 1;
    for (int position = 0; position < N_TOKENS; ++position) {
        if (is_plain) {
            decode(llm.context, token, position);
            token = llama_sampler_sample(sampler, llm.context, -1);
        } else {
            check(speculative_eval(llm.handle, 0, &token, 1, 0));
            check(speculative_sample(llm.handle, 0, sampler, &token));
        }
        printf("%d ", token);
    }
    speculative_stats stats = {.struct_size = sizeof stats};
    check(speculative_get_stats(llm.handle, 0, &stats));
    printf("\n%d %d\n", (int)stats.accepted, (int)stats.drafted);
    check(speculative_flush(llm.handle));
    llama_sampler_free(sampler);
    speculative_free(llm.handle);
    return 0;
}

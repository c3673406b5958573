/* An ordinary loop, in which two calls stand in for decoding and sampling. */
#include <llama.h>
#include <speculative.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(message) (fprintf(stderr, "%s\n", message), exit(1))
#define CHECK(call) ((call) == SPECULATIVE_OK ? (void)0 : FAIL(speculative_last_error()))

int main(int argc, char **argv) {
    argc >= 3 ? (void)0 : FAIL("arguments: MODEL.gguf PROMPT [KINDS [DRAFT.gguf]]");
    CHECK(speculative_handshake(SPECULATIVE_ABI_MAJOR, SPECULATIVE_ABI_MINOR));
    speculative_config config = {.struct_size = sizeof config, .kinds = argv[3]};
    speculative_loading files = {.struct_size = sizeof files, .model_path = argv[1]};
    files.draft_path = argc > 4 ? argv[4] : NULL;
    speculative_loaded llm = {.struct_size = sizeof llm};
    CHECK(speculative_load(&config, &files, &llm));

    struct llama_sampler *sampler = llama_sampler_init_greedy();
    llama_token tokens[2048];
    int n = llama_tokenize(llm.vocab, argv[2], (int)strlen(argv[2]), tokens, 2048, true, true);
    n > 0 ? (void)0 : FAIL("give a prompt of 1 to 2048 tokens");
    for (int n_left = 128; n_left > 0; --n_left, n = 1) {
        CHECK(speculative_eval(llm.handle, 0, tokens, (uint32_t)n, 0));
        CHECK(speculative_sample(llm.handle, 0, sampler, tokens));
        if (llama_vocab_is_eog(llm.vocab, tokens[0])) {
            break;
        }
        char piece[256] = "";
        printf("%.*s", llama_token_to_piece(llm.vocab, tokens[0], piece, 256, 0, false), piece);
    }
    speculative_stats stats = {.struct_size = sizeof stats};
    CHECK(speculative_get_stats(llm.handle, 0, &stats));
    printf("\n%d of %d drafted tokens accepted\n", (int)stats.accepted, (int)stats.drafted);
    llama_sampler_free(sampler);
    speculative_free(llm.handle);
}

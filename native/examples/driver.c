/* The driver: an ordinary loop, in which two calls stand in for decoding and sampling. */
#include "example.h"

int main(int argc, char **argv) {
    example e;
    open_example(&e, argc, argv);

    check(speculative_eval(e.spec, 0, e.prompt, (uint32_t)e.n_prompt, 0));
    for (int n_left = N_WANTED; n_left > 0; --n_left) {
        llama_token token;
        check(speculative_sample(e.spec, 0, e.sampler, &token));
        if (!emit(&e, token)) {
            break;
        }
        check(speculative_eval(e.spec, 0, &token, 1, 0));
    }

    close_example(&e);
    return 0;
}

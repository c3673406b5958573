// Random calls of the C ABI, valid and invalid, checked against plain decoding.
//
//     fuzzer MODEL_FOLDER FIRST_SEED N_CALLS [trace]
//
// The working folder holds corpus.index, an index for those models.
// Each round has its own seed, models and handle. To see a failed round's calls, run its seed with
// `trace`. To cover a new function, add an ACTION that calls it through CALL.

#include "host.h"

#include <cinttypes>
#include <cstdio>

namespace {

constexpr uint64_t kCallsInARound = 400;

uint64_t play_round(uint32_t seed, Models &models, Tally &tally, bool tracing) {
    std::fprintf(stderr, "seed %u\n", seed);
    Host host(seed, models, tally);
    host.tracing = tracing;
    set_up(host);
    while (host.made != nullptr && host.n_calls < kCallsInARound) {
        if (host.dice.one_in(4) || static_cast<size_t>(host.seq) >= host.sequences.size()) {
            host.seq = host.dice.below(host.sequences.size());
        }
        // Most calls should be on sequences whose logits can be checked.
        if (!host.current().trusted && host.dice.one_in(6)) {
            begin_with(host, 0);
        }
        host.dice.pick(Action::all())(host);
    }
    return host.n_calls;
}

} // namespace

int main(int argc, char **argv) {
    if (argc < 4) {
        std::fputs("usage: fuzzer MODEL_FOLDER FIRST_SEED N_CALLS [trace]\n", stderr);
        return 2;
    }
    const bool tracing = argc > 4;
    llama_log_set([](ggml_log_level, const char *, void *) {}, nullptr);
    llama_backend_init();
    Models models(argv[1]);
    Tally tally;
    for (uint32_t seed = std::stoul(argv[2]); tally["calls"] < std::stoull(argv[3]); ++seed) {
        tally["calls"] += play_round(seed, models, tally, tracing);
    }
    for (const auto &[name, count] : tally) {
        std::printf("%s: %" PRIu64 "\n", name.c_str(), count);
    }
}

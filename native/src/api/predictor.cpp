// Exported functions that draft without a model.

#include "engine/predictor.h"

#include "api/arguments.h"
#include "api/corpora.h"
#include "api/exclusive.h"
#include "llama/private/identity.h"

using namespace speculative;

struct speculative_predictor : Predictor {
    using Predictor::Predictor;

    std::atomic<bool> busy{false};
};

speculative_status speculative_predictor_init(const speculative_config *config,
                                              const speculative_predictor_host *host,
                                              speculative_predictor **predictor) {
    return barrier([&] {
        check_llama_cpp();
        not_null(predictor, "predictor");
        const auto fields = read_struct(host, "host");
        not_null(fields.vocab, "host->vocab");
        *predictor = std::make_unique<speculative_predictor>(
                         fields, corpora_for(fields.corpora, fields.vocab), read_config(config))
                         .release();
    });
}

void speculative_predictor_free(speculative_predictor *predictor) {
    delete predictor;
}

speculative_status speculative_predictor_begin(speculative_predictor *predictor,
                                               const speculative_request *request,
                                               const int32_t *tokens, uint32_t n_tokens) {
    return with_handle(predictor, [&](Predictor &self) {
        self.begin(array_of(tokens, n_tokens, "tokens"),
                   read_request(request, self.stepper().corpora()));
    });
}

speculative_status speculative_predictor_step(speculative_predictor *predictor,
                                              const int32_t *tokens, uint32_t n_tokens,
                                              int32_t *draft, int32_t *parents, uint32_t capacity,
                                              uint32_t *n_draft) {
    return with_handle(predictor, [&](Predictor &self) {
        array_of(draft, capacity, "draft");
        array_of(parents, capacity, "parents");
        not_null(n_draft, "n_draft");
        *n_draft = self.step(array_of(tokens, n_tokens, "tokens"), capacity).write(draft, parents);
    });
}

speculative_status speculative_predictor_get_stats(speculative_predictor *predictor,
                                                   speculative_stats *stats) {
    return with_handle(predictor, [&](Predictor &self) {
        write_struct(stats, "stats", self.stepper().sequence(0).stats);
    });
}

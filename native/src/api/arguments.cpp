#include "api/arguments.h"

#include "api/barrier.h"
#include "api/corpora.h"

#include <cmath>

namespace speculative {

namespace {

speculative_config config_fields(const speculative_config *given) {
    return read_struct(given, "config", offsetof(speculative_config, kernel));
}

} // namespace

const char *read_kernel_name(const speculative_config *given) {
    const char *name = config_fields(given).kernel;
    return name == nullptr ? "auto" : name;
}

Config read_config(const speculative_config *given) {
    const auto fields = config_fields(given);
    Config config(fields.kinds == nullptr ? "auto" : fields.kinds);
    const auto keys = array_of(fields.option_keys, fields.n_options, "option_keys");
    const auto values = array_of(fields.option_values, fields.n_options, "option_values");
    for (size_t i = 0; i < keys.size(); ++i) {
        config.set(not_null(keys[i], "an option key"), not_null(values[i], "an option value"));
    }
    return config;
}

Request read_request(const speculative_request *given, const Corpora &corpora) {
    const auto fields = read_struct(given, "request", offsetof(speculative_request, temperature));
    require(std::isfinite(fields.temperature), SPECULATIVE_ERROR_ARGUMENT,
            "the temperature is not a number");
    require(fields.flags <= SPECULATIVE_REQUEST_PRIVATE, SPECULATIVE_ERROR_ARGUMENT,
            "unknown flags ", fields.flags, "; give 0 or SPECULATIVE_REQUEST_PRIVATE");
    Request request{{fields.temperature, fields.seed}, fields.max_tokens};
    request.scope = read_scope(fields.scope).value_or("");
    if (fields.flags == SPECULATIVE_REQUEST_PRIVATE) {
        request.scope.reset();
    }
    request.corpus_choice = read_choice(corpora, fields.corpus_ids, fields.n_corpus_ids);
    return request;
}

std::optional<std::string> read_scope(const char *name) {
    return name == nullptr ? std::nullopt : std::optional<std::string>(name);
}

} // namespace speculative

#include "api/arguments.h"

#include "api/barrier.h"
#include "api/corpora.h"

#include <cmath>

namespace speculative {

const char *read_kernel_name(const speculative_config *given) {
    const char *name = read_struct(given, "config").kernel;
    return name == nullptr ? "auto" : name;
}

Config read_config(const speculative_config *given) {
    const auto fields = read_struct(given, "config");
    Config config(fields.kinds == nullptr ? "auto" : fields.kinds);
    const auto keys = array_of(fields.option_keys, fields.n_options, "option_keys");
    const auto values = array_of(fields.option_values, fields.n_options, "option_values");
    for (size_t i = 0; i < keys.size(); ++i) {
        config.set(not_null(keys[i], "an option key"), not_null(values[i], "an option value"));
    }
    return config;
}

constexpr uint64_t kMostPredicted = uint64_t{1} << 24U;

Request read_request(const speculative_request *given, const Corpora &corpora) {
    const auto fields = read_struct(given, "request");
    require(std::isfinite(fields.temperature), SPECULATIVE_ERROR_ARGUMENT,
            "the temperature is not a number");
    constexpr uint32_t kPrivate = SPECULATIVE_REQUEST_PRIVATE;
    constexpr uint32_t kUnsaved = SPECULATIVE_REQUEST_UNSAVED;
    check_flags(fields.flags, kPrivate | kUnsaved);
    require(fields.n_prediction <= kMostPredicted, SPECULATIVE_ERROR_ARGUMENT,
            "the prediction has ", fields.n_prediction, " tokens; give at most ", kMostPredicted);
    static_assert(Guide::kFree == SPECULATIVE_GUIDE_FREE &&
                  Guide::kForbidden == SPECULATIVE_GUIDE_FORBIDDEN);
    const bool is_private = (fields.flags & kPrivate) != 0;
    const auto prediction = array_of(fields.prediction, fields.n_prediction, "prediction");
    return {.sampling = {fields.temperature, fields.seed},
            .max_tokens = fields.max_tokens,
            .scope = is_private ? Scope() : read_scope(fields.scope).value_or(""),
            .may_be_saved = (fields.flags & kUnsaved) == 0,
            .corpus_choice = read_choice(corpora, fields.corpus_ids, fields.n_corpus_ids),
            .prediction = Tokens(prediction.begin(), prediction.end()),
            .guide = {fields.guide, fields.guide_data}};
}

Scope read_scope(const char *name) {
    return name == nullptr ? std::nullopt : Scope(name);
}

} // namespace speculative

// A request's `prediction`, from its JSON to its slot.

#include "prediction.h"

#include <server-schema.h>

namespace adapter {
namespace {

constexpr size_t kMostPredictedBytes = size_t{1} << 22U;

// A request has a copy of the server's flags that nothing reads, and no other room for ours.
template <typename Task>
auto &prediction_of(Task &task) {
    return task.speculative.ngram_cache.lookup_cache_static;
}

std::string predicted_text(const json &given) {
    if (given.is_string()) {
        return given.get<std::string>();
    }
    std::string text;
    if (given.is_array()) {
        for (const json &part : given) {
            text += part.at("text").get<std::string>();
        }
    } else if (given.is_object() && given.contains("content") && !given.at("content").is_object()) {
        text = predicted_text(given.at("content"));
    } else if (!given.is_null()) {
        throw std::invalid_argument(
            R"(prediction is a string, or {"type": "content", "content": ...})");
    }
    return text;
}

} // namespace

task_params parse_request(const llama_vocab *vocab, const common_params &params,
                          const std::vector<llama_logit_bias> &end_biases, const json &request) {
    task_params task = server_schema::eval_llama_cmpl_schema(vocab, params, end_biases, request);
    prediction_of(task) =
        request.contains("prediction") ? predicted_text(request.at("prediction")) : "";
    if (prediction_of(task).size() > kMostPredictedBytes) {
        throw std::invalid_argument("the prediction has over 4 MiB; shorten it");
    }
    return task;
}

llama_tokens predicted_tokens(const llama_context *context, const task_params &task) {
    const std::string &text = prediction_of(task);
    return text.empty() ? llama_tokens() : common_tokenize(context, text, false);
}

} // namespace adapter

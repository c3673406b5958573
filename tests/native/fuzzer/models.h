#pragma once

#include "dice.h"

#include <llama-cpp.h>
#include <map>
#include <string>

struct Row {
    int32_t token;
    int32_t position;
    int32_t seq;
    bool output;
};

// The models of one folder, and what they say without speculation.
class Models {
  public:
    static constexpr int32_t kMaxSequences = 3;

    explicit Models(std::string folder) : folder_(std::move(folder)) {}

    std::string path(const std::string &name) const { return folder_ + "/" + name + ".gguf"; }
    llama_model *load(const std::string &name);
    // Plain decoding's logits after `text`. A text that goes on from `seq`'s last one is cheap.
    const std::vector<float> &plain_logits(const std::string &name, int32_t seq,
                                           const Tokens &text);

  private:
    struct Plain {
        llama_context_ptr context;
        Tokens text;
        std::vector<float> logits;
    };

    std::string folder_;
    std::map<std::string, llama_model_ptr> models_;
    std::map<std::pair<std::string, int32_t>, Plain> plain_;
};

// One thread and full precision, so that logits differ between batch sizes only by rounding.
llama_context_params exact_params();

// Returns whether the context took the rows.
bool decode(llama_context *context, const std::vector<Row> &rows);

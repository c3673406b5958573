#pragma once

#include <llama.h>
#include <set>
#include <string>
#include <vector>

namespace speculative {

// What decides whether two models can be paired. It reads the same from a file and a loaded
// model, so that a host can be refused before llama.cpp meets a pair that it would abort on.
struct ModelFacts {
    std::string architecture;
    int64_t n_layers = 0; // without the MTP layers
    int64_t width = 0;
    int64_t output_width = 0;
    int64_t n_vocab = 0;
    std::set<ggml_type> formats; // of a file's tensors, in all its parts
    bool has_experts = false;    // of a loaded model
    bool has_mtp = false;
    bool has_trunk = true; // false for a file that holds MTP layers alone
    // Of a head that reads the target's layers: which ones, and how wide it takes them to be.
    std::vector<int32_t> target_layers;
    int64_t target_width = 0;
    bool is_complete = true; // false for a DFlash head without a key that llama.cpp asserts on
    int64_t block_size = 0;  // of a loaded DFlash head

    static ModelFacts of_file(const char *path);
    static ModelFacts of_model(const llama_model *model);
};

} // namespace speculative

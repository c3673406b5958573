#pragma once

// The verification kernel, as the rest of the library sees it. Names are "auto", "none" or an
// instruction set; results are an instruction set, or "" for llama.cpp's own kernels.

#include <string_view>

struct llama_model;

namespace speculative {

// What to attach to the model in this GGUF file. For "auto", ours only where it will be faster.
const char *choose_kernel(std::string_view name, const char *model_path);

// Has the kernel compute for this model from now on. "auto" is the best that the processor runs.
void attach_kernel(llama_model *model, std::string_view name);

const char *attached_kernel(const llama_model *model);

// If so, a row's logits depend neither on its batch nor on the order of the cache's cells, and
// each further row costs about the same.
inline bool has_kernel(const llama_model *model) {
    return *attached_kernel(model) != '\0';
}

} // namespace speculative

#pragma once

// The verification kernel, as the rest of the library sees it. Names are "auto", "none" or an
// instruction set; results are an instruction set, or "" for llama.cpp's own kernels.

#include "kernel/coverage.h"

#include <ggml.h>
#include <set>
#include <string>
#include <string_view>

struct llama_model;

namespace speculative {

// What to attach to a model with tensors of these formats. For "auto", ours only where it will be
// faster.
const char *choose_kernel(std::string_view name, const std::set<ggml_type> &formats);

// Has the kernel compute for this model from now on. "auto" is the best that the processor runs.
void attach_kernel(llama_model *model, std::string_view name);

const char *attached_kernel(const llama_model *model);

// Whether it multiplies with all of the model's weights. A Rehearsal tells more.
bool kernel_covers_weights(const llama_model *model);

// Of the weights that a decode multiplies with, the part that the kernel takes.
double kernel_share(const llama_model *model);

// Why that is not all of them, and after a semicolon what would help; or "".
std::string kernel_gap(const llama_model *model, bool is_wanted);

} // namespace speculative

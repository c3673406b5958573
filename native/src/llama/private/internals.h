#pragma once

#include <llama.h>
#include <string>

struct llama_cparams;

namespace speculative {

const llama_cparams &parameters_of(const llama_context *context);

// Whether sequences can share this memory's cells. llama.cpp has a dozen classes of memory, and
// cannot be asked.
bool is_plain_cache(llama_memory_t memory);

// Cut short at 127 bytes, and empty if the key is missing.
std::string metadata_of(const llama_model *model, const std::string &key);

// Whether every layer is on a device other than the CPU.
bool is_wholly_offloaded(const llama_model *model);

// The most rows of a batch that may have logits. llama.cpp aborts beyond, and cannot be asked.
uint32_t n_outputs_allowed(const llama_context *context);

} // namespace speculative

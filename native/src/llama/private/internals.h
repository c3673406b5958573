#pragma once

#include <llama.h>
#include <string>

struct llama_cparams;

namespace speculative {

const llama_cparams &parameters_of(const llama_context *context);

// Whether sequences can share this memory's cells. llama.cpp has a dozen classes of memory, and
// cannot be asked.
bool is_plain_cache(llama_memory_t memory);

// Call it before a context is made, or llama.cpp may abort on a graph that outgrows its room.
void keep_graph_in_room(llama_model *model, const llama_context_params &params);

// Whether a head may read this architecture's layers. llama.cpp aborts on any other.
bool records_layer_inputs(const std::string &architecture);

// The most rows of a batch that may have logits. llama.cpp aborts beyond, and cannot be asked.
uint32_t n_outputs_allowed(const llama_context *context);

} // namespace speculative

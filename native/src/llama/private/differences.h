#pragma once

// What the supported releases of llama.cpp do differently. Only this folder may ask which it is.

#include <llama.h>
#include <string_view>
#include <vector>

namespace speculative {

// Whether a kind or an option of ours needs a newer llama.cpp.
bool llama_lacks(std::string_view name);

// Whether llama.cpp refuses to take back more of a recurrent state than its last batch left
// snapshots for. If not, it reports success with a wrong state.
bool llama_counts_snapshots();

// Two variants of a DFlash head.
bool is_dspark(const llama_model *model);
bool is_lilicorr(const llama_model *model);

// Those that a head reads.
std::vector<int32_t> target_layers_of(const llama_model *model);

// The context that a draft context was made for, or null.
const llama_context *partner_of(llama_context *context);

// Gives a token the hidden state that goes with it. False if the context takes none.
bool stage_state(const llama_context *context, llama_batch_ext *batch, int32_t index,
                 llama_embd state);

// Call it before a context is made, or llama.cpp may abort on a graph that outgrows its room.
void keep_graph_in_room(llama_model *model, const llama_context_params &params);

// Whether the context builds other graphs for now, without having marked the kept ones as stale.
bool is_warming_up(const llama_context *context);

// Whether a head may read this architecture's layers. llama.cpp aborts on any other.
bool records_layer_inputs(std::string_view architecture);

} // namespace speculative

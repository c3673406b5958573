#include "llama/private/differences.h"

#include "base/error.h"
#include "llama/private/identity.h"
#include "llama/private/internals.h"

#include <cstdlib>
#include <src/llama-cparams.h>
#include <src/llama-ext.h>

namespace speculative {
namespace {

// The architectures whose graphs in src/models/ set t_layer_inp.
constexpr std::string_view kRecordLayerInputs =
    " bailingmoe3 deepseek4 gemma4 gpt-oss hunyuan-dense hunyuan_vl lfm2 lfm2moe llama llama-embed"
    " mimo2 minimax-01 minimax-m2 muse-glimmer nanbeige nemotron_h nemotron_h_moe qwen3 qwen35"
    " qwen35moe qwen3moe qwen3next qwen4exp"
#if SPECULATIVE_LLAMA_MAJOR >= 1
    " clover_moe deepseek41 flint granite granite_swa granitehybrid granitemoe graniteswitch"
    " k2-horizon lfm3 maion-coder minicpm minimax-m3 mistral-large4 muse-spark qwen3tts qwen3vl"
    " ricursive sensenova_u1 zaya1"
#endif
    " ";

// llama.cpp allows 8 nodes for each tensor, rounded up to about a power of two. Granite's mixture
// of 24 layers gains little by that rounding, and has no room for the rotations that come with
// quantised keys and values. They only lessen the cache's error, so that model goes without them.
bool rotations_outgrow_graph(const llama_model *model, const llama_context_params &params) {
    const auto is_float = [](ggml_type type) {
        return type == GGML_TYPE_F32 || type == GGML_TYPE_F16 || type == GGML_TYPE_BF16;
    };
    return !is_float(params.type_k) && !is_float(params.type_v) &&
           metadata_of(model, "granitemoe.block_count") == "24";
}

} // namespace

bool records_layer_inputs(std::string_view architecture) {
    return kRecordLayerInputs.find(concat(' ', architecture, ' ')) != std::string_view::npos;
}

// These two moved from llama-ext.h to llama.h, and so have other symbols.
std::vector<int32_t> target_layers_of(const llama_model *model) {
    const int32_t *layers = llama_model_target_layer_ids(model);
    return {layers, layers + llama_model_target_layer_ids_n(model)};
}

const llama_context *partner_of(llama_context *context) {
    return llama_get_ctx_other(context);
}

#if SPECULATIVE_LLAMA_MAJOR >= 1

bool llama_lacks(std::string_view /*name*/) {
    return false;
}

bool llama_counts_snapshots() {
    return true;
}

bool is_dspark(const llama_model *model) {
    return llama_model_dflash_variant(model) == LLAMA_DFLASH_VARIANT_DSPARK;
}

bool is_lilicorr(const llama_model *model) {
    return llama_model_dflash_variant(model) == LLAMA_DFLASH_VARIANT_LILICORR;
}

bool stage_state(const llama_context * /*context*/, llama_batch_ext *batch, int32_t index,
                 llama_embd state) {
    return llama_batch_ext_set_embd_state(batch, index, state);
}

void keep_graph_in_room(llama_model *model, const llama_context_params &params) {
    if (rotations_outgrow_graph(model, params)) {
        llama_model_set_attn_rot(model, false);
    }
}

bool is_warming_up(const llama_context * /*context*/) {
    return false;
}

#else

bool llama_lacks(std::string_view name) {
    return name == "draft-dflash2" || name == "draft-lilicorr" || name == "draft_sampling";
}

bool llama_counts_snapshots() {
    return false;
}

bool is_dspark(const llama_model *model) {
    const ggml_tensor *(*tensor_of)(const llama_model *, const char *) = nullptr;
    find_in_llama(tensor_of, "_ZNK11llama_model10get_tensorEPKc");
    return tensor_of != nullptr && tensor_of(model, "markov_w1.weight") != nullptr;
}

bool is_lilicorr(const llama_model * /*model*/) {
    return false;
}

bool stage_state(const llama_context *context, llama_batch_ext *batch, int32_t index,
                 llama_embd state) {
    return parameters_of(context).ctx_type == LLAMA_CONTEXT_TYPE_MTP &&
           llama_batch_ext_set_embd_token(batch, index, state);
}

void keep_graph_in_room(llama_model *model, const llama_context_params &params) {
    const char *unrotated = std::getenv("LLAMA_ATTN_ROT_DISABLE");
    require(!rotations_outgrow_graph(model, params) ||
                (unrotated != nullptr && std::atoi(unrotated) != 0),
            SPECULATIVE_ERROR_INCOMPATIBLE,
            "this llama.cpp cannot quantise both keys and values of this model; leave one in F16, "
            "or set LLAMA_ATTN_ROT_DISABLE=1");
}

bool is_warming_up(const llama_context *context) {
    return parameters_of(context).warmup;
}

#endif

} // namespace speculative

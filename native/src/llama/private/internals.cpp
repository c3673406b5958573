#include "llama/private/internals.h"

#include <array>
#include <src/llama-context.h>
#include <src/llama-ext.h>
#include <src/llama-memory.h>
#include <string_view>
#include <typeinfo>

namespace speculative {

const llama_cparams &private_parameters(const llama_context *context);

// The accessor is not exported everywhere. An explicit instantiation may name a private member.
template <llama_cparams llama_context::*kMember>
struct ParametersReader {
    friend const llama_cparams &private_parameters(const llama_context *context) {
        return context->*kMember;
    }
};
template struct ParametersReader<&llama_context::cparams>;

const llama_cparams &parameters_of(const llama_context *context) {
    return private_parameters(context);
}

uint32_t n_outputs_allowed(const llama_context *context) {
    return parameters_of(context).n_outputs_max;
}

bool is_plain_cache(llama_memory_t memory) {
    constexpr std::string_view kName = "llama_kv_cache";
    const std::string_view name = memory == nullptr ? "" : typeid(*memory).name();
    return name.size() >= kName.size() && name.substr(name.size() - kName.size()) == kName;
}

// llama.cpp allows 8 nodes for each tensor, rounded up to about a power of two. Granite's mixture
// of 24 layers gains little by that rounding, and has no room for the rotations that come with
// quantised keys and values. They only lessen the cache's error, so that model goes without them.
void keep_graph_in_room(llama_model *model, const llama_context_params &params) {
    const auto is_float = [](ggml_type type) {
        return type == GGML_TYPE_F32 || type == GGML_TYPE_F16 || type == GGML_TYPE_BF16;
    };
    std::array<char, 8> n_layers{};
    llama_model_meta_val_str(model, "granitemoe.block_count", n_layers.data(), n_layers.size());
    if (!is_float(params.type_k) && !is_float(params.type_v) &&
        std::string_view(n_layers.data()) == "24") {
        llama_model_set_attn_rot(model, false);
    }
}

// The architectures whose graphs in src/models/ set t_layer_inp.
constexpr std::string_view kRecordLayerInputs =
    " "
    "bailingmoe3 clover_moe deepseek4 deepseek41 flint gemma4 gpt-oss granite granite_swa "
    "granitehybrid granitemoe graniteswitch hunyuan-dense hunyuan_vl k2-horizon lfm2 lfm2moe "
    "lfm3 llama llama-embed maion-coder mimo2 minicpm minimax-01 minimax-m2 minimax-m3 "
    "mistral-large4 muse-glimmer muse-spark nanbeige nemotron_h nemotron_h_moe "
    "qwen3 qwen35 qwen35moe qwen3moe qwen3next qwen3tts qwen3vl qwen4exp ricursive "
    "sensenova_u1 zaya1 ";

bool records_layer_inputs(const std::string &architecture) {
    return kRecordLayerInputs.find(" " + architecture + " ") != std::string_view::npos;
}

} // namespace speculative

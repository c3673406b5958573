#include "llama/private/internals.h"

#include <src/llama-context.h>
#include <src/llama-memory.h>
#include <string_view>
#include <typeinfo>

namespace speculative {

const llama_cparams &parameters_of(const llama_context *context);

// The accessor is not exported everywhere. An explicit instantiation may name a private member.
template <llama_cparams llama_context::*kMember>
struct ParametersReader {
    friend const llama_cparams &parameters_of(const llama_context *context) {
        return context->*kMember;
    }
};
template struct ParametersReader<&llama_context::cparams>;

uint32_t n_outputs_allowed(const llama_context *context) {
    return parameters_of(context).n_outputs_max;
}

bool is_plain_cache(llama_memory_t memory) {
    constexpr std::string_view kName = "llama_kv_cache";
    const std::string_view name = memory == nullptr ? "" : typeid(*memory).name();
    return name.size() >= kName.size() && name.substr(name.size() - kName.size()) == kName;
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

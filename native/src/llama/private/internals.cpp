#include "llama/private/internals.h"

#include "llama/private/identity.h"

#include <array>
#include <src/llama-context.h>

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

std::string metadata_of(const llama_model *model, const std::string &key) {
    std::array<char, 128> value{};
    llama_model_meta_val_str(model, key.c_str(), value.data(), value.size());
    return value.data();
}

bool is_wholly_offloaded(const llama_model *model) {
    ggml_backend_dev_t (*device_of)(const llama_model *, int) = nullptr;
    find_in_llama(device_of, "_ZNK11llama_model9dev_layerEi");
    if (device_of == nullptr) {
        return llama_supports_gpu_offload(); // all that Windows can be asked
    }
    // llama.cpp offloads from the last layer down. A vocabulary alone has no layers.
    return llama_model_n_params(model) > 0 && llama_model_n_layer(model) > 0 &&
           ggml_backend_dev_type(device_of(model, 0)) != GGML_BACKEND_DEVICE_TYPE_CPU;
}

} // namespace speculative

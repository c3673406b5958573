#include "kernel/kernel.h"

#include "error.h"
#include "kernel/ggml/hook.h"
#include "kernel/ggml/symbols.h"

#include <ggml-cpp.h>

namespace speculative {
namespace {

const char *instruction_set(std::string_view name) {
    if (name == "none" || name.empty()) {
        return "";
    }
    std::string usable;
    for (const char *set : kernel::instruction_sets()) {
        if (name == set || name == "auto") {
            return set;
        }
        usable += concat(", ", set);
    }
    const bool known = name == "avx2" || name == "avx512-vnni";
    require(name == "auto", known ? SPECULATIVE_ERROR_INCOMPATIBLE : SPECULATIVE_ERROR_ARGUMENT,
            known ? "this processor or build cannot run the kernel '" : "there is no kernel '",
            name, "'; choose from auto, none", usable);
    return "";
}

// A GPU takes large batches even of a model with no layers on it, and AMX outruns us.
bool has_faster_hardware(const kernel::Symbols &host) {
    for (size_t i = 0; i < host.n_devices(); ++i) {
        const auto type = ggml_backend_dev_type(host.device(i));
        if (type == GGML_BACKEND_DEVICE_TYPE_GPU || type == GGML_BACKEND_DEVICE_TYPE_IGPU) {
            return true;
        }
    }
    return host.has_amx() != 0;
}

bool is_repacked_by_ggml(ggml_type format) {
    return format == GGML_TYPE_Q4_0 || format == GGML_TYPE_Q4_K || format == GGML_TYPE_Q2_K ||
           format == GGML_TYPE_IQ4_NL || format == GGML_TYPE_MXFP4;
}

// With our kernel ggml repacks nothing, which slows what it would have repacked and we leave to
// it, such as experts.
bool weights_suit(const char *path) {
    ggml_context *listed = nullptr;
    const gguf_context_ptr file(gguf_init_from_file(path, {/*no_alloc=*/true, &listed}));
    const ggml_context_ptr tensors(listed);
    require(file != nullptr, SPECULATIVE_ERROR_FILE, "cannot read the tensors of ", path,
            "; check that the download is complete");
    double all = 0;
    double ours = 0;
    double slowed = 0;
    for (const ggml_tensor *tensor = ggml_get_first_tensor(listed); tensor != nullptr;
         tensor = ggml_get_next_tensor(listed, const_cast<ggml_tensor *>(tensor))) {
        const auto size = static_cast<double>(ggml_nelements(tensor));
        all += size;
        if (ggml_is_matrix(tensor) && kernel::has_product(tensor->type)) {
            ours += size;
        } else if (is_repacked_by_ggml(tensor->type)) {
            slowed += size;
        }
    }
    return ours >= 0.5 * all && slowed < 0.05 * all;
}

} // namespace

const char *choose_kernel(std::string_view name, const char *model_path) {
    const char *set = instruction_set(name);
    if (*set == '\0' || name != "auto") {
        return set;
    }
    return !has_faster_hardware(*kernel::symbols()) && weights_suit(model_path) ? set : "";
}

void attach_kernel(llama_model *model, std::string_view name) {
    const char *set = instruction_set(name);
    if (*set == '\0') {
        return;
    }
    const auto &tensors = kernel::symbols()->tensors_of(model);
    double n_bytes = 0;
    double n_repackable = 0;
    bool has_output = false;
    for (const auto &[tensor_name, tensor] : tensors) {
        require(!kernel::is_repacked(*tensor), SPECULATIVE_ERROR_INCOMPATIBLE,
                "llama.cpp has repacked ", tensor_name,
                " for its own kernels; load the model with use_extra_bufts set to false");
        const auto size = static_cast<double>(ggml_nbytes(tensor));
        n_bytes += size;
        n_repackable += is_repacked_by_ggml(tensor->type) ? size : 0;
        has_output = has_output || tensor_name == "output.weight";
    }
    // Packing takes less time than ggml's repacking, but longer than mapping a file.
    const bool pack = n_repackable >= 0.5 * n_bytes;
    for (const auto &[tensor_name, tensor] : tensors) {
        const bool is_multiplied =
            tensor_name.rfind("blk.", 0) == 0 ||
            tensor_name == (has_output ? "output.weight" : "token_embd.weight");
        if (kernel::can_claim(*tensor)) {
            kernel::claim(*tensor, set, pack && is_multiplied);
        }
    }
}

const char *attached_kernel(const llama_model *model) {
    if (kernel::symbols() != nullptr) {
        for (const auto &named : kernel::symbols()->tensors_of(model)) {
            if (const char *set = kernel::isa_of(*named.second)) {
                return set;
            }
        }
    }
    return "";
}

} // namespace speculative

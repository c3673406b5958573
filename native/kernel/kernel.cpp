#include "kernel/kernel.h"

#include "base/error.h"
#include "kernel/ggml/hook.h"
#include "kernel/ggml/packing.h"
#include "kernel/ggml/symbols.h"

#include <algorithm>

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
    const bool known =
        std::count(kernel::kInstructionSets.begin(), kernel::kInstructionSets.end(), name) > 0;
    require(name == "auto", known ? SPECULATIVE_ERROR_INCOMPATIBLE : SPECULATIVE_ERROR_ARGUMENT,
            known ? "this processor or build cannot run the kernel '" : "there is no kernel '",
            name, "'; choose from auto, none", usable);
    return "";
}

// On x86-64. We multiply them all, so no tensor loses by a load without extra buffer types.
bool is_repacked_by_ggml(ggml_type format) {
    return format == GGML_TYPE_Q4_0 || format == GGML_TYPE_Q4_K || format == GGML_TYPE_Q2_K ||
           format == GGML_TYPE_IQ4_NL || format == GGML_TYPE_MXFP4;
}

// Not embeddings, which are looked up, nor norms, biases and a convolution's few taps.
std::vector<ggml_tensor *> multiplied_tensors(const llama_model *model) {
    constexpr int64_t kShortestRow = 32;
    std::vector<ggml_tensor *> tensors = kernel::symbols()->tensors_of(model);
    const bool has_output = std::any_of(tensors.begin(), tensors.end(), [](ggml_tensor *tensor) {
        return std::string_view(tensor->name) == "output.weight";
    });
    const auto is_idle = [&](const ggml_tensor *tensor) {
        const std::string_view name = tensor->name;
        const bool of_layer =
            name.rfind("blk.", 0) == 0 && name.find(".weight") != std::string_view::npos;
        return ggml_is_vector(tensor) || tensor->ne[0] < kShortestRow ||
               !(of_layer || name == (has_output ? "output.weight" : "token_embd.weight"));
    };
    tensors.erase(std::remove_if(tensors.begin(), tensors.end(), is_idle), tensors.end());
    return tensors;
}

bool can_multiply(const ggml_tensor *weights) {
    return kernel::can_claim(*weights) && kernel::is_multipliable(*weights);
}

// AMX outruns us, but beside a GPU llama.cpp does not use it.
bool uses_amx() {
    return kernel::symbols()->has_amx() != 0 && !kernel::has_offloading_device();
}

bool is_worth_a_kernel(ggml_type format) {
    return ggml_is_quantized(format) && kernel::has_format(format);
}

} // namespace

const char *choose_kernel(std::string_view name, const std::set<ggml_type> &formats) {
    const char *set = instruction_set(name);
    if (*set == '\0' || name != "auto") {
        return set;
    }
    // A model of floats alone keeps llama.cpp's exact arithmetic.
    return !uses_amx() && std::ranges::any_of(formats, is_worth_a_kernel) ? set : "";
}

void attach_kernel(llama_model *model, std::string_view name) {
    const char *set = instruction_set(name);
    if (*set == '\0') {
        return;
    }
    const std::vector<ggml_tensor *> tensors = kernel::symbols()->tensors_of(model);
    for (const ggml_tensor *tensor : tensors) {
        require(!kernel::is_repacked(*tensor), SPECULATIVE_ERROR_INCOMPATIBLE,
                "llama.cpp has repacked ", tensor->name,
                " for its own kernels; load the model with use_extra_bufts set to false");
    }
    const std::vector<ggml_tensor *> multiplied = multiplied_tensors(model);
    if (std::none_of(multiplied.begin(), multiplied.end(), can_multiply)) {
        return; // as when all layers are on a GPU
    }
    std::vector<ggml_tensor *> claimed;
    std::copy_if(tensors.begin(), tensors.end(), std::back_inserter(claimed),
                 [](const ggml_tensor *tensor) { return kernel::can_claim(*tensor); });
    kernel::claim(claimed, set);
    if (kernel::has_offloading_device()) {
        return;
    }
    const uint64_t model_size = llama_model_size(model);
    // What ggml would repack is packed in less time and memory. The rest would merely be mapped,
    // so its copy must not slow the load, nor take memory that the system needs.
    for (ggml_tensor *tensor : multiplied) {
        if (is_repacked_by_ggml(tensor->type)) {
            kernel::pack_now(*tensor);
        } else {
            kernel::pack_when_used(*tensor, model_size);
        }
    }
}

const char *attached_kernel(const llama_model *model) {
    if (kernel::symbols() != nullptr) {
        for (const ggml_tensor *tensor : kernel::symbols()->tensors_of(model)) {
            if (const char *set = kernel::isa_of(*tensor)) {
                return set;
            }
        }
    }
    return "";
}

bool kernel_covers_weights(const llama_model *model) {
    if (*attached_kernel(model) == '\0') {
        return false;
    }
    const std::vector<ggml_tensor *> multiplied = multiplied_tensors(model);
    return std::all_of(multiplied.begin(), multiplied.end(), can_multiply);
}

double kernel_share(const llama_model *model) {
    if (*attached_kernel(model) == '\0') {
        return 0;
    }
    double n_ours = 0;
    double n_all = 0;
    for (const ggml_tensor *weights : multiplied_tensors(model)) {
        n_all += static_cast<double>(ggml_nelements(weights));
        n_ours += can_multiply(weights) ? static_cast<double>(ggml_nelements(weights)) : 0;
    }
    return n_ours / std::max(n_all, 1.0);
}

std::string kernel_gap(const llama_model *model, bool is_wanted) {
    if (kernel::instruction_sets().empty()) {
        return "it needs Linux on x86-64 with AVX2, and a build that has it";
    }
    const bool is_attached = *attached_kernel(model) != '\0';
    if (!is_attached && !is_wanted) {
        return "it is switched off";
    }
    bool is_offloaded = false;
    std::set<ggml_type> left;
    for (const ggml_tensor *weights : multiplied_tensors(model)) {
        if (!kernel::can_claim(*weights) && !kernel::is_repacked(*weights)) {
            is_offloaded = true;
        } else if (!is_attached || !kernel::is_multipliable(*weights)) {
            left.insert(weights->type);
        }
    }
    if (left.empty()) {
        return is_offloaded ? "weights that are on a GPU need none" : "";
    }
    if (!is_attached && uses_amx()) {
        return "llama.cpp's own, with AMX, is faster on this processor";
    }
    if (!is_attached && std::ranges::any_of(left, is_worth_a_kernel)) {
        return "it was not attached to the model; speculative_load does that";
    }
    std::string formats;
    for (const ggml_type format : left) {
        formats += concat(formats.empty() ? "" : " and ", ggml_type_name(format));
    }
    return concat("llama.cpp multiplies the weights that are in ", formats,
                  "; a file in Q4_K_M, Q5_K_M or Q8_0 would verify guesses faster");
}

} // namespace speculative

#include "llama/private/identity.h"

#include "base/error.h"
#include "base/llama_commit.h"

#include <array>
#include <cstddef>
#include <filesystem>
#include <llama.h>
#include <string_view>

#ifndef _WIN32
#include <dlfcn.h>
#endif

namespace speculative {
namespace {

template <typename Function>
const char *file_of([[maybe_unused]] Function *function) {
#ifndef _WIN32
    Dl_info info{};
    if (dladdr(reinterpret_cast<void *>(function), &info) != 0 && info.dli_fname != nullptr) {
        return info.dli_fname;
    }
#endif
    return "";
}

// Calls a function whose result may be larger than our headers say. Every calling convention
// returns a struct of this size through the caller's memory, so the excess lands in `spill`.
template <typename Struct>
Struct call_with_room(Struct (*function)()) {
    struct Roomy {
        Struct value;
        std::array<std::byte, 4096> spill;
    };
    // Volatile, so that the compiler cannot act on the difference in type.
    void (*volatile untyped)() = reinterpret_cast<void (*)()>(function);
    return reinterpret_cast<Roomy (*)()>(untyped)().value;
}

// A field that moves takes these defaults, which are spread over each struct, away with it.
bool context_params_fit() {
    const llama_context_params p = call_with_room(llama_context_default_params);
    return p.n_ctx == 512 && p.n_batch == 2048 && p.n_ubatch == 512 && p.n_seq_max == 1 &&
           p.n_outputs_max_per_seq == 1 && p.n_threads == GGML_DEFAULT_N_THREADS &&
           p.yarn_ext_factor == -1.0F && p.yarn_beta_slow == -1.0F && p.type_k == GGML_TYPE_F16 &&
           p.type_v == GGML_TYPE_F16 && !p.embeddings && p.offload_kqv && p.swa_full &&
           !p.kv_unified && p.ctx_other == nullptr;
}

bool model_params_fit() {
    const llama_model_params p = call_with_room(llama_model_default_params);
    return p.n_gpu_layers == -1 && p.split_mode == LLAMA_SPLIT_MODE_LAYER &&
           p.load_mode == LLAMA_LOAD_MODE_AUTO && !p.check_tensors && p.use_extra_bufts &&
           !p.load_mtp;
}

bool tensors_fit() {
    const size_t object_header = 32; // ggml.c's private struct ggml_object
    return ggml_tensor_overhead() == object_header + sizeof(ggml_tensor);
}

} // namespace

void check_llama_cpp() {
    const std::string_view commit = loaded_llama_commit();
    require(may_be_our_llama_cpp(commit), SPECULATIVE_ERROR_VERSION,
            "libspeculative was built for llama.cpp " SPECULATIVE_LLAMA_COMMIT ", but ",
            file_of(ggml_commit), " is llama.cpp ", commit, "; load the one it was built for");
    // A commit may be unknown or dirty, and it speaks only for libggml-base.
    const auto require_layout = [&](bool fits, const char *name) {
        require(fits, SPECULATIVE_ERROR_VERSION,
                "libspeculative was built for llama.cpp " SPECULATIVE_LLAMA_COMMIT ", but ",
                loaded_llama_path(), " (commit ", commit, ") lays out ", name,
                " differently; load the one it was built for");
    };
    require_layout(context_params_fit(), "llama_context_params");
    require_layout(model_params_fit(), "llama_model_params");
    require_layout(tensors_fit(), "ggml_tensor");
}

const char *loaded_llama_commit() {
    return ggml_commit();
}

const char *loaded_llama_path() {
    return file_of(llama_context_default_params);
}

const char *own_library_path() {
    return file_of(own_library_path);
}

void *symbol_of_llama([[maybe_unused]] const char *name) {
#ifdef _WIN32
    return nullptr;
#else
    static void *const llama = dlopen(loaded_llama_path(), RTLD_LAZY | RTLD_NOLOAD);
    return dlsym(llama, name);
#endif
}

void load_backends_beside_llama() {
    size_t (*count)() = nullptr;
    void (*load)(const char *) = nullptr;
    find_in_llama(count, "ggml_backend_reg_count");
    find_in_llama(load, "ggml_backend_load_all_from_path");
    if (count != nullptr && load != nullptr && count() == 0) {
        load(std::filesystem::path(loaded_llama_path()).parent_path().string().c_str());
    }
}

} // namespace speculative

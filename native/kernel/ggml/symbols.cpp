#include "kernel/ggml/symbols.h"

#include <array>
#include <atomic>
#include <dlfcn.h>
#include <locale>
#include <mutex>
#include <string>

namespace speculative::kernel {
namespace {

// The loaded library that holds `address`. The handle is kept, and with it the library.
void *library_of(void *address) {
    Dl_info info{};
    return dladdr(address, &info) != 0 ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

template <typename Function>
bool find(void *library, const char *name, Function *&function) {
    function = library != nullptr ? reinterpret_cast<Function *>(dlsym(library, name)) : nullptr;
    return function != nullptr;
}

// llama.cpp lists a model's tensors beside their names. A std::string takes four words, or one in
// libstdc++'s old ABI, which manylinux2014 builds have; the function's symbol tells which.
template <size_t NameWords>
struct TensorList {
    struct Entry {
        std::array<void *, NameWords> name;
        ggml_tensor *tensor;
    };
    static inline const std::vector<Entry> &(*entries_of)(const llama_model *) = nullptr;

    static std::vector<ggml_tensor *> tensors_of(const llama_model *model) {
        std::vector<ggml_tensor *> tensors;
        for (const Entry &entry : entries_of(model)) {
            tensors.push_back(entry.tensor);
        }
        return tensors;
    }

    static bool find_in(void *library, const char *name, Symbols &found) {
        found.tensors_of = tensors_of;
        return find(library, name, entries_of);
    }
};

bool find_tensor_list(void *llama, Symbols &found) {
    return TensorList<4>::find_in(llama, "_Z29llama_internal_get_tensor_mapB5cxx11PK11llama_model",
                                  found) ||
           TensorList<1>::find_in(llama, "_Z29llama_internal_get_tensor_mapPK11llama_model", found);
}

void find_row_functions(void *cpu, Symbols &found) {
    for (const ggml_op op :
         {GGML_OP_ADD, GGML_OP_MUL, GGML_OP_DIV, GGML_OP_SCALE, GGML_OP_CLAMP, GGML_OP_SUM_ROWS,
          GGML_OP_NORM, GGML_OP_RMS_NORM, GGML_OP_ROPE, GGML_OP_GET_ROWS, GGML_OP_SET_ROWS,
          GGML_OP_SOFT_MAX, GGML_OP_ARGSORT, GGML_OP_UNARY, GGML_OP_GLU}) {
        std::string name = ggml_op_name(op);
        for (char &letter : name) {
            letter = std::tolower(letter, std::locale::classic());
        }
        find(cpu, ("ggml_compute_forward_" + name).c_str(), found.row_functions[op]);
    }
}

bool find_all(Symbols &found) {
    void *llama = library_of(reinterpret_cast<void *>(llama_model_default_params));
    ggml_backend_reg_t (*backend_named)(const char *) = nullptr;
    if (!find_tensor_list(llama, found) ||
        !find(llama, "ggml_backend_dev_count", found.n_devices) ||
        !find(llama, "ggml_backend_dev_get", found.device) ||
        !find(llama, "ggml_backend_reg_by_name", backend_named) ||
        backend_named("CPU") == nullptr) {
        return false;
    }
    void *cpu = library_of(
        ggml_backend_reg_get_proc_address(backend_named("CPU"), "ggml_backend_set_n_threads"));
    found.cpu = ggml_backend_reg_dev_get(backend_named("CPU"), 0);
    find_row_functions(cpu, found);
    return find(cpu, "ggml_graph_plan", found.plan) &&
           find(cpu, "_Z39ggml_backend_cpu_get_extra_buffer_typesv", found.extra_buffer_types) &&
           find(cpu, "ggml_barrier", found.barrier) &&
           find(cpu, "ggml_cpu_has_amx_int8", found.has_amx);
}

} // namespace

const Symbols *symbols() {
    static Symbols found;
    static std::atomic<bool> complete;
    static std::mutex searching;
    if (!complete) {
        const std::lock_guard lock(searching);
        complete = complete || find_all(found);
    }
    return complete ? &found : nullptr;
}

} // namespace speculative::kernel

#pragma once

#include "kernel/ggml/threads.h"

#include <array>
#include <ggml-backend.h>
#include <ggml-cpu.h>
#include <llama.h>
#include <vector>

namespace speculative::kernel {

// What we use of the host's llama.cpp beyond the two libraries that we link to. It is looked up,
// since a host may load its CPU backend late and under any name, or may not export these at all.
struct Symbols {
    std::vector<ggml_tensor *> (*tensors_of)(const llama_model *);
    size_t (*n_devices)();
    ggml_backend_dev_t (*device)(size_t);

    std::vector<ggml_backend_buffer_type_t> &(*extra_buffer_types)();
    void (*barrier)(ggml_threadpool *);
    int (*has_amx)();
    ggml_backend_dev_t cpu;
    ggml_cplan (*plan)(const ggml_cgraph *, int, ggml_threadpool *);
    // By operation, those of ggml's that go row by row and never wait for other threads; or null.
    std::array<NodeFunction, GGML_OP_COUNT> row_functions;
};

// Null while any of them is missing.
const Symbols *symbols();

} // namespace speculative::kernel

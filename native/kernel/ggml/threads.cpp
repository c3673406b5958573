#include "kernel/ggml/threads.h"

#include "kernel/ggml/symbols.h"

#include <cstdint>
#include <ggml-cpu-impl.h>

namespace speculative::kernel {

ThreadContext::ThreadContext(const ggml_compute_params &params)
    : index_(params.ith), size_(params.nth), workspace_(static_cast<char *>(params.wdata)),
      pool_(params.threadpool) {
    workspace_ += -reinterpret_cast<uintptr_t>(workspace_) % kAlignment;
}

void ThreadContext::wait_for_all() const {
    symbols()->barrier(pool_);
}

} // namespace speculative::kernel

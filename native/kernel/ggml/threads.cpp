#include "kernel/ggml/threads.h"

#include "kernel/ggml/symbols.h"

#include <cstdint>
#include <ggml-cpu-impl.h>

namespace speculative::kernel {

ThreadContext::ThreadContext(const ggml_compute_params &params)
    : index_(params.ith), size_(params.nth), workspace_(static_cast<char *>(params.wdata)),
      n_bytes_(params.wsize), pool_(params.threadpool) {
    workspace_ += -reinterpret_cast<uintptr_t>(workspace_) % kAlignment;
}

void ThreadContext::wait_for_all() const {
    if (size_ > 1) {
        symbols()->barrier(pool_);
    }
}

void ThreadContext::run(NodeFunction function, ggml_tensor &node) const {
    const ggml_compute_params params{
        static_cast<int>(index_), static_cast<int>(size_), n_bytes_, workspace_, pool_, false};
    function(&params, &node);
}

} // namespace speculative::kernel

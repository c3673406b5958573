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

void ThreadContext::start_jobs() const {
    if (index_ == 0) {
        symbols()->set_chunk(pool_, static_cast<int>(size_));
    }
    wait_for_all();
}

size_t ThreadContext::claim_job() const {
    return symbols()->add_to_chunk(pool_, 1);
}

} // namespace speculative::kernel

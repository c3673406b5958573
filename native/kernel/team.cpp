#include "kernel/team.h"

#include "kernel/internals.h"

#include <cstdint>
#include <ggml-cpu-impl.h>

namespace speculative::kernel {

Team::Team(const ggml_compute_params &params)
    : index_(params.ith), size_(params.nth), workspace_(static_cast<char *>(params.wdata)),
      pool_(params.threadpool) {
    workspace_ += -reinterpret_cast<uintptr_t>(workspace_) % kAlignment;
}

void Team::start_jobs() const {
    if (index_ == 0) {
        internals()->set_chunk(pool_, static_cast<int>(size_));
    }
    internals()->barrier(pool_);
}

size_t Team::claim_job() const {
    return internals()->add_to_chunk(pool_, 1);
}

} // namespace speculative::kernel

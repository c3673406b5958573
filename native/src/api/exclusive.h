#pragma once

#include "api/barrier.h"

#include <atomic>

namespace speculative {

// The barrier for a call on a handle, which no other call may be using.
template <typename Handle, typename Body>
speculative_status with_handle(Handle *handle, const Body &body) noexcept {
    bool claimed = false;
    const speculative_status status = barrier([&] {
        claimed = !not_null(handle, "handle")->busy.exchange(true, std::memory_order_acquire);
        require(claimed, SPECULATIVE_ERROR_BUSY,
                "the handle is in use by another call; let that one return first");
        body(*handle);
    });
    if (claimed) {
        handle->busy.store(false, std::memory_order_release);
    }
    return status;
}

} // namespace speculative

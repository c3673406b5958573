#pragma once

#include "api/barrier.h"
#include "engine/driver.h"
#include "engine/host_loop.h"

#include <atomic>

struct speculative_handle {
    speculative_handle(const speculative_host &host, speculative::Config config)
        : engine(host, std::move(config)), driver(engine), loop(engine) {}

    speculative::Engine engine;
    speculative::Driver driver;
    speculative::HostLoop loop;
    std::string profile_text; // backs speculative_info
    speculative::Bytes saved_state;
    std::atomic<bool> busy{false};
};

namespace speculative {

// The barrier for a call on a handle, which no other call may be using.
template <typename Body>
speculative_status with_handle(speculative_handle *handle, const Body &body) noexcept {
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

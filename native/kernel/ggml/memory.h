#pragma once

#include <cstddef>
#include <string>

namespace speculative::kernel {

// The bytes that this process could take without swapping, within the limits of its control groups.
// Cached files count as free. 0 if Linux does not say. `root` goes before /proc and /sys.
size_t available_memory(const std::string &root = "");

} // namespace speculative::kernel

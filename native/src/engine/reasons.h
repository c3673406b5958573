#pragma once

#include "engine/engine.h"

#include <string>

namespace speculative {

// What holds this engine's speed back, as speculative_info.reasons has it. `kernel_gap` is
// the kernel's own account of the weights.
std::string reasons_for(const Engine &engine, const std::string &kernel_gap);

} // namespace speculative

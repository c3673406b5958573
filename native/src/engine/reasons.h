#pragma once

#include "engine/engine.h"

#include <string>

namespace speculative {

// What holds this engine's speed back, as speculative_info.reasons has it.
std::string reasons_for(const Engine &engine, bool kernel_is_wanted);

} // namespace speculative

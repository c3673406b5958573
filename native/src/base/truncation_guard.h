#pragma once

#include "base/token.h"

#include <memory>

namespace speculative {

// Reading a mapped file that has been cut short, as `cp` does to its target, raises SIGBUS. While
// the result lives, such pages of `bytes` read as zeros. Any other SIGBUS goes to whoever had it.
std::shared_ptr<void> guard_against_truncation(ByteSpan bytes);

} // namespace speculative

#pragma once

#include "drafters/config.h"
#include "speculative.h"
#include "store/corpus/corpora.h"

namespace speculative {

// The caller's structs as checked values that borrow nothing.
Config read_config(const speculative_config *given);
Request read_request(const speculative_request *given, const Corpora &corpora);

// Borrowed from the caller.
const char *read_kernel_name(const speculative_config *given);

// A copy of a scope's name, or none for null.
Scope read_scope(const char *name);

} // namespace speculative

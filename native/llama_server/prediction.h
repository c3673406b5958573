#pragma once

#include "adapter.h"

namespace adapter {

// Of a task from parse_request.
llama_tokens predicted_tokens(const llama_context *context, const task_params &task);

} // namespace adapter

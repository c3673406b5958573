#pragma once

// ggml's threads meet after every node, and most of a step's nodes take less time than the meeting.
// So we hand ggml a graph in which nodes that need no meeting between them are one node, a stage.

#include <ggml-backend.h>

namespace speculative::kernel {

// Contexts that are made from now on run our models' graphs in stages.
void stage_graphs_of(ggml_backend_dev_t cpu);

} // namespace speculative::kernel

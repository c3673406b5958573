#pragma once

#include <ggml.h>

namespace speculative::kernel {

// ggml's scheduler hands products with weights in main memory to other devices once a batch is
// large. This has BLAS and its like refuse the nodes for which `is_ours` holds. A GPU is worth the
// trip for a prompt, and refuses only batches as small as drafts.
void keep_from_other_devices(bool (*is_ours)(const ggml_tensor &node));

} // namespace speculative::kernel

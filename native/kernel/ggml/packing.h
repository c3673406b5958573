#pragma once

#include "kernel/ggml/tags.h"

namespace speculative::kernel {

// A tag with a packed copy of a matrix, which lives as long as the matrix's buffer. The matrix
// stays valid, but its pages leave the process until something reads them again. That is possible
// only for weights mapped from a file: for others, or without the memory, this is null.
const TensorTag *packed_tag(const ggml_tensor &weights, const TensorTag &in_place);

} // namespace speculative::kernel

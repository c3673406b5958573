#pragma once

// A packed copy of a matrix lives as long as the matrix's buffer. The matrix stays valid, but its
// pages leave the process until something reads them again. That is possible only for claimed
// weights that are mapped from a file: others, or all without the memory, are read in place.

#include <cstddef>
#include <ggml.h>

namespace speculative::kernel {

struct Routines;

// No graph with the weights may be running.
void pack_now(ggml_tensor &weights);

// Leaves it to pack_if_due, which packs only if `spare_memory` bytes are available then.
void pack_when_used(ggml_tensor &weights, size_t spare_memory);

// Other threads may be multiplying with the weights meanwhile.
void pack_if_due(const ggml_tensor &weights);

// Of weights that have been packed and then read.
void drop_original(const ggml_tensor &weights);

// How many tiles of each of its matrices a packed copy holds.
size_t n_packed_tiles(const Routines &routines, const ggml_tensor &weights);

} // namespace speculative::kernel

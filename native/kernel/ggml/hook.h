#pragma once

// Where ggml's CPU backend hands operations over to us.

#include <array>
#include <ggml.h>
#include <string_view>
#include <vector>

namespace speculative::kernel {

// Best first.
constexpr std::array<const char *, 3> kInstructionSets{"avx512-vnni", "avx-vnni", "avx2"};

// Those that this build has and this processor runs. None where ggml has no hook for us.
std::vector<const char *> instruction_sets();

bool has_format(ggml_type format);

// Whether we multiply with these weights, given their shape too.
bool is_multipliable(const ggml_tensor &weights);

// Whether ggml has rearranged the weights for one of its own kernels.
bool is_repacked(const ggml_tensor &weights);

// Whether a tensor of a model is in main memory, and nobody else's. We take those that we do not
// multiply too, and know the model's other operations by them.
bool can_claim(const ggml_tensor &weights);

// From now on we compute the products with these weights, and the attention that they feed. No
// graph with them may be running. `instruction_set` is one of instruction_sets().
void claim(const std::vector<ggml_tensor *> &tensors, std::string_view instruction_set);

// Whether a GPU may be given prompts, for which it reads the weights in ggml's own order.
bool has_offloading_device();

// The instruction set that claimed the weights, or null.
const char *isa_of(const ggml_tensor &weights);

} // namespace speculative::kernel

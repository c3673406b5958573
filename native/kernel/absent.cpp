// Stands in for all but kernel.cpp on systems and processors that have no kernel.

#include "kernel/hook.h"
#include "kernel/internals.h"

namespace speculative::kernel {

const Internals *internals() {
    return nullptr;
}

std::vector<const char *> instruction_sets() {
    return {};
}

bool has_product(ggml_type /*format*/) {
    return false;
}

bool is_repacked(const ggml_tensor & /*weights*/) {
    return false;
}

bool can_claim(const ggml_tensor & /*weights*/) {
    return false;
}

void claim(ggml_tensor & /*weights*/, std::string_view /*instruction_set*/, bool /*pack*/) {}

const char *claimant(const ggml_tensor & /*weights*/) {
    return nullptr;
}

} // namespace speculative::kernel

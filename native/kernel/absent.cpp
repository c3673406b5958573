// Stands in for all but kernel.cpp on systems and processors that have no kernel.

#include "kernel/ggml/hook.h"
#include "kernel/ggml/packing.h"
#include "kernel/ggml/symbols.h"

namespace speculative::kernel {

const Symbols *symbols() {
    return nullptr;
}

std::vector<const char *> instruction_sets() {
    return {};
}

bool has_format(ggml_type /*format*/) {
    return false;
}

bool is_multipliable(const ggml_tensor & /*weights*/) {
    return false;
}

bool is_repacked(const ggml_tensor & /*weights*/) {
    return false;
}

bool can_claim(const ggml_tensor & /*weights*/) {
    return false;
}

void claim(const std::vector<ggml_tensor *> & /*tensors*/, std::string_view /*instruction_set*/) {}

void pack_now(ggml_tensor & /*weights*/) {}

void pack_when_used(ggml_tensor & /*weights*/, size_t /*spare_memory*/) {}

bool has_offloading_device() {
    return false;
}

const char *isa_of(const ggml_tensor & /*weights*/) {
    return nullptr;
}

} // namespace speculative::kernel

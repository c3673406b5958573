#include "kernel/ggml/packing.h"

#include <algorithm>
#include <cstdint>
#include <ggml-backend-impl.h>
#include <map>
#include <mutex>
#include <string_view>
#include <sys/mman.h>
#include <unistd.h>

namespace speculative::kernel {
namespace {

// The packed copies of one buffer's matrices, one after the other.
// Address space is reserved for all of them at once, so that huge pages can span them.
struct Copies {
    char *memory = nullptr;
    size_t size = 0;
    size_t used = 0;
    std::map<const ggml_tensor *, TensorTag> claims;
};

struct Registry {
    std::mutex mutex;
    std::map<ggml_backend_buffer_t, Copies> copies;
};

// Never destroyed: a host may free its models while the process exits.
Registry &registry() {
    static auto *const registry = new Registry;
    return *registry;
}

void free_copies(ggml_backend_buffer_t buffer) {
    const std::lock_guard lock(registry().mutex);
    const auto entry = registry().copies.extract(buffer);
    munmap(entry.mapped().memory, entry.mapped().size);
}

// llama.cpp wraps its read-only mapping of the file, and nothing else, in a buffer of this type.
bool is_mapped(const ggml_tensor &weights) {
    return std::string_view(ggml_backend_buffer_name(weights.buffer)) == "CPU_Mapped";
}

Copies *copies_of(ggml_backend_buffer_t buffer) {
    auto &all = registry().copies;
    if (const auto found = all.find(buffer); found != all.end()) {
        return &found->second;
    }
    const size_t size = ggml_backend_buffer_get_size(buffer);
    void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return nullptr;
    }
    madvise(memory, size, MADV_HUGEPAGE);
    Copies &copies = all[buffer] = {static_cast<char *>(memory), size, 0, {}};
    buffer->iface.free_buffer = free_copies; // it has none, since it does not own the mapping
    return &copies;
}

void drop_pages(const ggml_tensor &weights) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t skipped = -reinterpret_cast<uintptr_t>(weights.data) % page;
    if (skipped < ggml_nbytes(&weights)) {
        madvise(row_of(weights, 0) + skipped, (ggml_nbytes(&weights) - skipped) / page * page,
                MADV_DONTNEED);
    }
}

} // namespace

const TensorTag *packed_claim(const ggml_tensor &weights, const TensorTag &in_place) {
    if (product_for(weights.type) == nullptr || !is_mapped(weights)) {
        return nullptr;
    }
    const std::lock_guard lock(registry().mutex);
    Copies *copies = copies_of(weights.buffer);
    if (copies == nullptr) {
        return nullptr;
    }
    TensorTag &claim = copies->claims[&weights];
    if (claim.packed == nullptr) {
        if (ggml_nbytes(&weights) > copies->size - copies->used) {
            return nullptr;
        }
        claim.packed = copies->memory + copies->used;
        copies->used = std::min(copies->size, GGML_PAD(copies->used + ggml_nbytes(&weights), 64));
    }
    claim = {in_place.signature, in_place.name, in_place.routines, claim.packed};
    pack_weights(*claim.routines, weights, const_cast<char *>(claim.packed));
    drop_pages(weights);
    return &claim;
}

} // namespace speculative::kernel

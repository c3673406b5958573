#include "kernel/ggml/packing.h"

#include "kernel/ggml/memory.h"
#include "kernel/ggml/operations.h"
#include "kernel/ggml/tags.h"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <future>
#include <ggml-backend-impl.h>
#include <map>
#include <mutex>
#include <string_view>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>
#include <utility>
#include <vector>

namespace speculative::kernel {
namespace {

struct Copy {
    TensorTag tag{};
    char *memory = nullptr;
    size_t spare_memory = 0;
};

// The packed copies of one buffer's matrices, one after the other.
// Address space is reserved for all of them at once, so that huge pages can span them.
struct Copies {
    char *memory = nullptr;
    size_t size = 0;
    size_t used = 0;
    std::map<const ggml_tensor *, Copy> of_tensor;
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
    void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        return nullptr;
    }
    madvise(memory, size, MADV_HUGEPAGE);
    Copies &copies = all[buffer] = {static_cast<char *>(memory), size, 0, {}};
    buffer->iface.free_buffer = free_copies; // it has none, since it does not own the mapping
    return &copies;
}

// Gives the weights a tag of their own, and room for a copy. Null if they cannot have one.
Copy *reserve_copy(ggml_tensor &weights) {
    const TensorTag *claimed = tag_of(&weights);
    Copies *copies = claimed != nullptr && is_multipliable(weights) && is_mapped(weights)
                         ? copies_of(weights.buffer)
                         : nullptr;
    if (copies == nullptr) {
        return nullptr;
    }
    Copy &copy = copies->of_tensor[&weights];
    if (copy.memory == nullptr) {
        if (ggml_nbytes(&weights) > copies->size - copies->used) {
            return nullptr;
        }
        copy.memory = copies->memory + copies->used;
        copies->used = std::min(copies->size, GGML_PAD(copies->used + ggml_nbytes(&weights), 64));
    }
    copy.tag.signature = claimed->signature;
    copy.tag.name = claimed->name;
    copy.tag.routines = claimed->routines;
    copy.tag.has_copy = true;
    copy.tag.packed = nullptr;
    weights.extra = &copy.tag;
    return &copy;
}

// Of some bytes of the weights. Where the host has locked them, the lock passes to the copy.
void drop_pages(const ggml_tensor &weights, const char *copy, Run bytes) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t size = bytes.end - bytes.begin;
    char *first = row_of(weights, 0) + bytes.begin;
    const size_t skipped = std::min(size, -reinterpret_cast<uintptr_t>(first) % page);
    const size_t length = (size - skipped) / page * page;
    first += skipped;
    if (length > 0 && madvise(first, length, MADV_DONTNEED) != 0 && errno == EINVAL) {
        munlock(first, length);
        madvise(first, length, MADV_DONTNEED);
        mlock(copy + bytes.begin, size);
    }
}

// Pages are dropped on the way, so that a large matrix is never resident twice.
void pack_tiles(const ggml_tensor &weights, const Copy &copy, Run tiles) {
    constexpr size_t kMostResident = size_t{4} << 20U;
    const Product &product = *product_for(*copy.tag.routines, weights);
    const size_t width = tile_width(*copy.tag.routines);
    const size_t in_matrix = n_packed_tiles(*copy.tag.routines, weights);
    Run resident{SIZE_MAX, 0};
    for (size_t tile = tiles.begin; tile < tiles.end; ++tile) {
        const size_t matrix = tile / in_matrix * weights.nb[2];
        const size_t at = matrix + tile % in_matrix * width * weights.nb[1];
        product.pack({row_of(weights, 0) + matrix, tile % in_matrix}, weights.nb[1],
                     extent(weights, 0) / product.block_size, in_matrix, copy.memory + matrix);
        resident = {std::min(resident.begin, at), at + width * weights.nb[1]};
        if (resident.end - resident.begin >= kMostResident) {
            drop_pages(weights, copy.memory, std::exchange(resident, {SIZE_MAX, 0}));
        }
    }
}

// Most of the time goes to the system, which must supply fresh pages. A few threads share that.
void pack(const ggml_tensor &weights, Copy &copy) {
    constexpr size_t kMaxThreads = 4;
    constexpr size_t kBytesPerThread = size_t{1} << 20U;
    const size_t n_tiles = n_packed_tiles(*copy.tag.routines, weights) * extent(weights, 2);
    const size_t n_threads =
        std::clamp<size_t>(std::min<size_t>(std::thread::hardware_concurrency(),
                                            ggml_nbytes(&weights) / kBytesPerThread),
                           1, kMaxThreads);
    const auto pack_part = [&](size_t part) {
        pack_tiles(weights, copy, {n_tiles * part / n_threads, n_tiles * (part + 1) / n_threads});
    };
    std::vector<std::future<void>> others;
    for (size_t part = 1; part < n_threads; ++part) {
        others.push_back(std::async(pack_part, part));
    }
    pack_part(0);
    for (auto &other : others) {
        other.get();
    }
    copy.tag.packed = copy.memory;
    drop_original(weights);
}

} // namespace

size_t n_packed_tiles(const Routines &routines, const ggml_tensor &weights) {
    return n_packable(extent(weights, 1) / tile_width(routines),
                      extent(weights, 0) / product_for(routines, weights)->block_size);
}

void drop_original(const ggml_tensor &weights) {
    if (const char *copy = tag_of(&weights)->packed) {
        drop_pages(weights, copy, {0, ggml_nbytes(&weights)});
    }
}

void pack_now(ggml_tensor &weights) {
    const std::lock_guard lock(registry().mutex);
    if (Copy *copy = reserve_copy(weights)) {
        pack(weights, *copy);
    }
}

void pack_when_used(ggml_tensor &weights, size_t spare_memory) {
    const std::lock_guard lock(registry().mutex);
    if (Copy *copy = reserve_copy(weights)) {
        copy->spare_memory = spare_memory;
        copy->tag.is_due = true;
    }
}

void pack_if_due(const ggml_tensor &weights) {
    const TensorTag *tag = tag_of(&weights);
    if (tag == nullptr || !tag->is_due) {
        return;
    }
    const std::lock_guard lock(registry().mutex);
    Copy &copy = registry().copies.at(weights.buffer).of_tensor.at(&weights);
    if (copy.tag.is_due.exchange(false) && available_memory() >= copy.spare_memory) {
        pack(weights, copy);
    }
}

} // namespace speculative::kernel

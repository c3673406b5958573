#include "kernel/ggml/packing.h"

#include "kernel/ggml/operations.h"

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
#include <vector>

namespace speculative::kernel {
namespace {

// The packed copies of one buffer's matrices, one after the other.
// Address space is reserved for all of them at once, so that huge pages can span them.
struct Copies {
    char *memory = nullptr;
    size_t size = 0;
    size_t used = 0;
    std::map<const ggml_tensor *, TensorTag> tags;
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

// Where the host has locked the weights into memory, the lock passes to the copy.
void drop_pages(const ggml_tensor &weights, const char *copy) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t size = ggml_nbytes(&weights);
    const size_t skipped = std::min(size, -reinterpret_cast<uintptr_t>(weights.data) % page);
    char *const first = row_of(weights, 0) + skipped;
    const size_t length = (size - skipped) / page * page;
    if (length > 0 && madvise(first, length, MADV_DONTNEED) != 0 && errno == EINVAL) {
        munlock(first, length);
        madvise(first, length, MADV_DONTNEED);
        mlock(copy, size);
    }
}

// Most of the time goes to the system, which must supply fresh pages. A few threads share that.
void pack(const Routines &routines, const ggml_tensor &weights, char *packed) {
    constexpr size_t kMaxThreads = 4;
    constexpr size_t kBytesPerThread = size_t{1} << 20U;
    const Product &product = *product_for(routines, weights);
    const size_t width = tile_width(routines);
    const size_t in_matrix = extent(weights, 1) / width;
    const size_t n_tiles = in_matrix * extent(weights, 2);
    const size_t n_threads =
        std::clamp<size_t>(std::min<size_t>(std::thread::hardware_concurrency(),
                                            ggml_nbytes(&weights) / kBytesPerThread),
                           1, kMaxThreads);
    const auto pack_part = [&](size_t part) {
        const size_t end = n_tiles * (part + 1) / n_threads;
        for (size_t tile = n_tiles * part / n_threads; tile < end; ++tile) {
            const char *first = row_of(weights, tile % in_matrix * width, tile / in_matrix);
            product.pack(first, weights.nb[1], extent(weights, 0) / product.block_size,
                         packed + (first - row_of(weights, 0)));
        }
    };
    std::vector<std::future<void>> others;
    for (size_t part = 1; part < n_threads; ++part) {
        others.push_back(std::async(pack_part, part));
    }
    pack_part(0);
    for (auto &other : others) {
        other.get();
    }
}

} // namespace

const TensorTag *packed_tag(const ggml_tensor &weights, const TensorTag &in_place) {
    if (!is_multipliable(weights) || !is_mapped(weights)) {
        return nullptr;
    }
    const std::lock_guard lock(registry().mutex);
    Copies *copies = copies_of(weights.buffer);
    if (copies == nullptr) {
        return nullptr;
    }
    TensorTag &tag = copies->tags[&weights];
    if (tag.packed == nullptr) {
        if (ggml_nbytes(&weights) > copies->size - copies->used) {
            return nullptr;
        }
        tag.packed = copies->memory + copies->used;
        copies->used = std::min(copies->size, GGML_PAD(copies->used + ggml_nbytes(&weights), 64));
    }
    tag = {in_place.signature, in_place.name, in_place.routines, tag.packed};
    pack(*tag.routines, weights, const_cast<char *>(tag.packed));
    drop_pages(weights, tag.packed);
    return &tag;
}

} // namespace speculative::kernel

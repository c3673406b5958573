#include "base/truncation_guard.h"

#ifdef _WIN32

// Windows lets nobody cut a mapped file short.
std::shared_ptr<void> speculative::guard_against_truncation(ByteSpan /*bytes*/) {
    return nullptr;
}

#else

#include <atomic>
#include <csignal>
#include <mutex>

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

namespace speculative {
namespace {

// A list that only grows, so that the handler needs no lock. A range without a size is free.
struct Range {
    std::atomic<uintptr_t> start;
    std::atomic<size_t> size;
    Range *next;
};

struct {
    std::mutex mutex;
    std::atomic<Range *> ranges;
    struct sigaction earlier;
    size_t page_size;
} guard;

bool fill_with_zeros(char *address) {
    const auto number = reinterpret_cast<uintptr_t>(address);
    for (const Range *range = guard.ranges; range != nullptr; range = range->next) {
        if (const size_t size = range->size; number - range->start < size) {
            // All that follows is gone too.
            const size_t before = number % guard.page_size;
            return mmap(address - before, range->start + size - number + before, PROT_READ,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
        }
    }
    return false;
}

void on_bus_error(int number, siginfo_t *info, void *context) {
    if (info->si_code == BUS_ADRERR && fill_with_zeros(static_cast<char *>(info->si_addr))) {
        return;
    }
    if ((static_cast<unsigned>(guard.earlier.sa_flags) & unsigned{SA_SIGINFO}) != 0) {
        guard.earlier.sa_sigaction(number, info, context);
    } else {
        sigaction(number, &guard.earlier, nullptr);
        raise(number);
    }
}

void install() {
    // The handler must outlive a dlclose.
    if (Dl_info library{}; dladdr(&guard, &library) != 0) {
        dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    }
    guard.page_size = sysconf(_SC_PAGESIZE);
    struct sigaction action{};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGBUS, &action, &guard.earlier);
}

} // namespace

std::shared_ptr<void> guard_against_truncation(ByteSpan bytes) {
    const std::scoped_lock lock(guard.mutex);
    Range *range = guard.ranges;
    if (range == nullptr) {
        install();
    }
    while (range != nullptr && range->size != 0) {
        range = range->next;
    }
    if (range == nullptr) {
        guard.ranges = range = new Range{0, 0, guard.ranges};
    }
    range->start = reinterpret_cast<uintptr_t>(bytes.data());
    range->size = bytes.size();
    return {range, [](Range *ended) { ended->size = 0; }};
}

} // namespace speculative

#endif

#pragma once

#include "api/declarations.h"
#include "base/error.h"
#include "base/token.h"

#include <algorithm>
#include <cstring>

namespace speculative {

// Keeps the exception in flight as this thread's last error, and returns its status.
speculative_status report_exception() noexcept;
const char *last_error() noexcept;

// Runs the body of an exported function: no exception gets past it.
template <typename Body>
speculative_status barrier(const Body &body) noexcept {
    try {
        body();
        return SPECULATIVE_OK;
    } catch (...) {
        return report_exception();
    }
}

template <typename T>
T *not_null(T *pointer, const char *name) {
    require(pointer != nullptr, SPECULATIVE_ERROR_ARGUMENT, name, " is null");
    return pointer;
}

inline void check_flags(uint64_t flags, uint64_t known) {
    require((flags & ~known) == 0, SPECULATIVE_ERROR_ARGUMENT, "unknown flags ", flags,
            "; give 0 or those that speculative.h has for this call");
}

template <typename T>
std::span<const T> array_of(const T *items, size_t count, const char *name) {
    return {count == 0 ? items : not_null(items, name), count};
}

// The bytes that the caller's struct and ours have in common.
template <typename Struct>
size_t shared_size(const Struct *theirs, const char *name) {
    const auto size = not_null(theirs, name)->struct_size;
    require(size >= kOldestSize<Struct>, SPECULATIVE_ERROR_ARGUMENT, name, "->struct_size is ",
            size, "; set it to the sizeof the struct");
    return std::min<size_t>(size, sizeof(Struct));
}

// A copy in which the fields that the caller does not know are zero.
template <typename Struct>
Struct read_struct(const Struct *theirs, const char *name) {
    Struct ours{};
    std::memcpy(&ours, theirs, shared_size(theirs, name));
    return ours;
}

template <typename Struct>
void write_struct(Struct *theirs, const char *name, Struct ours) {
    const size_t size = shared_size(theirs, name);
    ours.struct_size = theirs->struct_size;
    std::memcpy(theirs, &ours, size);
}

} // namespace speculative

#pragma once

#include "base/token.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace speculative {

using Bytes = std::vector<uint8_t>;

template <typename T>
Span<uint8_t> bytes_of(Span<T> values) {
    return {reinterpret_cast<const uint8_t *>(values.begin()), values.size() * sizeof(T)};
}

inline void append_span(Bytes &bytes, Span<uint8_t> added) {
    bytes.resize(bytes.size() + added.size());
    std::copy(added.begin(), added.end(), bytes.end() - static_cast<ptrdiff_t>(added.size()));
}

template <typename T>
void append_bytes(Bytes &bytes, const T &value) {
    static_assert(std::has_unique_object_representations_v<T>, "padding would be written");
    append_span(bytes, bytes_of(Span(&value, 1)));
}

// Takes a value off the front, or returns false if there is too little.
template <typename T>
bool take_bytes(Span<uint8_t> &bytes, T &value) {
    if (bytes.size() < sizeof(T)) {
        return false;
    }
    std::memcpy(&value, bytes.begin(), sizeof(T));
    bytes = bytes.slice(sizeof(T), bytes.size());
    return true;
}

// 64-bit FNV-1a. Stored formats depend on it.
inline uint64_t fingerprint(Span<uint8_t> bytes, uint64_t hash = 0xCBF29CE484222325ULL) {
    for (const uint8_t byte : bytes) {
        hash = (hash ^ byte) * 0x100000001B3ULL;
    }
    return hash;
}

} // namespace speculative

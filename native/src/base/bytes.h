#pragma once

#include "base/token.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace speculative {

using Bytes = std::vector<uint8_t>;

template <typename T>
ByteSpan bytes_of(const T *values, size_t count) {
    return {reinterpret_cast<const uint8_t *>(values), count * sizeof(T)};
}

inline void append_span(Bytes &bytes, ByteSpan added) {
    bytes.resize(bytes.size() + added.size());
    std::copy(added.begin(), added.end(), bytes.end() - static_cast<ptrdiff_t>(added.size()));
}

template <typename T>
void append_bytes(Bytes &bytes, const T &value) {
    static_assert(std::has_unique_object_representations_v<T>, "padding would be written");
    append_span(bytes, bytes_of(&value, 1));
}

// Takes a value off the front, or returns false if there is too little.
template <typename T>
bool take_bytes(ByteSpan &bytes, T &value) {
    if (bytes.size() < sizeof(T)) {
        return false;
    }
    std::memcpy(&value, bytes.data(), sizeof(T));
    bytes = bytes.subspan(sizeof(T));
    return true;
}

// 64-bit FNV-1a. Stored formats depend on it.
inline uint64_t fingerprint(ByteSpan bytes, uint64_t hash = 0xCBF29CE484222325ULL) {
    for (const uint8_t byte : bytes) {
        hash = (hash ^ byte) * 0x100000001B3ULL;
    }
    return hash;
}

} // namespace speculative

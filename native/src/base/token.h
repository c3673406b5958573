#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace speculative {

using Token = int32_t;
using Tokens = std::vector<Token>;
using SeqId = int32_t;

// Stands in a history for a position that an embedding filled.
constexpr Token kNoToken = -1;

// A borrowed array.
template <typename T>
class Span {
  public:
    Span() = default;
    Span(const T *data, size_t size) : data_(data), size_(size) {}
    Span(const std::vector<T> &values) : Span(values.data(), values.size()) {}

    const T *begin() const { return data_; }
    const T *end() const { return data_ + size_; }
    size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    const T &operator[](size_t index) const { return data_[index]; }
    Span slice(size_t from, size_t to) const { return {data_ + from, to - from}; }

  private:
    const T *data_ = nullptr;
    size_t size_ = 0;
};

using TokenSpan = Span<Token>;

struct Candidate {
    Token token;
    float chance;
};

inline size_t common_prefix(TokenSpan a, TokenSpan b) {
    size_t n = 0;
    while (n < a.size() && n < b.size() && a[n] == b[n]) {
        ++n;
    }
    return n;
}

} // namespace speculative

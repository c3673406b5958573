#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace speculative {

// A part of a vocabulary, in groups of neighbouring ids.
struct TokenGroups {
    static constexpr size_t kSize = 32;

    size_t n_vocab = 0;
    std::vector<uint32_t> groups; // in rising order; at least one
};

// While it lives, the decodes that this thread starts need logits for these tokens alone. Where
// the kernel computes the logits, it skips the others and makes them hopelessly low.
class OutputFocus {
  public:
    // Null is the whole vocabulary.
    explicit OutputFocus(const TokenGroups *tokens) { current() = tokens; }
    OutputFocus(const OutputFocus &) = delete;
    OutputFocus &operator=(const OutputFocus &) = delete;
    ~OutputFocus() { current() = nullptr; }

    static const TokenGroups *&current() {
        static thread_local const TokenGroups *tokens = nullptr;
        return tokens;
    }
};

} // namespace speculative

#pragma once

namespace speculative {

// What the kernel computed of a decode, and how much work that was.
struct KernelCoverage {
    // For each row: the weights that it met, and their size.
    double n_weights = 0;
    double weight_bytes = 0;
    // For each position: a row's multiplications in attention, and the size of the cache.
    double n_attention_products = 0;
    double cache_bytes = 0;

    bool left_products = false; // to llama.cpp
    bool left_attention = false;

    // Whether a row's logits depend on its batch, or on the order of the cache's cells.
    bool has_gaps() const { return left_products || left_attention; }
};

// While it lives, the decodes that this thread starts are added to `coverage`.
class CoverageRecorder {
  public:
    explicit CoverageRecorder(KernelCoverage &coverage) { current() = &coverage; }
    CoverageRecorder(const CoverageRecorder &) = delete;
    CoverageRecorder &operator=(const CoverageRecorder &) = delete;
    ~CoverageRecorder() { current() = nullptr; }

    static KernelCoverage *&current() {
        static thread_local KernelCoverage *coverage = nullptr;
        return coverage;
    }
};

} // namespace speculative

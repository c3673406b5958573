#pragma once

#include <cstddef>

namespace speculative {

// What the kernel computed of a decode, and how much work that was.
struct KernelCoverage {
    // For each row: the weights that it met, and their size.
    double n_weights = 0;
    double weight_bytes = 0;
    // For each position: a row's multiplications in attention, and the size of the cache.
    double n_attention_products = 0;
    double cache_bytes = 0;
    // The size of the weights that give logits, which are known by their `n_vocab` rows.
    size_t n_vocab = 0;
    double output_bytes = 0;

    bool left_products = false; // to llama.cpp
    bool left_attention = false;

    bool kernel_ran() const { return n_weights > 0; }
    // Whether a row's logits depend on its batch, or on the order of the cache's cells.
    bool has_gaps() const { return left_products || left_attention; }
};

// While it lives, the decodes that this thread starts are added to `coverage`. The kernel reads no
// weights for them, so their results are of no use.
class Rehearsal {
  public:
    explicit Rehearsal(KernelCoverage &recorded) { coverage() = &recorded; }
    Rehearsal(const Rehearsal &) = delete;
    Rehearsal &operator=(const Rehearsal &) = delete;
    ~Rehearsal() { coverage() = nullptr; }

    // Null outside one.
    static KernelCoverage *&coverage() {
        static thread_local KernelCoverage *current = nullptr;
        return current;
    }
};

} // namespace speculative

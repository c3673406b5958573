#pragma once

#include "native/check.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ggml-cpp.h>
#include <ggml-cpu.h>
#include <list>
#include <numeric>
#include <random>
#include <vector>

using Floats = std::vector<float>;

class Random {
  public:
    explicit Random(unsigned seed) : engine(seed) {}

    int between(int least, int most) { return std::uniform_int_distribution(least, most)(engine); }
    bool one_in(int n) { return between(1, n) == 1; }
    float normal() { return normal_(engine); }

    std::mt19937 engine;

  private:
    std::normal_distribution<float> normal_;
};

inline std::vector<int32_t> shuffled(int n, Random &random) {
    std::vector<int32_t> order(n);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random.engine);
    return order;
}

inline float as_half(float value) {
    return ggml_fp16_to_fp32(ggml_fp32_to_fp16(value));
}

inline Floats values_of(const ggml_tensor *tensor) {
    const auto *values = static_cast<const float *>(tensor->data);
    return {values, values + ggml_nelements(tensor)};
}

// Every tensor, and the work buffer, is an allocation of its own, so that the sanitizer sees any
// access past its end.
class Graph {
  public:
    // A graph must give the same when llama.cpp uses it again.
    static constexpr int kRounds = 2;

    operator ggml_context *() const { return context_.get(); }

    template <typename T>
    ggml_tensor *input(ggml_type type, const std::vector<T> &values, std::vector<int64_t> shape) {
        ggml_tensor *tensor = ggml_new_tensor(*this, type, shape.size(), shape.data());
        CHECK(ggml_nbytes(tensor) == values.size() * sizeof(T));
        const auto *bytes = reinterpret_cast<const uint8_t *>(values.data());
        tensor->data = memory_.emplace_back(bytes, bytes + ggml_nbytes(tensor)).data();
        return tensor;
    }

    ggml_tensor *rounded(ggml_type type, const Floats &values, std::vector<int64_t> shape) {
        std::vector<uint8_t> bytes(ggml_row_size(type, values.size()));
        ggml_get_type_traits(type)->from_float_ref(values.data(), bytes.data(), values.size());
        return input(type, bytes, std::move(shape));
    }

    Floats compute(ggml_tensor *result, int n_threads) {
        run(result, n_threads, false);
        return values_of(result);
    }

    // In pieces, each node is planned and run alone, as for a host that watches them.
    void run(ggml_tensor *result, int n_threads, bool in_pieces) {
        ggml_cgraph *graph = ggml_new_graph_custom(*this, kMaxTensors, false);
        ggml_build_forward_expand(graph, result);
        for (int i = 0; i < ggml_graph_n_nodes(graph); ++i) {
            ggml_tensor *node = ggml_graph_node(graph, i);
            node->data = node->view_src != nullptr
                             ? static_cast<char *>(node->view_src->data) + node->view_offs
                             : allocate(ggml_nbytes(node));
        }
        for (int i = 0; in_pieces && i < ggml_graph_n_nodes(graph); ++i) {
            ggml_cgraph *piece = ggml_new_graph_custom(*this, 1, false);
            ggml_graph_add_node(piece, ggml_graph_node(graph, i));
            run(piece, n_threads);
        }
        for (int round = 0; !in_pieces && round < kRounds; ++round) {
            std::memset(result->data, 0xFF, result->view_src == nullptr ? ggml_nbytes(result) : 0);
            run(graph, n_threads);
        }
    }

  private:
    static constexpr size_t kMaxTensors = 32;

    // Where no weights are claimed, ggml's reference code runs.
    void run(ggml_cgraph *graph, int n_threads) {
        ggml_cplan plan = ggml_graph_plan(graph, n_threads, nullptr);
        plan.work_data = static_cast<uint8_t *>(allocate(plan.work_size));
        plan.use_ref = true;
        CHECK(ggml_graph_compute(graph, &plan) == GGML_STATUS_SUCCESS);
    }

    // Filled with what reads as "not a number".
    void *allocate(size_t size) { return memory_.emplace_back(size, 0xFF).data(); }

    ggml_context_ptr context_{ggml_init({/*mem_size=*/1 << 16, nullptr, /*no_alloc=*/true})};
    std::list<std::vector<uint8_t>> memory_;
};

inline Floats row_of(const Floats &all, size_t row, size_t size) {
    return {all.begin() + row * size, all.begin() + (row + 1) * size};
}

// No value differs by more than `tolerance` times `size`.
inline bool is_close(const Floats &ours, const Floats &reference, double tolerance, double size) {
    bool close = ours.size() == reference.size();
    for (size_t i = 0; close && i < ours.size(); ++i) {
        close = std::abs(ours[i] - reference[i]) <= tolerance * size;
    }
    return close;
}

void check_products(const char *instruction_set, int n_cases);
void check_others(const char *instruction_set, int n_cases);
void check_attention(const char *instruction_set, int n_cases);

// Attention agrees with ggml's reference, and a row's bits depend on neither the batch, the threads
// nor the order of the cells.

#include "graph.h"
#include "kernel/coverage.h"
#include "kernel/ggml/hook.h"

namespace {

enum class Form { flash, flash_with_cell_list, stepwise };

// In llama.cpp's layouts: [stream][row or cell][head][dimension], and a mask of
// [stream][row][cell].
struct Problem {
    int key_size, value_size, n_heads, group, n_rows, n_cells, n_streams;
    ggml_type key_type, value_type;
    float soft_cap;
    Floats queries, keys, values, mask, sinks;
};

// They survive the rounding to `type`: each quantised block has a power of two for its scale.
Floats random_values(ggml_type type, size_t count, float deviation, Random &random) {
    Floats values(count);
    const int largest = type == GGML_TYPE_Q8_0 ? 127 : 7;
    float unit = 0;
    for (size_t i = 0; i < count; ++i) {
        if (type == GGML_TYPE_F16) {
            values[i] = as_half(deviation * random.normal());
        } else if (i % 32 == 0) {
            unit = std::exp2(std::round(std::log2(deviation / largest)) + random.between(0, 1));
            values[i] = unit * (type == GGML_TYPE_Q8_0 ? 127 : -8);
        } else {
            values[i] = unit * random.between(-largest, largest);
        }
    }
    return values;
}

Problem random_problem(Form form, Random &random) {
    const auto cache_type = [&] {
        return random.one_in(2)   ? GGML_TYPE_F16
               : random.one_in(2) ? GGML_TYPE_Q8_0
                                  : GGML_TYPE_Q4_0;
    };
    const auto head_size = [&](ggml_type type) {
        return type == GGML_TYPE_F16 ? 16 * random.between(1, 5) : 32 * random.between(1, 3);
    };
    // Without flash, llama.cpp has no quantised values, and caps scores by other operations.
    const ggml_type key_type = cache_type();
    const ggml_type value_type = form == Form::stepwise ? GGML_TYPE_F16 : cache_type();
    Problem p{head_size(key_type),
              head_size(value_type),
              random.between(1, 5),
              random.between(1, 4),
              random.between(1, random.one_in(4) ? 70 : 9),
              16 * random.between(1, 8),
              random.one_in(4) ? 2 : 1,
              key_type,
              value_type,
              form != Form::stepwise && random.one_in(3) ? 1.0F * random.between(1, 50) : 0};
    const size_t n_rows = p.n_streams * p.n_rows;
    const size_t n_cached = p.n_streams * p.n_cells * p.n_heads;
    const float focus = random.one_in(3) ? 30 : 1;
    const ggml_type query_type = ggml_get_type_traits_cpu(key_type)->vec_dot_type;
    p.queries = random_values(query_type, n_rows * p.n_heads * p.group * p.key_size, focus, random);
    p.keys = random_values(key_type, n_cached * p.key_size, 1, random);
    p.values = random_values(value_type, n_cached * p.value_size, 1, random);
    if (random.one_in(3)) {
        p.sinks = random_values(GGML_TYPE_F16, p.n_heads * p.group, 3, random);
    }
    // Each row sees a window with holes.
    p.mask.assign(n_rows * p.n_cells, -INFINITY);
    const int first = random.between(0, p.n_cells - 1);
    for (size_t row = 0; row < n_rows; ++row) {
        const int last = random.between(first, p.n_cells - 1);
        for (int cell = first; cell <= last; ++cell) {
            p.mask[row * p.n_cells + cell] = cell == last || !random.one_in(4) ? 0 : -INFINITY;
        }
    }
    return p;
}

// Of each run of `n` items of `size` floats, those that `order` names.
Floats select(const Floats &all, int n, size_t size, const std::vector<int32_t> &order) {
    Floats selected;
    for (size_t start = 0; start < all.size() / size; start += n) {
        for (const int32_t index : order) {
            const Floats item = row_of(all, start + index, size);
            selected.insert(selected.end(), item.begin(), item.end());
        }
    }
    return selected;
}

Problem with_cells_shuffled(Problem p, Random &random) {
    const auto order = shuffled(p.n_cells, random);
    p.keys = select(p.keys, p.n_cells, p.n_heads * p.key_size, order);
    p.values = select(p.values, p.n_cells, p.n_heads * p.value_size, order);
    p.mask = select(p.mask, p.n_cells, 1, order);
    return p;
}

Problem with_one_row(Problem p, int row) {
    p.queries = select(p.queries, p.n_rows, p.n_heads * p.group * p.key_size, {row});
    p.mask = select(p.mask, p.n_rows, p.n_cells, {row});
    p.n_rows = 1;
    return p;
}

#if LLAMA_MAJOR >= 1
// All streams share one cache then. The list names its cells backwards, and then some that are
// absent, which the mask does not hide.
ggml_tensor *flash_with_cell_list(Graph &graph, const Problem &p, ggml_tensor *queries) {
    constexpr int kAbsent = 16;
    const int n_columns = p.n_cells + kAbsent;
    std::vector<int32_t> cells;
    for (int i = 0; i < p.n_streams * n_columns; ++i) {
        const int cell = p.n_cells - 1 - i % n_columns;
        cells.push_back(cell < 0 ? -1 : i / n_columns * p.n_cells + cell);
    }
    Floats mask;
    for (int row = 0; row < p.n_streams * p.n_rows; ++row) {
        const Floats forwards = row_of(p.mask, row, p.n_cells);
        mask.insert(mask.end(), forwards.rbegin(), forwards.rend());
        mask.insert(mask.end(), kAbsent, 0);
    }
    const auto cache = [&](ggml_type type, const Floats &all, int size) {
        ggml_tensor *tensor = graph.rounded(type, all, {size, p.n_heads, p.n_cells * p.n_streams});
        return ggml_permute(graph, tensor, 0, 2, 1, 3);
    };
    return ggml_flash_attn_ext_rows(
        graph, queries, cache(p.key_type, p.keys, p.key_size),
        cache(p.value_type, p.values, p.value_size),
        graph.rounded(GGML_TYPE_F16, mask, {n_columns, p.n_rows, 1, p.n_streams}),
        graph.input(GGML_TYPE_I32, cells, {n_columns, p.n_streams}), 0.125F, 0, p.soft_cap);
}
#endif

// Builds what llama.cpp does. With no instruction set, it is the reference.
Floats attend(const Problem &p, Form form, const char *instruction_set, int n_threads) {
    Graph graph;
    const auto by_head = [&](ggml_tensor *tensor) {
        return ggml_permute(graph, tensor, 0, 2, 1, 3);
    };
    ggml_tensor *norm = graph.input(GGML_TYPE_F32, Floats(p.key_size, 1), {p.key_size});
    if (instruction_set != nullptr) {
        speculative::kernel::claim({norm}, instruction_set);
    }
    ggml_tensor *queries = graph.input(GGML_TYPE_F32, p.queries,
                                       {p.key_size, p.n_heads * p.group, p.n_rows, p.n_streams});
    queries = by_head(ggml_mul(graph, queries, norm));
    ggml_tensor *sinks =
        p.sinks.empty() ? nullptr : graph.input(GGML_TYPE_F32, p.sinks, {p.n_heads * p.group});
    const auto flash = [&](ggml_tensor *node) {
        ggml_flash_attn_ext_add_sinks(node, sinks);
        return graph.compute(node, n_threads);
    };
#if LLAMA_MAJOR >= 1
    if (form == Form::flash_with_cell_list) {
        return flash(flash_with_cell_list(graph, p, queries));
    }
#endif
    ggml_tensor *keys =
        by_head(graph.rounded(p.key_type, p.keys, {p.key_size, p.n_heads, p.n_cells, p.n_streams}));
    // The older ggml would sum half-precision values in half precision.
    const bool is_widened = LLAMA_MAJOR < 1 && instruction_set == nullptr && form == Form::flash &&
                            p.value_type == GGML_TYPE_F16;
    const std::vector<int64_t> shape{p.value_size, p.n_heads, p.n_cells, p.n_streams};
    ggml_tensor *values = by_head(is_widened ? graph.input(GGML_TYPE_F32, p.values, shape)
                                             : graph.rounded(p.value_type, p.values, shape));
    const std::vector<int64_t> mask_shape{p.n_cells, p.n_rows, 1, p.n_streams};
    if (form == Form::flash) {
        ggml_tensor *mask = graph.rounded(GGML_TYPE_F16, p.mask, mask_shape);
        return flash(
            ggml_flash_attn_ext(graph, queries, keys, values, mask, 0.125F, 0, p.soft_cap));
    }
    ggml_tensor *weights =
        ggml_soft_max_ext(graph, ggml_mul_mat(graph, keys, queries),
                          graph.input(GGML_TYPE_F32, p.mask, mask_shape), 0.125F, 0);
    ggml_soft_max_add_sinks(weights, sinks);
    values = by_head(ggml_cont(graph, by_head(ggml_transpose(graph, values))));
    return graph.compute(ggml_cont(graph, by_head(ggml_mul_mat(graph, values, weights))),
                         n_threads);
}

// What the planner prices a position by.
void check_coverage(const Problem &p, Form form, const char *set) {
    speculative::KernelCoverage coverage;
    const speculative::Rehearsal rehearsal(coverage);
    attend(p, form, set, 1);
    const size_t head_bytes =
        ggml_row_size(p.key_type, p.key_size) + ggml_row_size(p.value_type, p.value_size);
    CHECK(coverage.n_attention_products ==
          Graph::kRounds * p.n_heads * p.group * (p.key_size + p.value_size));
    CHECK(coverage.cache_bytes == Graph::kRounds * p.n_heads * head_bytes && !coverage.has_gaps());
}

// Returns whether any bit differed from the reference.
bool check_case(Form form, const char *set, Random &random) {
    const Problem p = random_problem(form, random);
    const Floats reference = attend(p, form, nullptr, 1);
    const Floats ours = attend(p, form, set, random.between(1, 5));
    // Without flash, the reference rounds the weights to half precision.
    CHECK(is_close(ours, reference, form == Form::stepwise ? 2e-3 : 1e-4, 1));
    const int row = random.between(0, p.n_rows - 1);
    CHECK(attend(with_one_row(p, row), form, set, random.between(1, 5)) ==
          select(ours, p.n_rows, p.n_heads * p.group * p.value_size, {row}));
    // A sum in double precision may, very rarely, still round to the neighbouring float.
    const Floats moved = attend(with_cells_shuffled(p, random), form, set, 1);
    CHECK(is_close(moved, ours, 5e-7, 1));
    CHECK(std::inner_product(moved.begin(), moved.end(), ours.begin(), 0, std::plus(),
                             std::not_equal_to()) <= 1);
    check_coverage(p, form, set);
    return ours != reference;
}

} // namespace

void check_attention(const char *instruction_set, int n_cases) {
    for (const Form form : {Form::flash, Form::flash_with_cell_list, Form::stepwise}) {
        if (form == Form::flash_with_cell_list && LLAMA_MAJOR < 1) {
            continue;
        }
        int n_different = 0;
        for (int seed = 0; seed < n_cases; ++seed) {
            std::fprintf(stderr, "form %d, seed %d\n", static_cast<int>(form), seed);
            Random random(seed);
            n_different += check_case(form, instruction_set, random);
        }
        CHECK(n_different > n_cases / 2); // or else ggml computed both
    }
}

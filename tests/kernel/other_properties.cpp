// The delta net agrees with ggml's reference whatever the batch, and the small operations give
// ggml's very bits.

#include "graph.h"
#include "kernel/ggml/hook.h"

namespace {

Floats normals(size_t count, float deviation, Random &random) {
    Floats values(count);
    for (float &value : values) {
        value = deviation * random.normal();
    }
    return values;
}

// The values, as if they came from a model that has this instruction set's kernel, or none.
ggml_tensor *of_model(Graph &graph, const char *set, const Floats &values,
                      std::vector<int64_t> shape) {
    ggml_tensor *norm = graph.input(GGML_TYPE_F32, Floats(shape[0], 1), {shape[0]});
    if (set != nullptr) {
        speculative::kernel::claim({norm}, set);
    }
    return ggml_mul(graph, graph.input(GGML_TYPE_F32, values, std::move(shape)), norm);
}

// Each is [sequence][token][head][dimension], but for the states.
struct Net {
    int64_t size, n_key_heads, n_heads, n_tokens, n_sequences, n_snapshots;
    Floats queries, keys, values, gates, betas, states;
};

struct Result {
    Floats outputs, memory;
};

// Builds what llama.cpp does. The memory has a spare cell after those of each snapshot.
Result advance(const Net &n, const char *set, int n_threads, bool in_pieces) {
    Graph graph;
    const auto by_token = [&](const Floats &values, int64_t size, int64_t n_heads) {
        return of_model(graph, set, values, {size, n_heads, n.n_tokens, n.n_sequences});
    };
    ggml_tensor *net = ggml_gated_delta_net(
        graph, by_token(n.queries, n.size, n.n_key_heads), by_token(n.keys, n.size, n.n_key_heads),
        by_token(n.values, n.size, n.n_heads), by_token(n.gates, 1, n.n_heads),
        by_token(n.betas, 1, n.n_heads),
        graph.input(GGML_TYPE_F32, n.states, {n.size, n.size, n.n_heads, n.n_sequences}),
        n.n_snapshots);
    const int64_t state = n.size * n.size * n.n_heads;
    const int64_t n_cells = n.n_sequences + 1;
    const int64_t n_written = std::min(n.n_tokens, n.n_snapshots);
    const size_t row = state * sizeof(float);
    ggml_tensor *memory = graph.input(GGML_TYPE_F32, Floats(state * n_cells * n.n_snapshots, 7),
                                      {state, n_cells * n.n_snapshots});
    ggml_tensor *copy = ggml_cpy(
        graph,
        ggml_view_3d(graph, net, state, n.n_sequences, n_written, row, n.n_sequences * row,
                     n.values.size() * sizeof(float)),
        ggml_view_3d(graph, memory, state, n.n_sequences, n_written, row, n_cells * row, 0));
    graph.run(copy, n_threads, in_pieces);
    return {row_of(values_of(net), 0, n.values.size()), values_of(memory)};
}

bool check_net(const char *set, Random &random) {
    const int n_key_heads = random.between(1, 2);
    Net n{16 * random.between(1, 3),          n_key_heads,
          n_key_heads * random.between(1, 3), random.between(1, 9),
          random.one_in(3) ? 2 : 1,           random.between(1, 5)};
    const size_t n_rows = n.n_tokens * n.n_sequences;
    n.queries = normals(n_rows * n.n_key_heads * n.size, 1, random);
    n.keys = normals(n.queries.size(), 1 / std::sqrt(n.size), random);
    n.values = normals(n_rows * n.n_heads * n.size, 1, random);
    for (const float value : normals(n_rows * n.n_heads, 1, random)) {
        n.gates.push_back(-std::abs(value));
        n.betas.push_back(1 / (1 + std::exp(random.normal())));
    }
    n.states = normals(n.n_sequences * n.n_heads * n.size * n.size, 1, random);

    const Result reference = advance(n, nullptr, 1, false);
    const Result ours = advance(n, set, random.between(1, 5), false);
    CHECK(is_close(ours.outputs, reference.outputs, 1e-5, 1));
    CHECK(is_close(ours.memory, reference.memory, 1e-5, 1));
    const Result pieces = advance(n, set, 2, true);
    CHECK(pieces.outputs == ours.outputs && pieces.memory == ours.memory);
    // The last token alone, from the snapshot before it.
    if (n.n_sequences == 1 && n.n_tokens > 1 && n.n_snapshots > 1) {
        Net last = n;
        for (Floats *all : {&last.queries, &last.keys, &last.values, &last.gates, &last.betas}) {
            *all = row_of(*all, n.n_tokens - 1, all->size() / n.n_tokens);
        }
        last.n_tokens = 1;
        last.states = row_of(ours.memory, 2, n.states.size());
        const Result alone = advance(last, set, 1, false);
        CHECK(alone.outputs == row_of(ours.outputs, n.n_tokens - 1, last.values.size()));
        CHECK(row_of(alone.memory, 0, n.states.size()) == row_of(ours.memory, 0, n.states.size()));
    }
    return ours.outputs != reference.outputs;
}

void check_small_operations(const char *set, Random &random) {
    const int width = 8 * random.between(1, 9);
    const int n_tokens = random.between(1, 9);
    const int n_threads = random.between(1, 5);
    const Floats values = normals(width * n_tokens, 1, random);
    const Floats factors = normals(n_tokens, 1, random);
    const auto order = shuffled(2 * values.size(), random);
    const std::vector<int64_t> places(order.begin(), order.begin() + values.size());
    const auto scale_and_scatter = [&](const char *kernel) {
        Graph graph;
        const auto n_values = static_cast<int64_t>(values.size());
        ggml_tensor *scaled = ggml_mul(graph, of_model(graph, kernel, values, {width, n_tokens}),
                                       graph.input(GGML_TYPE_F32, factors, {1, n_tokens}));
        ggml_tensor *cache = ggml_set_rows(
            graph, graph.rounded(GGML_TYPE_F16, Floats(2 * n_values, 7), {1, 2 * n_values}),
            ggml_reshape_2d(graph, scaled, 1, n_values),
            graph.input(GGML_TYPE_I64, places, {n_values}));
        return graph.compute(ggml_cast(graph, cache, GGML_TYPE_F32), n_threads);
    };
    CHECK(scale_and_scatter(set) == scale_and_scatter(nullptr));
}

} // namespace

void check_others(const char *instruction_set, int n_cases) {
    int n_different = 0;
    for (int seed = 0; seed < n_cases; ++seed) {
        std::fprintf(stderr, "seed %d\n", seed);
        Random random(seed);
        n_different += check_net(instruction_set, random);
        check_small_operations(instruction_set, random);
    }
    CHECK(n_different > n_cases / 2); // or else ggml computed both
}

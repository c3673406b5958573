// Products, with experts too, agree with ggml's reference, and a row's bits depend on neither the
// batch, the threads nor packing.

#include "graph.h"
#include "kernel/coverage.h"
#include "kernel/ggml/hook.h"
#include "kernel/ggml/packing.h"
#include "kernel/ggml/symbols.h"
#include "kernel/ggml/tags.h"

#include <cstring>
#include <sys/mman.h>

namespace {

struct Format {
    ggml_type type;
    std::vector<size_t> halves; // where a block has them
};

// Any bytes are weights, the extreme ones too, as long as the scales are finite.
std::vector<uint8_t> random_weights(const Format &format, size_t n_weights, Random &random) {
    const size_t block_bytes = ggml_type_size(format.type);
    std::vector<uint8_t> bytes(ggml_row_size(format.type, n_weights));
    for (uint8_t *block = bytes.data(); block < bytes.data() + bytes.size(); block += block_bytes) {
        constexpr uint8_t kExtremes[] = {0x00, 0x7F, 0x80, 0xFF};
        const int extreme = random.one_in(8) ? kExtremes[random.between(0, 3)] : -1;
        for (size_t i = 0; i < block_bytes; ++i) {
            block[i] = extreme >= 0 ? extreme : random.engine();
        }
        for (const size_t offset : format.halves) {
            const ggml_fp16_t scale = ggml_fp32_to_fp16(random.normal() / 64);
            std::memcpy(block + offset, &scale, sizeof scale);
        }
        if (format.type == GGML_TYPE_MXFP4) {
            block[0] = random.one_in(8) ? random.between(0, 2) : random.between(118, 124);
        } else if (format.type == GGML_TYPE_F32) {
            const float weight = random.normal();
            std::memcpy(block, &weight, sizeof weight);
        }
    }
    return bytes;
}

// Some rows are zero, and some hold the largest value throughout.
Floats random_rows(ggml_type type, int n_rows, int length, Random &random) {
    Floats values;
    for (int row = 0; row < n_rows; ++row) {
        const bool constant = random.one_in(6);
        const float level = random.between(-1, 1);
        for (int i = 0; i < length; ++i) {
            const float value = constant ? level : random.normal();
            // For such weights the reference rounds them, and we do not.
            values.push_back(type == GGML_TYPE_F16 ? as_half(value) : value);
        }
    }
    return values;
}

// The largest sum of a row's magnitudes, which rounding errors grow with.
double largest_row(const ggml_tensor &weights) {
    Floats row(weights.ne[0]);
    double largest = 0;
    for (size_t at = 0; at < ggml_nbytes(&weights); at += weights.nb[1]) {
        const char *bytes = static_cast<const char *>(weights.data) + at;
        if (weights.type == GGML_TYPE_F32) {
            std::memcpy(row.data(), bytes, weights.nb[1]);
        } else {
            ggml_get_type_traits(weights.type)->to_float(bytes, row.data(), weights.ne[0]);
        }
        double sum = 0;
        for (const float weight : row) {
            sum += std::abs(weight);
        }
        largest = std::max(largest, sum);
    }
    return largest;
}

// Rows in planes. With experts a plane is a token, whose one row may serve all of them.
struct Batch {
    Floats rows;
    int n_planes;
    std::vector<int32_t> experts;
};

Floats multiply(ggml_tensor *weights, const Batch &batch, int n_threads) {
    Graph graph;
    const int64_t length = weights->ne[0];
    const int64_t n_rows = batch.rows.size() / length / batch.n_planes;
    ggml_tensor *input = graph.input(GGML_TYPE_F32, batch.rows, {length, n_rows, batch.n_planes});
    if (batch.experts.empty()) {
        return graph.compute(ggml_mul_mat(graph, weights, input), n_threads);
    }
    const int64_t n_used = batch.experts.size() / batch.n_planes;
    ggml_tensor *experts = graph.input(GGML_TYPE_I32, batch.experts, {n_used, batch.n_planes});
    return graph.compute(ggml_mul_mat_id(graph, weights, input, experts), n_threads);
}

// Shared memory, like a mapped file, keeps its contents when its pages are dropped.
void check_packed(ggml_tensor *weights, const Batch &batch, const Floats &ours, Random &random) {
    const size_t size = ggml_nbytes(weights);
    void *mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    weights->data = std::memcpy(mapped, weights->data, size);
    weights->buffer = ggml_backend_cpu_buffer_from_ptr(mapped, size);
    speculative::kernel::pack_when_used(*weights, /*spare_memory=*/SIZE_MAX);
    CHECK(multiply(weights, batch, 2) == ours);
    CHECK(speculative::kernel::tag_of(weights)->packed == nullptr);
    if (random.one_in(2)) {
        speculative::kernel::pack_now(*weights);
    } else {
        speculative::kernel::pack_when_used(*weights, /*spare_memory=*/0);
    }
    CHECK(multiply(weights, batch, 2) == ours);
    // Whole tiles, four at a time, must come from the copy.
    for (size_t matrix = 0; matrix < size; matrix += weights->nb[2]) {
        std::memset(static_cast<char *>(mapped) + matrix, 0,
                    weights->ne[1] / 128 * 128 * weights->nb[1]);
    }
    CHECK(multiply(weights, batch, 1) == ours);
    ggml_backend_buffer_free(weights->buffer);
    munmap(mapped, size);
}

// Each token has different experts, of which -1 is none. The older ggml has no such id.
Batch random_routing(ggml_type type, int n_experts, int length, Random &random) {
    const int n_tokens = random.between(1, random.one_in(3) ? 50 : 9);
    const int n_used = random.between(1, n_experts);
    Batch batch{random_rows(type, n_tokens * (random.one_in(2) ? n_used : 1), length, random),
                n_tokens};
    for (int token = 0; token < n_tokens; ++token) {
        const auto order = shuffled(n_experts, random);
        batch.experts.insert(batch.experts.end(), order.begin(), order.begin() + n_used);
        batch.experts.back() = random.one_in(10) && LLAMA_MAJOR >= 1 ? -1 : batch.experts.back();
    }
    return batch;
}

// The row of the result with this index, from a batch of its own.
Floats row_alone(ggml_tensor *weights, const Batch &batch, int n_results, int index) {
    const int length = weights->ne[0];
    const int n_inputs = batch.rows.size() / length;
    const int plane = index / (n_results / batch.n_planes);
    const int matrix =
        batch.experts.empty() ? plane * weights->ne[2] / batch.n_planes : batch.experts[index];
    const Floats row = row_of(batch.rows, n_inputs == n_results ? index : plane, length);
    return multiply(weights, {row, 1, {matrix}}, 1);
}

void check_rehearsal(ggml_tensor *weights, const Batch &batch, const Floats &ours) {
    speculative::KernelCoverage coverage;
    const speculative::Rehearsal rehearsal(coverage);
    CHECK(multiply(weights, batch, 2) == Floats(ours.size(), 0));
    const size_t n_met =
        batch.experts.empty() ? weights->ne[2] : batch.experts.size() / batch.n_planes;
    CHECK(coverage.n_weights == Graph::kRounds * n_met * weights->ne[0] * weights->ne[1]);
    CHECK(coverage.weight_bytes == Graph::kRounds * n_met * weights->nb[2]);
}

// Returns whether any bit differed from the reference.
bool check_case(const Format &format, const char *set, bool has_experts, Random &random) {
    const int step = std::max<int>(ggml_blck_size(format.type), 8);
    const int length = step * random.between(1, (step == 8 ? 256 : 1024) / step);
    const int n_outputs =
        random.one_in(2) ? 16 * random.between(1, has_experts ? 12 : 20) : random.between(1, 70);
    const int n_matrices = has_experts || random.one_in(6) ? random.between(1, 4) : 1;
    const int n_planes = n_matrices * (random.one_in(5) ? 2 : 1);
    const int n_rows = n_planes * random.between(1, random.one_in(3) ? 70 / n_planes : 17);
    const auto bytes = random_weights(format, n_matrices * n_outputs * length, random);
    const Batch batch = has_experts
                            ? random_routing(format.type, n_matrices, length, random)
                            : Batch{random_rows(format.type, n_rows, length, random), n_planes};

    Graph owner;
    ggml_tensor *weights = owner.input(format.type, bytes, {length, n_outputs, n_matrices});
    const Floats reference = multiply(weights, batch, 1);
    speculative::kernel::claim({weights}, set);
    const Floats ours = multiply(weights, batch, random.between(1, 5));
    CHECK(is_close(ours, reference, 1e-6, largest_row(*weights)));
    const int n_results = ours.size() / n_outputs;
    for (const int row : {0, random.between(0, n_results - 1), n_results - 1}) {
        CHECK(row_alone(weights, batch, n_results, row) == row_of(ours, row, n_outputs));
    }
    check_rehearsal(weights, batch, ours);
    check_packed(weights, batch, ours, random);
    return ours != reference;
}

// A model is loaded without ggml's repacking, so whatever that would take must be ours.
void check_that_repacking_is_not_missed() {
    int n_repacked = 0;
    for (int number = 0; number < GGML_TYPE_COUNT; ++number) {
        const auto type = static_cast<ggml_type>(number);
        if (ggml_blck_size(type) == 0) {
            continue; // retired
        }
        for (ggml_backend_buffer_type_t buffers :
             speculative::kernel::symbols()->extra_buffer_types()) {
            Graph graph;
            const ggml_backend_buffer_ptr buffer(ggml_backend_buft_alloc_buffer(buffers, 0));
            ggml_tensor *weights = ggml_new_tensor_2d(graph, type, 256, 64);
            weights->buffer = buffer.get();
            ggml_tensor *product =
                ggml_mul_mat(graph, weights, ggml_new_tensor_1d(graph, GGML_TYPE_F32, 256));
            if (ggml_backend_dev_supports_op(ggml_backend_buft_get_device(buffers), product)) {
                CHECK(speculative::kernel::is_multipliable(*weights));
                ++n_repacked;
            }
        }
    }
    CHECK(n_repacked > 0);
}

} // namespace

void check_products(const char *instruction_set, int n_cases) {
    const Format formats[] = {
        {GGML_TYPE_Q2_K, {80, 82}}, {GGML_TYPE_Q3_K, {108}},  {GGML_TYPE_Q4_K, {0, 2}},
        {GGML_TYPE_Q5_K, {0, 2}},   {GGML_TYPE_Q6_K, {208}},  {GGML_TYPE_IQ4_XS, {0}},
        {GGML_TYPE_Q4_0, {0}},      {GGML_TYPE_Q4_1, {0, 2}}, {GGML_TYPE_Q5_0, {0}},
        {GGML_TYPE_Q5_1, {0, 2}},   {GGML_TYPE_Q8_0, {0}},    {GGML_TYPE_IQ4_NL, {0}},
        {GGML_TYPE_MXFP4, {}},      {GGML_TYPE_F32, {}},      {GGML_TYPE_F16, {0}}};
    for (const Format &format : formats) {
        int n_different = 0;
        for (int seed = 0; seed < n_cases; ++seed) {
            std::fprintf(stderr, "%s, seed %d\n", ggml_type_name(format.type), seed);
            Random random(seed * GGML_TYPE_COUNT + format.type);
            n_different += check_case(format, instruction_set, seed % 3 == 2, random);
        }
        CHECK(n_different > n_cases / 2); // or else ggml computed both
    }
    check_that_repacking_is_not_missed();
}

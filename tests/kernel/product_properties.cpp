// Products agree with ggml's reference, and a row's bits depend on neither the batch, the threads
// nor packing.

#include "graph.h"
#include "kernel/ggml/hook.h"

#include <cstring>
#include <sys/mman.h>

namespace {

struct Format {
    ggml_type type;
    std::vector<size_t> halves; // where a block has them
};

// Any bytes are weights, the extreme ones too, as long as the half-precision scales are finite.
std::vector<uint8_t> random_weights(const Format &format, size_t n_blocks, Random &random) {
    const size_t block_bytes = ggml_type_size(format.type);
    std::vector<uint8_t> bytes(n_blocks * block_bytes);
    for (uint8_t *block = bytes.data(); block < bytes.data() + bytes.size(); block += block_bytes) {
        const int extreme = random.one_in(8) ? (random.one_in(2) ? 0xFF : 0x80) : 0;
        for (size_t i = 0; i < block_bytes; ++i) {
            block[i] = extreme != 0 ? extreme : random.engine();
        }
        for (const size_t offset : format.halves) {
            const ggml_fp16_t scale = ggml_fp32_to_fp16(random.normal() / 64);
            std::memcpy(block + offset, &scale, sizeof scale);
        }
    }
    return bytes;
}

// Some rows are zero, and some hold the largest value throughout.
Floats random_rows(int n_rows, int length, Random &random) {
    Floats values;
    for (int row = 0; row < n_rows; ++row) {
        const bool constant = random.one_in(6);
        const float level = random.between(-1, 1);
        for (int i = 0; i < length; ++i) {
            values.push_back(constant ? level : random.normal());
        }
    }
    return values;
}

// The largest sum of a row's magnitudes, which rounding errors grow with.
double largest_row(ggml_type type, const std::vector<uint8_t> &bytes, int length) {
    Floats row(length);
    double largest = 0;
    for (size_t at = 0; at < bytes.size(); at += ggml_row_size(type, length)) {
        ggml_get_type_traits(type)->to_float(bytes.data() + at, row.data(), length);
        double sum = 0;
        for (const float weight : row) {
            sum += std::abs(weight);
        }
        largest = std::max(largest, sum);
    }
    return largest;
}

Floats multiply(ggml_tensor *weights, const Floats &rows, int n_planes, int n_threads) {
    Graph graph;
    const int64_t length = weights->ne[0];
    const int64_t n_rows = rows.size() / length / n_planes;
    ggml_tensor *input = graph.input(GGML_TYPE_F32, rows, {length, n_rows, n_planes});
    return graph.compute(ggml_mul_mat(graph, weights, input), n_threads);
}

// Shared memory, like a mapped file, keeps its contents when its pages are dropped.
void check_packed(ggml_tensor *weights, const char *set, const Floats &rows, const Floats &ours) {
    const size_t size = ggml_nbytes(weights);
    void *mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    weights->data = std::memcpy(mapped, weights->data, size);
    weights->buffer = ggml_backend_cpu_buffer_from_ptr(mapped, size);
    speculative::kernel::claim(*weights, set, /*pack=*/true);
    CHECK(multiply(weights, rows, 1, 2) == ours);
    // Whole tiles must come from the copy.
    std::memset(mapped, 0, weights->ne[1] / 16 * 16 * weights->nb[1]);
    CHECK(multiply(weights, rows, 1, 1) == ours);
    ggml_backend_buffer_free(weights->buffer);
    munmap(mapped, size);
}

// Returns whether any bit differed from the reference.
bool check_case(const Format &format, const char *set, Random &random) {
    const int block_size = ggml_blck_size(format.type);
    const int length = block_size * random.between(1, 1024 / block_size);
    const int n_outputs = random.one_in(2) ? 16 * random.between(1, 9) : random.between(1, 70);
    const int n_planes = random.one_in(5) ? 2 : 1;
    const int n_rows = n_planes * random.between(1, random.one_in(3) ? 70 : 17);
    const auto bytes = random_weights(format, n_outputs * length / block_size, random);
    const Floats rows = random_rows(n_rows, length, random);

    Graph owner;
    ggml_tensor *weights = owner.input(format.type, bytes, {length, n_outputs});
    const Floats reference = multiply(weights, rows, n_planes, 1);
    speculative::kernel::claim(*weights, set, /*pack=*/false);
    const Floats ours = multiply(weights, rows, n_planes, random.between(1, 5));
    CHECK(is_close(ours, reference, 1e-6, largest_row(format.type, bytes, length)));
    for (const int row : {0, random.between(0, n_rows - 1), n_rows - 1}) {
        CHECK(multiply(weights, row_of(rows, row, length), 1, 1) == row_of(ours, row, n_outputs));
    }
    check_packed(weights, set, rows, ours);
    return ours != reference;
}

} // namespace

void check_products(const char *instruction_set, int n_cases) {
    const Format formats[] = {{GGML_TYPE_Q4_0, {0}},
                              {GGML_TYPE_Q8_0, {0}},
                              {GGML_TYPE_Q4_K, {0, 2}},
                              {GGML_TYPE_Q6_K, {208}}};
    for (const Format &format : formats) {
        int n_different = 0;
        for (int seed = 0; seed < n_cases; ++seed) {
            std::fprintf(stderr, "%s, seed %d\n", ggml_type_name(format.type), seed);
            Random random(seed);
            n_different += check_case(format, instruction_set, random);
        }
        CHECK(n_different > n_cases / 2); // or else ggml computed both
    }
}

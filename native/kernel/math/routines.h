#pragma once

// What each instruction set provides. The routines know nothing of ggml's tensors or threads.

#include <cstddef>
#include <cstdint>

namespace speculative::kernel {

// The batch rows that one unpacking of the weights serves.
constexpr size_t kPassRows = 32;

// A few consecutive weight rows, and the batch rows to multiply them with.
struct Tile {
    const char *weights;
    size_t stride;    // in bytes, between weight rows
    size_t n_weights; // rows: a tile's width, or fewer at the end of a matrix
    bool is_packed;   // by Product::pack, which takes whole tiles only
    size_t n_blocks;  // in a row
    const char *next; // the tile to fetch into the cache meanwhile
    const char *activations;
    size_t n_rows; // of the batch, up to kPassRows
    float *output;
    size_t output_stride; // in floats, between batch rows
};

// The product for one weight format. Quantised activations lie block by block, with all batch
// rows of a block side by side.
struct Product {
    size_t activation_size; // in bytes, of one block of one row
    void (*quantize)(const float *values, size_t n_blocks, char *activations, size_t n_rows);
    void (*multiply)(const Tile &tile);
    // Copies a tile, in as many bytes, into the order in which `multiply` reads it.
    void (*pack)(const char *weights, size_t stride, size_t n_blocks, char *packed);
};

// Heads of attention, and the cache's cells, come in multiples of this.
constexpr size_t kAttentionStep = 16;
// The most queries that share one reading of a head's keys and values.
constexpr size_t kMaxQueries = 64;

// Vectors by row (or cell) and head. Strides are in bytes.
struct Heads {
    char *data;
    size_t row_stride;
    size_t head_stride;
};

// Flash attention for some batch rows and some heads of the cache.
struct Attention {
    Heads queries, output; // floats
    Heads keys, values;    // halves
    Heads mask;            // halves, the same for every head
    const int32_t *cells;  // the cell of each column of the mask, or -1; null if they are in order
    size_t n_columns;
    size_t key_size, value_size;
    size_t n_heads; // of the cache
    size_t group;   // query heads for each of those
    size_t n_rows;  // times `group`, up to kMaxQueries
    float scale;
    char *scratch; // aligned to 64 bytes: attention_scratch() for each query of each head
};

constexpr size_t attention_scratch(size_t key_size, size_t value_size) {
    return key_size * sizeof(float) + value_size * sizeof(double) + 128;
}

// A tile of half-precision rows times up to kMaxQueries vectors, for attention without flash.
struct HalfTile {
    const char *halves;
    size_t stride; // in bytes, between rows
    size_t length; // of a row
    const char *next;
    const float *const *vectors;
    float *const *outputs; // for each vector, where the matrix's results start
    size_t first;          // the tile's place in those results
    size_t n_vectors;
};

struct Routines {
    size_t tile_width;
    Product q4_0, q8_0, q4_k, q6_k;
    void (*attend)(const Attention &task);
    // The three steps of attention without flash. `mask` is of floats.
    void (*score)(const HalfTile &keys);
    void (*softmax)(const float *scores, const float *mask, float scale, size_t n, float *output);
    void (*attend_values)(const HalfTile &transposed_values);
};

// Call into these only on a processor that has the instructions.
extern const Routines kAvx2Routines;
extern const Routines kAvx512VnniRoutines;

} // namespace speculative::kernel

#pragma once

// What each instruction set provides. The routines know nothing of ggml's tensors or threads.

#include <cstddef>
#include <cstdint>
#include <ggml.h>

namespace speculative::kernel {

// The batch rows that one unpacking of the weights serves.
constexpr size_t kPassRows = 32;
// A tile has a row of weights for each lane of so many vectors.
constexpr size_t kTileVectors = 2;
constexpr size_t kMaxTileWidth = 32;

// A packed matrix has up to so many streams, of equal length. Tiles that are left over stay in
// place.
constexpr size_t kMaxStreams = 4;
// An AMD Zen 3 reads four streams a quarter faster than one, so a packed matrix's blocks are dealt
// out to four parts of it in turn. In AVX-512 a Zen 5 is 7% faster with one.
constexpr size_t n_streams_for(size_t n_lanes) {
    return n_lanes == 8 ? kMaxStreams : 1;
}
constexpr size_t n_packable(size_t n_tiles, size_t n_blocks) {
    return n_tiles * n_blocks % kMaxStreams == 0 ? n_tiles : n_tiles - n_tiles % kMaxStreams;
}

// Tile number `index` of a matrix.
struct TilePlace {
    const char *matrix;
    size_t index;
};

// A tile of weights, and the batch rows to multiply it with.
struct Tile {
    TilePlace weights;
    size_t stride;           // in bytes, between weight rows
    size_t n_packed;         // the matrix's packed tiles, if this is one; else 0
    size_t n_blocks;         // in a row
    TilePlace next;          // to fetch into the cache meanwhile
    const char *const *rows; // from Product::quantize
    float *const *outputs;   // for each row, where the matrix's results start
    size_t first;            // the tile's place in those results
    size_t n_rows;           // up to kPassRows
};

// The product for one weight format.
struct Product {
    ggml_type type;
    size_t block_size;      // in weights
    size_t activation_size; // in bytes, of one block of one row
    void (*quantize)(const float *values, size_t n_blocks, char *activations);
    void (*multiply)(const Tile &tile);
    // Copies a tile to where `multiply` reads it, in a packed matrix of as many bytes.
    void (*pack)(TilePlace weights, size_t stride, size_t n_blocks, size_t n_packed, char *packed);
};

// Heads of attention, and the cache's cells, come in multiples of this.
constexpr size_t kAttentionStep = 16;
// The most queries that share one reading of a head's keys and values.
constexpr size_t kMaxQueries = 64;

// The longest key or value.
constexpr size_t kMaxHeadSize = 1024;

// Vectors by row (or cell) and head. Strides are in bytes.
struct Heads {
    char *data;
    size_t row_stride;
    size_t head_stride;
};

// Flash attention for some batch rows and some heads of the cache.
struct Attention {
    Heads queries, output; // floats
    Heads keys, values;
    ggml_type key_type, value_type; // F16, Q8_0 or Q4_0
    Heads mask;                     // halves, the same for every head
    const int32_t *cells; // the cell of each column of the mask, or -1; null if they are in order
    size_t n_columns;
    size_t key_size, value_size;
    size_t n_heads; // of the cache
    size_t group;   // query heads for each of those
    size_t n_rows;  // times `group`, up to kMaxQueries
    float scale;
    float soft_cap;     // of the scores, or 0
    const float *sinks; // a score for each query head that takes weight but has no value; or null
    // Several tasks can share the columns. Their scratch is `part_stride` bytes apart.
    size_t part, n_parts, part_stride;
    char *scratch; // aligned to 64 bytes: attention_scratch() for each query of each head
};

constexpr size_t attention_scratch(size_t key_size, size_t value_size) {
    return key_size * sizeof(float) + value_size * sizeof(double) + 128;
}

// A tile of half-precision rows times up to kMaxQueries vectors, for attention without flash.
struct HalfTile {
    const char *halves;
    ggml_type type;   // keys may also be Q8_0 or Q4_0
    size_t stride;    // in bytes, between rows
    size_t length;    // of a row
    size_t row_size;  // in bytes
    const char *next; // a tile's worth of rows to fetch meanwhile
    size_t next_stride;
    const float *const *vectors;
    float *const *outputs; // for each vector, where the matrix's results start
    size_t first;          // the tile's place in those results
    size_t n_vectors;
};

// The widest state of a delta net's head.
constexpr size_t kMaxStateSize = 512;

struct ByToken {
    float *first;
    size_t stride; // in floats
};

// One head of a gated delta net, and the tokens of one sequence.
struct DeltaHead {
    ByToken queries, keys, values, betas, outputs;
    const float *decays;
    const float *state; // `size` rows of `size` floats
    float *snapshots;   // of the state after the last token, after the one before it, and so on
    size_t snapshot_stride, n_snapshots;
    size_t size, n_tokens;
};

constexpr size_t kScatterStep = 8;

struct Routines {
    size_t n_lanes;
    const Product *products;
    size_t n_products;
    // `conclude` writes the output, once `attend` has returned for all parts. It takes the first.
    void (*attend)(const Attention &task);
    void (*conclude)(const Attention &task);
    // The three steps of attention without flash. `mask` is of floats; `sink` may be -infinity.
    void (*score)(const HalfTile &keys);
    void (*softmax)(const float *scores, const float *mask, float scale, float sink, size_t n,
                    float *output);
    void (*attend_values)(const HalfTile &transposed_values);
    // Stores kScatterStep values as halves, each at its index.
    void (*scatter)(const float *values, const int64_t *indices, uint16_t *halves);
    void (*advance_delta_net)(const DeltaHead &head);
};

// Call into these only on a processor that has the instructions.
extern const Routines kAvx2Routines;
extern const Routines kAvxVnniRoutines;
extern const Routines kAvx512VnniRoutines;

} // namespace speculative::kernel

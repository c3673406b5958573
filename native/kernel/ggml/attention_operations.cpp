// GGML_OP_FLASH_ATTN_EXT, and the two GGML_OP_MUL_MAT and the GGML_OP_SOFT_MAX that stand for it.

#include "kernel/ggml/operations.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace speculative::kernel {
namespace {

constexpr int kScale = 0;
constexpr int kAlibiBias = 1;
constexpr int kSoftCap = 2;

float parameter(const ggml_tensor &node, int index) {
    float value = 0;
    std::memcpy(&value, node.op_params + index, sizeof value);
    return value;
}

bool has_whole_steps(const ggml_tensor *tensor, ggml_type type) {
    return has_rows_of(tensor, type) && extent(*tensor, 0) % kAttentionStep == 0;
}

// How many of `of`'s heads (dimension 2) or streams (3) share one of the cache's.
size_t sharing(const ggml_tensor &of, const ggml_tensor &cache, int dimension) {
    return extent(of, dimension) / extent(cache, dimension);
}

size_t no_workspace(const Routines & /*routines*/, const ggml_tensor & /*node*/,
                    size_t /*n_threads*/) {
    return 0;
}

// ---- With flash ----

struct FlashInputs {
    explicit FlashInputs(const ggml_tensor &node)
        : queries(*node.src[0]), keys(*node.src[1]), values(*node.src[2]), mask(node.src[3]),
          sinks(node.src[4]), cells(node.src[5]) {}

    const ggml_tensor &queries, &keys, &values;
    const ggml_tensor *mask, *sinks, *cells;
};

bool covers_flash(const ggml_tensor &node) {
    const FlashInputs in(node);
    return has_rows_of(&in.queries, GGML_TYPE_F32) && has_whole_steps(&in.keys, GGML_TYPE_F16) &&
           has_whole_steps(&in.values, GGML_TYPE_F16) && has_whole_steps(in.mask, GGML_TYPE_F16) &&
           extent(*in.mask, 2) == 1 && in.sinks == nullptr && parameter(node, kAlibiBias) == 0 &&
           parameter(node, kSoftCap) == 0 && extent(in.keys, 2) == extent(in.values, 2) &&
           extent(*in.mask, 0) ==
               (in.cells != nullptr ? extent(*in.cells, 0) : extent(in.keys, 1)) &&
           sharing(in.queries, in.keys, 2) <= kMaxQueries;
}

// A task's queries, over all its heads. It keeps their sums in the second-level cache.
constexpr size_t kTaskQueries = 4 * kMaxQueries;

size_t flash_scratch(const FlashInputs &in) {
    return kTaskQueries * attention_scratch(extent(in.keys, 0), extent(in.values, 0));
}

size_t flash_workspace(const Routines & /*routines*/, const ggml_tensor &node, size_t n_threads) {
    return n_threads * flash_scratch(FlashInputs(node));
}

Heads heads_of(const ggml_tensor &tensor, size_t row, size_t head, size_t stream) {
    return {row_of(tensor, row, head, stream), tensor.nb[1], tensor.nb[2]};
}

// A task takes as many heads as leave every thread some work: a cell's heads lie side by side.
void compute_flash(const TensorTag &claim, const ggml_tensor &node, const ThreadContext &thread) {
    const FlashInputs in(node);
    const size_t group = sharing(in.queries, in.keys, 2);
    const size_t n_rows = extent(in.queries, 1);
    const size_t n_heads = extent(in.keys, 2);
    const size_t n_streams = extent(in.queries, 3);
    const size_t most_rows = std::min(
        {n_rows, kMaxQueries / group, divide_up(n_rows * n_heads * n_streams, thread.size())});
    const size_t n_row_runs = divide_up(n_rows, most_rows);
    const size_t task_rows = divide_up(n_rows, n_row_runs);
    const size_t task_heads =
        std::min(kTaskQueries / (task_rows * group), divide_up(n_heads, thread.size()));
    const size_t n_head_runs = divide_up(n_heads, task_heads);
    // Tasks are long, and a thread that claimed its next one early could take all of them.
    thread.start_jobs();
    const size_t n_items = n_streams * n_row_runs * n_head_runs;
    for (size_t item = thread.index(); item < n_items; item = thread.claim_job()) {
        const size_t head = item % n_head_runs * task_heads;
        // Later rows see more cells, so they start first.
        const size_t row = (n_row_runs - 1 - item / n_head_runs % n_row_runs) * task_rows;
        const size_t stream = item / n_head_runs / n_row_runs;
        claim.routines->attend(
            {heads_of(in.queries, row, head * group, stream),
             {row_of(node, head * group, row, stream), node.nb[2], node.nb[1]},
             heads_of(in.keys, 0, head, stream / sharing(in.queries, in.keys, 3)),
             heads_of(in.values, 0, head, stream / sharing(in.queries, in.values, 3)),
             heads_of(*in.mask, row, 0, stream % extent(*in.mask, 3)),
             in.cells != nullptr ? row_of<int32_t>(*in.cells, stream) : nullptr,
             extent(*in.mask, 0),
             extent(in.keys, 0),
             extent(in.values, 0),
             std::min(task_heads, n_heads - head),
             group,
             std::min(task_rows, n_rows - row),
             parameter(node, kScale),
             thread.workspace() + thread.index() * flash_scratch(in)});
    }
}

// ---- Without flash ----

bool covers_halves(const ggml_tensor &node) {
    return has_whole_steps(node.src[0], GGML_TYPE_F16) &&
           extent(*node.src[0], 1) % kAttentionStep == 0 && has_rows_of(node.src[1], GGML_TYPE_F32);
}

// An item of work is a tile of one head of the cache, and a pass of the vectors that read it.
// Items follow the order of memory, unless there are so many vectors that they matter more.
template <void (*Routines::*Routine)(const HalfTile &)>
void compute_halves(const TensorTag &claim, const ggml_tensor &node, const ThreadContext &thread) {
    const Routines &routines = *claim.routines;
    const ggml_tensor &cache = *node.src[0];
    const ggml_tensor &input = *node.src[1];
    const size_t group = sharing(input, cache, 2);
    const size_t n_vectors = extent(input, 1) * group;
    const size_t n_passes = divide_up(n_vectors, kMaxQueries);
    const size_t n_heads = extent(cache, 2);
    const size_t n_tiles = extent(cache, 1) / routines.tile_width;
    const bool heads_first = cache.nb[2] < cache.nb[1] && n_vectors <= kPassRows;

    struct Place {
        size_t head, first, pass, stream;
    };
    const auto place_of = [&](size_t item) -> Place {
        const size_t head = heads_first ? item % n_heads : item / n_tiles % n_heads;
        const size_t tile = heads_first ? item / n_heads % n_tiles : item % n_tiles;
        const size_t rest = item / (n_heads * n_tiles);
        return {head, tile * routines.tile_width, rest % n_passes, rest / n_passes};
    };
    const auto halves_at = [&](const Place &at) {
        return row_of(cache, at.first, at.head, at.stream / sharing(input, cache, 3));
    };
    const size_t n_items = n_heads * n_tiles * n_passes * extent(input, 3);
    share_items(thread, n_items, [&](size_t item, size_t next) {
        const Place at = place_of(item);
        const size_t begin = at.pass * kMaxQueries;
        const size_t count = std::min(kMaxQueries, n_vectors - begin);
        std::array<const float *, kMaxQueries> vectors;
        std::array<float *, kMaxQueries> outputs;
        for (size_t i = 0, row = begin / group, member = begin % group; i < count; ++i) {
            vectors[i] = row_of<float>(input, row, at.head * group + member, at.stream);
            outputs[i] = row_of<float>(node, row, at.head * group + member, at.stream);
            if (++member == group) {
                member = 0;
                ++row;
            }
        }
        (routines.*Routine)({halves_at(at), cache.nb[1], extent(cache, 0),
                             halves_at(place_of(next)), vectors.data(), outputs.data(), at.first,
                             count});
    });
}

bool covers_softmax(const ggml_tensor &node) {
    const ggml_tensor *mask = node.src[1];
    const ggml_tensor *sinks = node.src[2];
    return has_whole_steps(node.src[0], GGML_TYPE_F32) && has_rows_of(mask, GGML_TYPE_F32) &&
           sinks == nullptr && parameter(node, kAlibiBias) == 0;
}

void compute_softmax(const TensorTag &claim, const ggml_tensor &node, const ThreadContext &thread) {
    const ggml_tensor &mask = *node.src[1];
    const size_t n_rows = ggml_nrows(&node);
    const size_t end = n_rows * (thread.index() + 1) / thread.size();
    for (size_t i = n_rows * thread.index() / thread.size(); i < end; ++i) {
        const size_t row = i % extent(node, 1);
        const size_t head = i / extent(node, 1) % extent(node, 2);
        const size_t stream = i / extent(node, 1) / extent(node, 2);
        claim.routines->softmax(
            row_of<float>(*node.src[0], row, head, stream),
            row_of<float>(mask, row, head % extent(mask, 2), stream % extent(mask, 3)),
            parameter(node, kScale), extent(node, 0), row_of<float>(node, row, head, stream));
    }
}

} // namespace

const Operation kFlashAttention{covers_flash, flash_workspace, compute_flash};
const Operation kScores{covers_halves, no_workspace, compute_halves<&Routines::score>};
const Operation kSoftmax{covers_softmax, no_workspace, compute_softmax};
const Operation kWeighing{covers_halves, no_workspace, compute_halves<&Routines::attend_values>};

} // namespace speculative::kernel

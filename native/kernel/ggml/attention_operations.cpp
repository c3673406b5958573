// GGML_OP_FLASH_ATTN_EXT, and the two GGML_OP_MUL_MAT and the GGML_OP_SOFT_MAX that stand for it.

#include "kernel/ggml/operations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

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

bool is_cache(const ggml_tensor &cache) {
    const bool is_known =
        cache.type == GGML_TYPE_F16 || cache.type == GGML_TYPE_Q8_0 || cache.type == GGML_TYPE_Q4_0;
    return is_known && has_whole_steps(&cache, cache.type) && extent(cache, 0) <= kMaxHeadSize;
}

// How many of `of`'s heads (dimension 2) or streams (3) share one of the cache's.
size_t sharing(const ggml_tensor &of, const ggml_tensor &cache, int dimension) {
    return extent(of, dimension) / extent(cache, dimension);
}

// For keys or values of `size` numbers, which the heads of `queries` read.
void count_cache(const ggml_tensor &cache, size_t size, const ggml_tensor &queries,
                 KernelCoverage &coverage) {
    coverage.n_attention_products += static_cast<double>(size * extent(queries, 2));
    coverage.cache_bytes += static_cast<double>(
        ggml_row_size(cache.type, static_cast<int64_t>(size)) * extent(cache, 2));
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
    return has_rows_of(&in.queries, GGML_TYPE_F32) && is_cache(in.keys) && is_cache(in.values) &&
           has_whole_steps(in.mask, GGML_TYPE_F16) && extent(*in.mask, 2) == 1 &&
           parameter(node, kAlibiBias) == 0 && extent(in.keys, 2) == extent(in.values, 2) &&
           extent(*in.mask, 0) ==
               (in.cells != nullptr ? extent(*in.cells, 0) : extent(in.keys, 1)) &&
           sharing(in.queries, in.keys, 2) <= kMaxQueries;
}

// A task's queries, over all its heads. It keeps their sums in the second-level cache.
constexpr size_t kTaskQueries = 4 * kMaxQueries;

size_t flash_scratch(const FlashInputs &in) {
    return kTaskQueries * attention_scratch(extent(in.keys, 0), extent(in.values, 0));
}

size_t flash_workspace(const Routines & /*routines*/, ggml_tensor &node, size_t n_threads) {
    return n_threads * flash_scratch(FlashInputs(node));
}

Heads heads_of(const ggml_tensor &tensor, size_t row, size_t head, size_t stream) {
    return {row_of(tensor, row, head, stream), tensor.nb[1], tensor.nb[2]};
}

// How the rows, the cache's heads and its cells are cut into tasks.
struct FlashTasks {
    FlashTasks(const FlashInputs &in, size_t n_threads)
        : group(sharing(in.queries, in.keys, 2)), n_rows(extent(in.queries, 1)),
          n_heads(extent(in.keys, 2)), n_row_runs(divide_up(n_rows, kMaxQueries / group)),
          rows(divide_up(n_rows, n_row_runs)) {
        const size_t n_others = n_row_runs * extent(in.queries, 3);
        const size_t most_heads = kTaskQueries / (rows * group);
        // A task takes as many heads as leave every thread some work: a cell's lie side by side.
        heads = std::min(most_heads, divide_up(n_heads, n_threads));
        // Too few heads to go round are each taken by several threads, which share the cells.
        const size_t n_teams = std::gcd(n_heads, std::max<size_t>(n_threads / n_others, 1));
        if (n_others * n_heads < 4 * n_threads && n_others < n_threads &&
            n_heads / n_teams <= most_heads) {
            heads = n_heads / n_teams;
            n_parts = n_threads / (n_others * n_teams);
        }
        n_head_runs = divide_up(n_heads, heads);
        count = n_others * n_head_runs * n_parts;
    }

    size_t group, n_rows, n_heads, n_row_runs;
    size_t rows, heads; // of a task
    size_t n_head_runs;
    size_t n_parts = 1; // if more, no thread has more than one task
    size_t count;
};

Attention flash_task(const ggml_tensor &node, const FlashTasks &tasks, size_t index,
                     char *scratch) {
    const FlashInputs in(node);
    const size_t item = index / tasks.n_parts;
    const size_t head = item % tasks.n_head_runs * tasks.heads;
    // Later rows see more cells, so they start first.
    const size_t row =
        (tasks.n_row_runs - 1 - item / tasks.n_head_runs % tasks.n_row_runs) * tasks.rows;
    const size_t stream = item / tasks.n_head_runs / tasks.n_row_runs;
    return {heads_of(in.queries, row, head * tasks.group, stream),
            {row_of(node, head * tasks.group, row, stream), node.nb[2], node.nb[1]},
            heads_of(in.keys, 0, head, stream / sharing(in.queries, in.keys, 3)),
            heads_of(in.values, 0, head, stream / sharing(in.queries, in.values, 3)),
            in.keys.type,
            in.values.type,
            heads_of(*in.mask, row, 0, stream % extent(*in.mask, 3)),
            in.cells != nullptr ? row_of<int32_t>(*in.cells, stream) : nullptr,
            extent(*in.mask, 0),
            extent(in.keys, 0),
            extent(in.values, 0),
            std::min(tasks.heads, tasks.n_heads - head),
            tasks.group,
            std::min(tasks.rows, tasks.n_rows - row),
            parameter(node, kScale),
            parameter(node, kSoftCap),
            in.sinks != nullptr ? row_of<float>(*in.sinks, 0) + head * tasks.group : nullptr,
            index % tasks.n_parts,
            tasks.n_parts,
            flash_scratch(in),
            scratch};
}

void compute_flash(const Routines &routines, ggml_tensor &node, const ThreadContext &thread) {
    const FlashInputs in(node);
    const FlashTasks tasks(in, thread.size());
    const auto task_of = [&](size_t index) {
        return flash_task(node, tasks, index,
                          thread.workspace() + thread.index() * flash_scratch(in));
    };
    if (tasks.count <= thread.size()) {
        const bool has_task = thread.index() < tasks.count;
        if (has_task) {
            routines.attend(task_of(thread.index()));
        }
        if (tasks.n_parts > 1) {
            thread.wait_for_all();
        }
        if (has_task && thread.index() % tasks.n_parts == 0) {
            routines.conclude(task_of(thread.index()));
        }
        return;
    }
    // Tasks are long, and a thread that claimed its next one early could take all of them.
    const auto is_job = [&](size_t index) { return index < tasks.count; };
    for (size_t index = thread.index(); is_job(index);
         index = thread.claim_job(job_counter(node), is_job)) {
        const Attention task = task_of(index);
        routines.attend(task);
        routines.conclude(task);
    }
}

void count_flash(const ggml_tensor &node, KernelCoverage &coverage) {
    const FlashInputs in(node);
    count_cache(in.keys, extent(in.keys, 0), in.queries, coverage);
    count_cache(in.values, extent(in.values, 0), in.queries, coverage);
}

// ---- Without flash ----

bool covers_scores(const ggml_tensor &node) {
    return is_cache(*node.src[0]) && extent(*node.src[0], 1) % kAttentionStep == 0 &&
           has_rows_of(node.src[1], GGML_TYPE_F32);
}

bool covers_values(const ggml_tensor &node) {
    return has_whole_steps(node.src[0], GGML_TYPE_F16) &&
           extent(*node.src[0], 1) % kAttentionStep == 0 && has_rows_of(node.src[1], GGML_TYPE_F32);
}

// Whether the mask hides these cells from these rows of the batch, for all heads.
bool is_hidden(const ggml_tensor &mask, Run rows, Run cells, size_t stream) {
    for (size_t row = rows.end; row-- > rows.begin;) {
        const float *values = row_of<float>(mask, row, 0, stream % extent(mask, 3));
        if (std::any_of(values + cells.begin, values + cells.end,
                        [](float value) { return value != -INFINITY; })) {
            return false;
        }
    }
    return true;
}

// An item of work is a tile of one head of the cache, and a pass of the vectors that read it.
// Items follow the order of memory, unless there are so many vectors that they matter more.
template <void (*Routines::*Routine)(const HalfTile &)>
void compute_halves(const Routines &routines, ggml_tensor &node, const ThreadContext &thread) {
    const ggml_tensor &cache = *node.src[0];
    const ggml_tensor &input = *node.src[1];
    const auto *mask = static_cast<const ggml_tensor *>(node.extra); // see announce_mask
    const size_t group = sharing(input, cache, 2);
    const size_t n_vectors = extent(input, 1) * group;
    const size_t n_passes = divide_up(n_vectors, kMaxQueries);
    const size_t n_heads = extent(cache, 2);
    const size_t n_tiles = extent(cache, 1) / routines.n_lanes;
    const bool heads_first = cache.nb[2] < cache.nb[1] && n_vectors <= kPassRows;

    const size_t row_size = ggml_row_size(cache.type, cache.ne[0]);

    struct Place {
        size_t head, first, pass, stream;
    };
    const auto place_of = [&](size_t item) -> Place {
        const size_t head = heads_first ? item % n_heads : item / n_tiles % n_heads;
        const size_t tile = heads_first ? item / n_heads % n_tiles : item % n_tiles;
        const size_t rest = item / (n_heads * n_tiles);
        return {head, tile * routines.n_lanes, rest % n_passes, rest / n_passes};
    };
    const auto halves_at = [&](const Place &at) {
        return row_of(cache, at.first, at.head, at.stream / sharing(input, cache, 3));
    };
    const size_t n_items = n_heads * n_tiles * n_passes * extent(input, 3);
    share_items(
        thread, job_counter(node), n_items, place_of, [&](const Place &at, const Place &next) {
            const size_t begin = at.pass * kMaxQueries;
            const size_t count = std::min(kMaxQueries, n_vectors - begin);
            if (mask != nullptr &&
                is_hidden(*mask, {begin / group, divide_up(begin + count, group)},
                          {at.first, at.first + routines.n_lanes}, at.stream)) {
                return;
            }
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
            // Taken head by head, the cells of the next tile are still best fetched in memory's
            // order.
            const bool in_order = heads_first && at.first + routines.n_lanes < extent(cache, 1);
            const char *ahead = in_order
                                    ? halves_at({0, at.first + routines.n_lanes, 0, at.stream}) +
                                          at.head * routines.n_lanes * cache.nb[2]
                                    : halves_at(next);
            (routines.*Routine)({halves_at(at), cache.type, cache.nb[1], extent(cache, 0), row_size,
                                 ahead, cache.nb[in_order ? 2 : 1], vectors.data(), outputs.data(),
                                 at.first, count});
        });
}

template <int Dimension>
void count_halves(const ggml_tensor &node, KernelCoverage &coverage) {
    count_cache(*node.src[0], extent(*node.src[0], Dimension), *node.src[1], coverage);
}

bool covers_softmax(const ggml_tensor &node) {
    const ggml_tensor *mask = node.src[1];
    return has_whole_steps(node.src[0], GGML_TYPE_F32) && has_rows_of(mask, GGML_TYPE_F32) &&
           parameter(node, kAlibiBias) == 0;
}

// ggml asks before it runs the graph. Scores that go straight to us learn which cells the mask will
// hide, such as the cache's padding, and leave those out.
size_t announce_mask(const Routines & /*routines*/, ggml_tensor &node, size_t /*n_threads*/) {
    ggml_tensor &scores = *node.src[0];
    if (scores.op == GGML_OP_MUL_MAT && extent(*node.src[1], 2) == 1) {
        scores.extra = node.src[1];
    }
    return 0;
}

void compute_softmax(const Routines &routines, ggml_tensor &node, const ThreadContext &thread) {
    const ggml_tensor &mask = *node.src[1];
    const ggml_tensor *sinks = node.src[2];
    const Run share = thread.share_of(count_rows(node));
    for (size_t i = share.begin; i < share.end; ++i) {
        const size_t row = i % extent(node, 1);
        const size_t head = i / extent(node, 1) % extent(node, 2);
        const size_t stream = i / extent(node, 1) / extent(node, 2);
        routines.softmax(row_of<float>(*node.src[0], row, head, stream),
                         row_of<float>(mask, row, head % extent(mask, 2), stream % extent(mask, 3)),
                         parameter(node, kScale),
                         sinks != nullptr ? row_of<float>(*sinks, 0)[head] : -INFINITY,
                         extent(node, 0), row_of<float>(node, row, head, stream));
    }
}

} // namespace

const Operation kFlashAttention{covers_flash, flash_workspace, compute_flash, count_flash};
const Operation kScores{covers_scores, no_workspace, compute_halves<&Routines::score>,
                        count_halves<0>};
const Operation kSoftmax{covers_softmax, announce_mask, compute_softmax, nullptr};
const Operation kAttendValues{covers_values, no_workspace, compute_halves<&Routines::attend_values>,
                              count_halves<1>};

} // namespace speculative::kernel

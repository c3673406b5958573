#pragma once

// Flash attention over a cache. It takes a block of cells at a time, a cell to a
// lane, and reads each once for all queries. Within a block it goes head by head, as memory does.

#include "kernel/math/attention_math.h"

namespace speculative::kernel {

template <typename V>
class FlashAttention {
  public:
    static void attend(const Attention &task) { FlashAttention(task, task.scratch).run(); }

    static void conclude(const Attention &task) { FlashAttention(task, task.scratch).write(); }

  private:
    struct Softmax {
        F64<V> sum;      // of the weights so far
        float reference; // the power of two that they are relative to
    };
    static_assert(sizeof(Softmax) <= attention_scratch(0, 0));

    struct Block {
        size_t column;
        size_t cells[V::kLanes];
        float absent[V::kLanes]; // kMasked for a column without a cell, or else 0
    };

    struct CellRows {
        const char *rows[V::kLanes];

        KERNEL_INLINE CellRows(const Heads &cache, const Block &block) {
            for (size_t lane = 0; lane < V::kLanes; ++lane) {
                rows[lane] = cache.data + block.cells[lane] * cache.row_stride;
            }
        }
        KERNEL_INLINE const char *operator[](size_t lane) const { return rows[lane]; }
    };
    using CellFetcher = RowFetcher<V, CellRows>;

    FlashAttention(const Attention &task, char *scratch)
        : task_(task), n_queries_(task.n_rows * task.group), n_slices_(task.value_size / V::kLanes),
          softmaxes_(reinterpret_cast<Softmax *>(scratch)),
          sums_(reinterpret_cast<Doubles<V> *>(softmaxes_ + task.n_heads * n_queries_)),
          queries_(reinterpret_cast<float *>(sums_ + task.n_heads * n_queries_ * n_slices_)) {}

    // Calls visit(head, query, vector) for the vectors of the queries or of the output.
    template <typename Visit>
    void for_each_query(const Heads &vectors, const Visit &visit) const {
        for (size_t head = 0; head < task_.n_heads; ++head) {
            for (size_t q = 0; q < n_queries_; ++q) {
                char *vector = vectors.data + q / task_.group * vectors.row_stride +
                               (head * task_.group + q % task_.group) * vectors.head_stride;
                visit(head, q, reinterpret_cast<float *>(vector));
            }
        }
    }

    float *query(size_t head, size_t q) const {
        return queries_ + (head * n_queries_ + q) * task_.key_size;
    }
    Softmax &softmax(size_t head, size_t q) const { return softmaxes_[head * n_queries_ + q]; }
    Doubles<V> *sums(size_t head, size_t slice) const {
        return sums_ + (head * n_slices_ + slice) * n_queries_;
    }
    F32<V> mask(size_t row, size_t column) const {
        return V::load_halves(task_.mask.data + row * task_.mask.row_stride + 2 * column);
    }

    void run() {
        std::memset(sums_, 0, task_.n_heads * n_queries_ * n_slices_ * sizeof *sums_);
        for_each_query(task_.queries, [&](size_t head, size_t q, const float *given) {
            softmax(head, q) = {F64<V>{}, kNoScoreYet};
            const float scale = task_.scale * kLog2E;
            float *scaled = query(head, q);
            for (size_t i = 0; i < task_.key_size; ++i) {
                scaled[i] = given[i] * scale;
            }
            if (task_.sinks != nullptr && task_.part == 0) {
                weigh(head, q, sink_scores<V>(task_.sinks[head * task_.group + q % task_.group]));
            }
        });
        for (Block block = find_block(task_.part * V::kLanes); block.column < task_.n_columns;) {
            const Block next = find_block(block.column + task_.n_parts * V::kLanes);
            add_block(block, next);
            block = next;
        }
    }

    void absorb(const FlashAttention &part, size_t head, size_t q) {
        const Softmax &other = part.softmax(head, q);
        if (other.reference == kNoScoreYet) {
            return;
        }
        if (other.reference > softmax(head, q).reference) {
            raise_reference(head, q, other.reference);
        }
        const double factor =
            weights_of<V>(V::splat(other.reference), softmax(head, q).reference)[0];
        softmax(head, q).sum += other.sum * factor;
        for (size_t slice = 0; slice < n_slices_; ++slice) {
            sums(head, slice)[q].first += part.sums(head, slice)[q].first * factor;
            sums(head, slice)[q].second += part.sums(head, slice)[q].second * factor;
        }
    }

    void write() {
        for_each_query(task_.output, [&](size_t head, size_t q, float *output) {
            for (size_t part = 1; part < task_.n_parts; ++part) {
                absorb({task_, task_.scratch + part * task_.part_stride}, head, q);
            }
            const double factor = inverse_of_sum<V>(softmax(head, q).sum);
            for (size_t slice = 0; slice < n_slices_; ++slice) {
                sums(head, slice)[q].store(output + slice * V::kLanes, factor);
            }
        });
    }

    bool is_seen(size_t column) const {
        I32<V> seen{};
        for (size_t row = 0; row < task_.n_rows; ++row) {
            seen |= mask(row, column) != kMasked;
        }
        return V::any(seen);
    }

    // The first block of this part from `column` on that some row sees.
    Block find_block(size_t column) const {
        while (column < task_.n_columns && !is_seen(column)) {
            column += task_.n_parts * V::kLanes;
        }
        Block block{column, {}, {}};
        for (size_t lane = 0; lane < V::kLanes && column < task_.n_columns; ++lane) {
            const int64_t cell = task_.cells != nullptr ? task_.cells[column + lane]
                                                        : static_cast<int64_t>(column + lane);
            block.cells[lane] = cell < 0 ? 0 : cell;
            block.absent[lane] = cell < 0 ? kMasked : 0;
        }
        return block;
    }

    void add_block(const Block &block, const Block &next) {
        F32<V> masks[kMaxQueries];
        for (size_t row = 0, q = 0; row < task_.n_rows; ++row) {
            const F32<V> of_row = mask(row, block.column) + load<V, F32<V>>(block.absent);
            for (size_t i = 0; i < task_.group; ++i) {
                masks[q++] = of_row;
            }
        }
        const CellRows keys(task_.keys, block);
        const CellRows values(task_.values, block);
        const CellRows next_keys(task_.keys, next);
        const CellRows next_values(task_.values, next);
        // Both go on all the time, as memory would otherwise stand idle.
        const size_t n_steps = task_.n_heads * (task_.key_size / V::kLanes + 2 * n_slices_);
        CellFetcher key_fetcher(next_keys, task_.n_heads * task_.keys.head_stride, n_steps);
        CellFetcher value_fetcher(next_values, task_.n_heads * task_.values.head_stride, n_steps);
        const auto fetch = [&]() KERNEL_LAMBDA {
            key_fetcher.step();
            value_fetcher.step();
        };
        GatheredRows<V> gathered;
        Doubles<V> weights[kMaxQueries];
        for (size_t head = 0; head < task_.n_heads; ++head) {
            const F32<V> *slices = gathered.fill(
                task_.key_type, keys, head * task_.keys.head_stride, task_.key_size, fetch);
            for (size_t q = 0; q < n_queries_; ++q) {
                const F32<V> scores = scores_of<V>(query(head, q), slices, task_.key_size);
                const F32<V> bounded =
                    task_.soft_cap == 0 ? scores : capped<V>(scores, task_.soft_cap * kLog2E);
                weights[q] = weigh(head, q, apply_mask<V>(bounded, masks[q]));
            }
            slices = gathered.fill(task_.value_type, values, head * task_.values.head_stride,
                                   task_.value_size, fetch);
            for (size_t slice = 0; slice < n_slices_; ++slice) {
                fetch();
                add_weighted<V>(slices + slice * V::kLanes, weights, n_queries_, sums(head, slice));
            }
        }
    }

    KERNEL_INLINE Doubles<V> weigh(size_t head, size_t q, F32<V> scores) {
        Softmax &state = softmax(head, q);
        if (V::any(scores > state.reference)) {
            raise_reference(head, q, __builtin_ceilf(V::largest(scores)));
        }
        const auto weights = Doubles<V>::of(weights_of<V>(scores, state.reference));
        state.sum += weights.first + weights.second;
        return weights;
    }

    void raise_reference(size_t head, size_t q, float reference) {
        Softmax &state = softmax(head, q);
        const double factor = weights_of<V>(V::splat(state.reference), reference)[0];
        state.reference = reference;
        state.sum *= factor;
        for (size_t slice = 0; slice < n_slices_; ++slice) {
            sums(head, slice)[q].first *= factor;
            sums(head, slice)[q].second *= factor;
        }
    }

    const Attention task_;
    const size_t n_queries_; // for each head of the cache
    const size_t n_slices_;  // vectors in a value
    Softmax *const softmaxes_;
    Doubles<V> *const sums_;
    float *const queries_;
};

} // namespace speculative::kernel

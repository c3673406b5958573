// GGML_OP_MUL_MAT with a model's weights, and GGML_OP_MUL_MAT_ID with its experts.
//
// Both take each row of the result from one row of the input and one matrix of the weights. The
// rows are sorted by matrix and cut into passes, so that a matrix is read once for all its rows.

#include "base/output_focus.h"
#include "kernel/ggml/operations.h"
#include "kernel/ggml/packing.h"
#include "kernel/ggml/tags.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace speculative::kernel {
namespace {

bool covers(const ggml_tensor &node) {
    const ggml_tensor &weights = *node.src[0];
    // A model's, an adapter's, or a view of either: not something that the graph computes.
    const bool is_stored =
        (weights.view_src != nullptr ? weights.view_src : &weights)->op == GGML_OP_NONE;
    const bool is_in_order = weights.extra == nullptr || tag_of(&weights) != nullptr;
    return is_stored && is_in_order && is_multipliable(weights) &&
           has_rows_of(node.src[1], GGML_TYPE_F32) && ggml_is_contiguous(&node);
}

// Some rows of one matrix.
struct Pass {
    uint32_t matrix, first, n_rows;
};

// Where things lie in the work buffer, and the sizes that decide it.
struct Layout {
    Layout(const Routines &routines, const ggml_tensor &node)
        : weights(*node.src[0]), input(*node.src[1]), product(*product_for(routines, weights)),
          width(tile_width(routines)), n_blocks(extent(weights, 0) / product.block_size),
          n_rows(count_rows(node)), n_matrices(extent(weights, 2)),
          row_size(n_blocks * product.activation_size),
          spare_size(extent(weights, 1) % width == 0
                         ? 0
                         : GGML_PAD(width * weights.nb[1], ThreadContext::kAlignment)),
          passes(take(sizeof(Pass) * (std::min(n_rows, n_matrices) + n_rows / kPassRows))),
          rows(take(sizeof(char *) * n_rows)), outputs(take(sizeof(float *) * n_rows)),
          places(take(sizeof(uint32_t) * n_matrices)),
          activations(take(row_size * count_rows(input))) {}

    size_t end = ThreadContext::kAlignment; // the number of passes comes first
    const ggml_tensor &weights, &input;
    const Product &product;
    const size_t width, n_blocks, n_rows, n_matrices, row_size;
    const size_t spare_size; // of each thread's tile, before all this, for a matrix's odd rows
    const size_t passes, rows, outputs, places, activations;

  private:
    size_t take(size_t size) {
        const size_t start = end;
        end += GGML_PAD(size, ThreadContext::kAlignment);
        return start;
    }
};

// With little input, each thread sorts and quantises all of it for itself. That takes less time
// than waiting for the others, and fetching their shares from their caches.
bool is_private(const ggml_tensor &node) {
    constexpr size_t kMostValues = 16384;
    return count_rows(*node.src[1]) * extent(*node.src[1], 0) <= kMostValues;
}

int32_t &is_rehearsal(ggml_tensor &node) {
    return node.op_params[kSpareParameter - 1];
}

bool gives_logits(const ggml_tensor &node, size_t n_vocab) {
    return extent(*node.src[0], 1) == n_vocab && extent(*node.src[0], 2) == 1;
}

// The other threads learn of the starting thread's focus through the node.
constexpr size_t kFocusParameter = kSpareParameter - 3;

void note_focus(ggml_tensor &node) {
    const TokenGroups *focus = OutputFocus::current();
    const TokenGroups *noted =
        focus != nullptr && gives_logits(node, focus->n_vocab) ? focus : nullptr;
    std::memcpy(&node.op_params[kFocusParameter], static_cast<const void *>(&noted),
                sizeof(void *));
}

const TokenGroups *focus_of(const ggml_tensor &node) {
    const TokenGroups *focus = nullptr;
    std::memcpy(static_cast<void *>(&focus), &node.op_params[kFocusParameter], sizeof(void *));
    return focus;
}

size_t prepare(const Routines &routines, ggml_tensor &node, size_t n_threads) {
    note_focus(node);
    is_rehearsal(node) = Rehearsal::coverage() != nullptr ? 1 : 0;
    if (is_rehearsal(node) == 0) {
        pack_if_due(*node.src[0]);
    }
    const Layout layout(routines, node);
    return (is_private(node) ? n_threads : 1) * layout.end + n_threads * layout.spare_size;
}

class Multiplication : Layout {
  public:
    Multiplication(const Routines &routines, ggml_tensor &node, const ThreadContext &thread)
        : Layout(routines, node), node_(node), thread_(thread),
          memory_(thread.workspace() + thread.size() * spare_size +
                  (is_private(node) ? thread.index() * end : 0)),
          focus_(focus_of(node)), n_tiles_(count_tiles()) {
        const TensorTag *tag = tag_of(&weights);
        packed_ = tag != nullptr ? tag->packed.load() : nullptr;
        n_packed_ = packed_ != nullptr ? n_packable(extent(weights, 1) / width, n_blocks) : 0;
    }

    void run() const {
        const size_t n_items = count_rows(input) * n_blocks;
        if (is_private(node_)) {
            sort_rows();
            quantize({0, n_items});
        } else {
            if (thread_.index() + 1 == thread_.size()) {
                sort_rows();
            }
            quantize(thread_.share_of(n_items));
            thread_.wait_for_all();
        }
        if (focus_ != nullptr) {
            rule_out_all();
        }
        const uint32_t n_passes = *at<uint32_t>(0);
        share_items(
            thread_, job_counter(node_), n_passes * n_tiles_,
            [&](size_t item) { return place_of(item, n_passes); },
            [&](const Place &place, const Place &next) { multiply(place, next); });
    }

  private:
    template <typename T>
    T *at(size_t offset) const {
        return reinterpret_cast<T *>(memory_ + offset);
    }

    // The tile of a matrix that is so many'th among those to multiply.
    size_t tile_at(size_t index) const {
        const size_t per_group = TokenGroups::kSize / width;
        return focus_ == nullptr
                   ? index
                   : focus_->groups[index / per_group] * per_group + index % per_group;
    }

    uint32_t count_tiles() const {
        static_assert(TokenGroups::kSize % kMaxTileWidth == 0);
        if (focus_ == nullptr) {
            return divide_up(extent(weights, 1), width);
        }
        size_t count = focus_->groups.size() * (TokenGroups::kSize / width);
        while (tile_at(count - 1) * width >= extent(weights, 1)) {
            --count;
        }
        return count;
    }

    // Not with infinity, which a scale or a cap might turn into NaN.
    void rule_out_all() const {
        constexpr float kHopeless = -1e9F;
        const Run share = thread_.share_of(count_rows(node_) * extent(node_, 0));
        std::fill_n(row_of<float>(node_, 0) + share.begin, share.end - share.begin, kHopeless);
        thread_.wait_for_all();
    }

    // Calls visit(matrix, input row, output) for each row of the result. A matrix of -1 is none.
    template <typename Visit>
    void for_each_row(const Visit &visit) const {
        const ggml_tensor *experts = node_.op == GGML_OP_MUL_MAT_ID ? node_.src[2] : nullptr;
        const size_t n_planes = extent(node_, 2) * extent(node_, 3);
        const size_t n_inputs = extent(input, 1); // one may serve all of a token's experts
        auto *output = row_of<float>(node_, 0);
        for (size_t plane = 0; plane < n_planes; ++plane) {
            const auto of_plane =
                static_cast<int32_t>(plane % extent(node_, 2) * n_matrices / extent(node_, 2));
            for (size_t i = 0; i < extent(node_, 1); ++i, output += extent(node_, 0)) {
                visit(experts != nullptr ? row_of<int32_t>(*experts, plane)[i] : of_plane,
                      plane * n_inputs + i % n_inputs, output);
            }
        }
    }

    bool is_matrix(int32_t matrix) const { return static_cast<size_t>(matrix) < n_matrices; }

    void sort_rows() const {
        auto *const place = at<uint32_t>(places);
        std::fill_n(place, n_matrices, 0);
        for_each_row([&](int32_t matrix, size_t /*input_row*/, float *output) {
            if (is_matrix(matrix)) {
                ++place[matrix];
            } else if (thread_.index() + 1 == thread_.size()) {
                std::fill_n(output, extent(node_, 0), 0.0F);
            }
        });
        Pass *pass = at<Pass>(passes);
        for (uint32_t matrix = 0, first = 0; matrix < n_matrices; ++matrix) {
            for (uint32_t left = std::exchange(place[matrix], first); left > 0; ++pass) {
                *pass = {matrix, first, pass_size(left)};
                first += pass->n_rows;
                left -= pass->n_rows;
            }
        }
        *at<uint32_t>(0) = pass - at<Pass>(passes);
        for_each_row([&](int32_t matrix, size_t input_row, float *output) {
            if (is_matrix(matrix)) {
                at<const char *>(rows)[place[matrix]] =
                    at<char>(activations + input_row * row_size);
                at<float *>(outputs)[place[matrix]++] = output;
            }
        });
    }

    // Passes are of even size, in the fours that the product likes best.
    static uint32_t pass_size(uint32_t n_left) {
        const size_t even = divide_up(n_left, divide_up(n_left, kPassRows));
        return std::min<size_t>(n_left, GGML_PAD(even, 4));
    }

    void quantize(Run share) const {
        for (size_t item = share.begin; item < share.end;) {
            const size_t first = item % n_blocks;
            const size_t count = std::min(n_blocks - first, share.end - item);
            product.quantize(nth_row<float>(input, item / n_blocks) + first * product.block_size,
                             count, at<char>(activations + item * product.activation_size));
            item += count;
        }
    }

    struct Place {
        const Pass *pass;
        size_t first; // row of the matrix
        TilePlace tile;
    };

    // All passes over one matrix take a band of tiles in turn, which stays in the cache meanwhile.
    Place place_of(uint32_t item, uint32_t n_passes) const {
        constexpr uint32_t kBand = 8;
        const uint32_t start = n_matrices == 1 ? item / (kBand * n_passes) * kBand : 0;
        const uint32_t band = n_matrices == 1 ? std::min(kBand, n_tiles_ - start) : n_tiles_;
        item -= start * n_passes;
        const Pass *pass = at<Pass>(passes) + item / band;
        const size_t tile = tile_at(start + item % band);
        const size_t first = tile * width;
        const char *matrices = first < n_packed_ * width ? packed_ : row_of(weights, 0);
        return {pass, first, {matrices + pass->matrix * weights.nb[2], tile}};
    }

    bool is_whole(size_t first) const { return first + width <= extent(weights, 1); }

    void multiply(const Place &place, const Place &next) const {
        const Tile tile{place.tile,
                        weights.nb[1],
                        place.tile.index < n_packed_ ? n_packed_ : 0,
                        n_blocks,
                        next.tile,
                        at<const char *>(rows) + place.pass->first,
                        at<float *>(outputs) + place.pass->first,
                        place.first,
                        place.pass->n_rows};
        if (is_whole(place.first)) {
            product.multiply(tile);
        } else {
            multiply_odd_rows(tile);
        }
    }

    // The rows at the end of a matrix are filled up to a tile with zeros.
    void multiply_odd_rows(const Tile &odd) const {
        const size_t count = extent(weights, 1) - odd.first;
        char *const spare = thread_.workspace() + thread_.index() * spare_size;
        std::memcpy(spare, odd.weights.matrix + odd.first * odd.stride, count * odd.stride);
        std::memset(spare + count * odd.stride, 0, (width - count) * odd.stride);
        std::array<std::array<float, kMaxTileWidth>, kPassRows> results;
        std::array<float *, kPassRows> places_of_results;
        for (size_t row = 0; row < odd.n_rows; ++row) {
            places_of_results[row] = results[row].data();
        }
        product.multiply({{spare, 0},
                          odd.stride,
                          0,
                          n_blocks,
                          odd.next,
                          odd.rows,
                          places_of_results.data(),
                          0,
                          odd.n_rows});
        for (size_t row = 0; row < odd.n_rows; ++row) {
            std::copy_n(results[row].data(), count, odd.outputs[row] + odd.first);
        }
    }

    ggml_tensor &node_;
    const ThreadContext &thread_;
    char *const memory_;
    const TokenGroups *const focus_;
    const uint32_t n_tiles_; // to multiply, of a matrix
    const char *packed_;
    size_t n_packed_; // of a matrix's tiles
};

void compute(const Routines &routines, ggml_tensor &node, const ThreadContext &thread) {
    if (is_rehearsal(node) == 0) {
        Multiplication(routines, node, thread).run();
    } else if (thread.index() == 0) {
        std::memset(node.data, 0, ggml_nbytes(&node));
    }
}

void count_weights(const ggml_tensor &node, KernelCoverage &coverage) {
    const ggml_tensor &weights = *node.src[0];
    const size_t n_matrices = node.op == GGML_OP_MUL_MAT_ID ? extent(node, 1) : extent(weights, 2);
    coverage.n_weights += static_cast<double>(n_matrices * extent(weights, 0) * extent(weights, 1));
    coverage.weight_bytes += static_cast<double>(n_matrices * weights.nb[2]);
    if (gives_logits(node, coverage.n_vocab)) {
        coverage.output_bytes += static_cast<double>(weights.nb[2]);
    }
}

} // namespace

const Operation kWeightProduct{covers, prepare, compute, count_weights};

void fetch_ahead(const ggml_tensor &weights, const ThreadContext &thread, const int32_t &n_busy) {
    constexpr size_t kMostBytes = size_t{256} << 10U; // what any second-level cache holds
    constexpr size_t kLine = 64;
    const TensorTag *tag = tag_of(&weights);
    const char *packed = tag != nullptr ? tag->packed.load() : nullptr;
    if (packed == nullptr) {
        return;
    }
    const size_t width = tile_width(*tag->routines);
    const size_t n_streams = n_streams_for(tag->routines->n_lanes);
    const size_t n_tiles = n_packed_tiles(*tag->routines, weights);
    const size_t tile_size = width * weights.nb[1] / n_streams; // in each stream
    const size_t first = run_of_job(thread.index(), thread.size(), n_tiles).begin * tile_size;
    const size_t n_own = run_of_job(0, thread.size(), n_tiles).end * tile_size;
    const size_t end =
        std::min(first + std::min(n_own, kMostBytes / n_streams), n_tiles * tile_size);
    for (size_t at = first; at < end && __atomic_load_n(&n_busy, __ATOMIC_RELAXED) > 0;
         at += kLine) {
        for (size_t stream = 0; stream < n_streams; ++stream) {
            __builtin_prefetch(packed + stream * n_tiles * tile_size + at, 0, 2);
        }
    }
}

const Product *product_for(const Routines &routines, const ggml_tensor &weights) {
    const Product *const end = routines.products + routines.n_products;
    const Product *found = std::find_if(routines.products, end, [&](const Product &product) {
        return product.type == weights.type && extent(weights, 0) % product.block_size == 0;
    });
    return found != end ? found : nullptr;
}

// Every instruction set has the same formats.
bool is_multipliable(const ggml_tensor &weights) {
    return product_for(kAvx2Routines, weights) != nullptr && extent(weights, 3) == 1 &&
           ggml_is_contiguous(&weights);
}

} // namespace speculative::kernel

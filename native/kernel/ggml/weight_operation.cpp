// GGML_OP_MUL_MAT with quantised weights.

#include "kernel/ggml/operations.h"

#include <algorithm>
#include <future>
#include <thread>
#include <vector>

namespace speculative::kernel {
namespace {

bool covers(const ggml_tensor &node) {
    const ggml_tensor &weights = *node.src[0];
    return product_for(weights.type) != nullptr && ggml_is_matrix(&weights) &&
           has_rows_of(node.src[1], GGML_TYPE_F32) && ggml_is_contiguous(&node) &&
           node.op_params[1] == GGML_HINT_NONE;
}

size_t blocks_per_row(const ggml_tensor &weights) {
    return extent(weights, 0) / ggml_blck_size(weights.type);
}

size_t workspace_size(const Routines &routines, const ggml_tensor &node, size_t /*n_threads*/) {
    const Product &product = routines.*product_for(node.src[0]->type);
    return ggml_nrows(&node) * blocks_per_row(*node.src[0]) * product.activation_size;
}

// The batch is cut into passes of even size. An item of work is one pass over one tile.
class Multiplication {
  public:
    Multiplication(const TensorTag &claim, const ggml_tensor &node, const ThreadContext &thread)
        : product_(claim.routines->*product_for(node.src[0]->type)), node_(node),
          weights_(*node.src[0]), packed_(claim.packed), thread_(thread),
          width_(claim.routines->tile_width), n_blocks_(blocks_per_row(weights_)),
          n_rows_(ggml_nrows(&node)), n_passes_(divide_up(n_rows_, kPassRows)),
          n_tiles_(divide_up(extent(weights_, 1), width_)) {}

    // Each thread takes a run of blocks with all rows of their pass, which lie together afterwards.
    void quantize() const {
        const size_t n_items = n_passes_ * n_blocks_;
        const size_t end = n_items * (thread_.index() + 1) / thread_.size();
        for (size_t item = n_items * thread_.index() / thread_.size(); item < end;) {
            const size_t first_block = item % n_blocks_;
            const size_t count = std::min(n_blocks_ - first_block, end - item);
            quantize_blocks(item / n_blocks_, first_block, count);
            item += count;
        }
    }

    void multiply() const {
        const size_t n_items = n_passes_ * n_tiles_;
        share_items(thread_, n_items, [&](size_t item, size_t next) {
            const size_t pass = item / n_tiles_;
            const size_t first = item % n_tiles_ * width_;
            product_.multiply({tile_at(first), weights_.nb[1],
                               std::min(width_, extent(weights_, 1) - first), is_packed(first),
                               n_blocks_, tile_at(next % n_tiles_ * width_), activations(pass),
                               first_row(pass + 1) - first_row(pass),
                               row_of<float>(node_, first_row(pass)) + first, extent(node_, 0)});
        });
    }

  private:
    void quantize_blocks(size_t pass, size_t first_block, size_t count) const {
        const ggml_tensor &input = *node_.src[1];
        const size_t skipped = first_block * ggml_blck_size(weights_.type);
        const size_t n_rows = first_row(pass + 1) - first_row(pass);
        for (size_t i = 0; i < n_rows; ++i) {
            const size_t row = first_row(pass) + i;
            const size_t plane = row / extent(input, 1);
            const float *values = row_of<float>(input, row % extent(input, 1),
                                                plane % extent(input, 2), plane / extent(input, 2));
            char *to = activations(pass) + (first_block * n_rows + i) * product_.activation_size;
            product_.quantize(values + skipped, count, to, n_rows);
        }
    }

    bool is_packed(size_t first) const {
        return packed_ != nullptr && first + width_ <= extent(weights_, 1);
    }
    const char *tile_at(size_t first) const {
        return is_packed(first) ? packed_ + first * weights_.nb[1] : row_of(weights_, first);
    }
    size_t first_row(size_t pass) const { return n_rows_ * pass / n_passes_; }
    char *activations(size_t pass) const {
        return thread_.workspace() + first_row(pass) * n_blocks_ * product_.activation_size;
    }

    const Product &product_;
    const ggml_tensor &node_;
    const ggml_tensor &weights_;
    const char *packed_;
    const ThreadContext &thread_;
    size_t width_, n_blocks_, n_rows_, n_passes_, n_tiles_;
};

void compute(const TensorTag &claim, const ggml_tensor &node, const ThreadContext &thread) {
    const Multiplication multiplication(claim, node, thread);
    multiplication.quantize();
    multiplication.multiply();
}

} // namespace

const Operation kWeightProduct{covers, workspace_size, compute};

// Most of the time goes to the system, which must supply fresh pages. A few threads share that.
void pack_weights(const Routines &routines, const ggml_tensor &weights, char *packed) {
    constexpr size_t kMaxThreads = 4;
    constexpr size_t kBytesPerThread = size_t{1} << 21U;
    const Product &product = routines.*product_for(weights.type);
    const size_t n_tiles = extent(weights, 1) / routines.tile_width;
    const size_t n_threads =
        std::clamp<size_t>(std::min<size_t>(std::thread::hardware_concurrency(),
                                            ggml_nbytes(&weights) / kBytesPerThread),
                           1, kMaxThreads);
    const auto pack_part = [&](size_t part) {
        const size_t end = n_tiles * (part + 1) / n_threads;
        for (size_t tile = n_tiles * part / n_threads; tile < end; ++tile) {
            const size_t first = tile * routines.tile_width;
            product.pack(row_of(weights, first), weights.nb[1], blocks_per_row(weights),
                         packed + first * weights.nb[1]);
        }
    };
    std::vector<std::future<void>> others;
    for (size_t part = 1; part < n_threads; ++part) {
        others.push_back(std::async(pack_part, part));
    }
    pack_part(0);
    for (auto &other : others) {
        other.get();
    }
}

const Product Routines::*product_for(ggml_type format) {
    switch (format) {
    case GGML_TYPE_Q4_0:
        return &Routines::q4_0;
    case GGML_TYPE_Q8_0:
        return &Routines::q8_0;
    case GGML_TYPE_Q4_K:
        return &Routines::q4_k;
    case GGML_TYPE_Q6_K:
        return &Routines::q6_k;
    default:
        return nullptr;
    }
}

} // namespace speculative::kernel

// GGML_OP_GATED_DELTA_NET, and the GGML_OP_CPY that takes its states to the context's memory.
//
// With a snapshot for each row of a draft, those states are as much traffic as the weights. So the
// first operation writes them where the second would, and the second does nothing.

#include "kernel/ggml/operations.h"
#include "kernel/ggml/tags.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace speculative::kernel {
namespace {

struct DeltaInputs {
    explicit DeltaInputs(const ggml_tensor &node)
        : queries(*node.src[0]), keys(*node.src[1]), values(*node.src[2]), gates(*node.src[3]),
          betas(*node.src[4]), states(*node.src[5]), size(extent(values, 0)),
          n_heads(extent(values, 1)), n_tokens(extent(values, 2)), n_sequences(extent(values, 3)),
          n_snapshots(std::min<size_t>(n_tokens, node.op_params[0])) {}

    size_t n_outputs() const { return size * n_heads * n_tokens * n_sequences; }
    size_t state_size() const { return size * size * n_heads; }

    const ggml_tensor &queries, &keys, &values, &gates, &betas, &states;
    size_t size, n_heads, n_tokens, n_sequences, n_snapshots;
};

bool covers_net(const ggml_tensor &node) {
    const DeltaInputs in(node);
    return in.size % kAttentionStep == 0 && in.size <= kMaxStateSize && extent(in.gates, 0) == 1 &&
           extent(in.keys, 0) == in.size && has_rows_of(&in.states, GGML_TYPE_F32);
}

// No weights go into the lookup of the states, so it gets the net's tag to be known as ours.
void announce_states(const ggml_tensor &net) {
    ggml_tensor *lookup = net.src[5]->view_src;
    if (lookup != nullptr && lookup->op == GGML_OP_GET_ROWS && can_claim(*lookup)) {
        lookup->extra = const_cast<TensorTag *>(tag_behind(&net));
    }
}

size_t prepare_net(const Routines & /*routines*/, ggml_tensor &node, size_t n_threads) {
    announce_states(node);
    return n_threads * DeltaInputs(node).n_tokens * sizeof(float);
}

// A copy of all the states that the net writes, to [state][sequence][snapshot].
bool covers_copy(const ggml_tensor &node) {
    const ggml_tensor &source = *node.src[0];
    const ggml_tensor *net = source.view_src;
    if (net == nullptr || net->op != GGML_OP_GATED_DELTA_NET || !covers_net(*net)) {
        return false;
    }
    const DeltaInputs in(*net);
    const bool takes_states =
        source.view_offs == in.n_outputs() * sizeof(float) && ggml_is_contiguous(&source);
    const bool stays = node.view_src != nullptr && node.view_src->op == GGML_OP_NONE;
    return takes_states && stays && has_rows_of(&node, GGML_TYPE_F32) &&
           extent(node, 0) == in.state_size() && extent(node, 1) == in.n_sequences &&
           extent(node, 2) == in.n_snapshots && extent(node, 3) == 1;
}

int32_t &is_done(ggml_tensor &copy) {
    return copy.op_params[kSpareParameter];
}

// ggml asks before it runs the graph, so the net learns of the copy in time, unless the graph is
// run piece by piece. Then the copy is not marked as done.
size_t announce_copy(const Routines & /*routines*/, ggml_tensor &node, size_t /*n_threads*/) {
    node.src[0]->view_src->extra = &node;
    return 0;
}

void compute_net(const Routines &routines, ggml_tensor &node, const ThreadContext &thread) {
    const DeltaInputs in(node);
    auto *const outputs = row_of<float>(node, 0);
    auto *const copy = static_cast<ggml_tensor *>(node.extra);
    if (copy != nullptr && thread.index() == 0) {
        is_done(*copy) = 1;
    }
    float *const decays =
        reinterpret_cast<float *>(thread.workspace()) + thread.index() * in.n_tokens;
    const Run share = thread.share_of(in.n_heads * in.n_sequences);
    for (size_t item = share.begin; item < share.end; ++item) {
        const size_t head = item % in.n_heads;
        const size_t sequence = item / in.n_heads;
        const auto by_token = [&](const ggml_tensor &tensor) -> ByToken {
            return {row_of<float>(tensor, head % extent(tensor, 1), 0,
                                  sequence * extent(tensor, 3) / in.n_sequences),
                    tensor.nb[2] / sizeof(float)};
        };
        for (size_t token = 0; token < in.n_tokens; ++token) {
            decays[token] = std::exp(*row_of<float>(in.gates, head, token, sequence));
        }
        float *const states = copy != nullptr
                                  ? row_of<float>(*copy, sequence)
                                  : outputs + in.n_outputs() + sequence * in.state_size();
        routines.advance_delta_net(
            {by_token(in.queries),
             by_token(in.keys),
             by_token(in.values),
             by_token(in.betas),
             {outputs + (sequence * in.n_tokens * in.n_heads + head) * in.size,
              in.n_heads * in.size},
             decays,
             row_of<float>(in.states, 0, head, sequence),
             states + head * in.size * in.size,
             copy != nullptr ? copy->nb[2] / sizeof(float) : in.n_sequences * in.state_size(),
             in.n_snapshots,
             in.size,
             in.n_tokens});
    }
}

void compute_copy(const Routines & /*routines*/, ggml_tensor &node, const ThreadContext &thread) {
    const Run share = thread.share_of(is_done(node) != 0 ? 0 : count_rows(node));
    for (size_t row = share.begin; row < share.end; ++row) {
        std::memcpy(nth_row(node, row), row_of<float>(*node.src[0], 0) + row * extent(node, 0),
                    extent(node, 0) * sizeof(float));
    }
}

} // namespace

const Operation kDeltaNet{covers_net, prepare_net, compute_net, nullptr, true};
const Operation kStateCopy{covers_copy, announce_copy, compute_copy, nullptr, true};

} // namespace speculative::kernel

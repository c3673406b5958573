// Before each operation, ggml asks its extra CPU buffer types whether they compute it. Other
// threads may be walking that list, so we do not add to it: we stand in for its first entry, and
// pass on whatever is not ours.

#include "kernel/ggml/hook.h"

#include "kernel/ggml/devices.h"
#include "kernel/ggml/operations.h"
#include "kernel/ggml/stages.h"
#include "kernel/ggml/symbols.h"
#include "kernel/ggml/tags.h"

#include <algorithm>
#include <array>
#include <cpuid.h>
#include <mutex>
#include <traits.h>

// Our own copies, so that we need not link to libggml-cpu, whose name varies between builds.
ggml::cpu::tensor_traits::~tensor_traits() = default;
ggml::cpu::extra_buffer_type::~extra_buffer_type() = default;

namespace speculative::kernel {
namespace {

bool runs_avx2() {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("f16c");
}

// Older compilers do not know this one by name.
bool runs_avx_vnni() {
    constexpr unsigned kAvxVnni = 1U << 4U;
    unsigned features = 0;
    unsigned unused = 0;
    return runs_avx2() && __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) != 0 &&
           (features & kAvxVnni) != 0;
}

bool runs_avx512_vnni() {
    return runs_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512vnni");
}

struct InstructionSet {
    bool (*runs)();
    TensorTag in_place;
};

constexpr std::array<InstructionSet, kInstructionSets.size()> kSets{
    {{runs_avx512_vnni, {&kTagSignature, kInstructionSets[0], &kAvx512VnniRoutines}},
     {runs_avx_vnni, {&kTagSignature, kInstructionSets[1], &kAvxVnniRoutines}},
     {runs_avx2, {&kTagSignature, kInstructionSets[2], &kAvx2Routines}}}};

// The operation for a node whose result, from ggml, would depend on the batch or on the order of
// the cache's cells. Hadamard rotations and a router's softmax go row by row.
const Operation *exact_operation_of(const ggml_tensor &node) {
    switch (node.op) {
    case GGML_OP_FLASH_ATTN_EXT:
        return &kFlashAttention;
    case GGML_OP_SOFT_MAX:
        return node.src[1] != nullptr ? &kSoftmax : nullptr;
    case GGML_OP_MUL_MAT_ID:
        return &kWeightProduct;
    case GGML_OP_MUL_MAT:
        if (node.op_params[1] == GGML_HINT_SRC0_IS_HADAMARD) {
            return nullptr;
        }
        if (node.src[0]->op != GGML_OP_PERMUTE) {
            return &kWeightProduct;
        }
        return node.src[1]->op == GGML_OP_SOFT_MAX ? &kAttendValues : &kScores;
    default:
        return nullptr;
    }
}

const Operation *operation_of(const ggml_tensor &node) {
    switch (node.op) {
    case GGML_OP_GATED_DELTA_NET:
        return &kDeltaNet;
    case GGML_OP_CPY:
        return &kStateCopy;
    case GGML_OP_GET_ROWS:
        return tag_of(node.src[0]) != nullptr ? &kEmbeddingLookup : &kStateLookup;
    case GGML_OP_MUL:
        return &kRowScaling;
    case GGML_OP_CUSTOM:
        return &kStage;
    case GGML_OP_SET_ROWS:
        return &kScatter;
    default:
        return exact_operation_of(node);
    }
}

bool is_ours(const ggml_tensor &node) {
    return our_operation_of(node) != nullptr;
}

void record_gap(const ggml_tensor &node) {
    const Operation *operation = exact_operation_of(node);
    KernelCoverage *coverage = operation != nullptr ? Rehearsal::coverage() : nullptr;
    if (coverage != nullptr) {
        (operation == &kWeightProduct ? coverage->left_products : coverage->left_attention) = true;
    }
}

class Hook final : public ggml::cpu::extra_buffer_type, ggml::cpu::tensor_traits {
  public:
    explicit Hook(ggml::cpu::extra_buffer_type *replaced) : replaced_(replaced) {}

    bool supports_op(ggml_backend_dev_t device, const ggml_tensor *node) override {
        return replaced_->supports_op(device, node);
    }

    ggml::cpu::tensor_traits *get_tensor_traits(const ggml_tensor *node) override {
        if (is_ours(*node)) {
            return this;
        }
        record_gap(*node);
        return replaced_->get_tensor_traits(node);
    }

  private:
    // ggml asks this once for each node of each decode, on the thread that started it.
    bool work_size(int n_threads, const ggml_tensor *node, size_t &size) override {
        const Operation &operation = *operation_of(*node);
        size = operation.prepare(*tag_behind(node)->routines, *const_cast<ggml_tensor *>(node),
                                 n_threads) +
               ThreadContext::kAlignment;
        if (operation.count != nullptr && Rehearsal::coverage() != nullptr) {
            operation.count(*node, *Rehearsal::coverage());
        }
        return true;
    }

    bool compute_forward(ggml_compute_params *params, ggml_tensor *node) override {
        operation_of(*node)->compute(*tag_behind(node)->routines, *node, ThreadContext(*params));
        return true;
    }

    ggml::cpu::extra_buffer_type *replaced_;
};

// The hook stays for good, as does this library, which is linked never to unload.
void install_hook() {
    static std::once_flag installed;
    std::call_once(installed, [] {
        void **context = &symbols()->extra_buffer_types().front()->context;
        ggml::cpu::extra_buffer_type *hook =
            new Hook(static_cast<ggml::cpu::extra_buffer_type *>(*context));
        __atomic_store_n(context, hook, __ATOMIC_RELEASE);
        stage_graphs_of(symbols()->cpu);
    });
}

} // namespace

const Operation *our_operation_of(const ggml_tensor &node) {
    const Operation *operation = operation_of(node);
    const bool is_covered = operation != nullptr && operation->covers(node);
    return is_covered && tag_behind(&node) != nullptr ? operation : nullptr;
}

std::vector<const char *> instruction_sets() {
    std::vector<const char *> names;
    if (symbols() != nullptr && !symbols()->extra_buffer_types().empty()) {
        for (const InstructionSet &set : kSets) {
            if (set.runs()) {
                names.push_back(set.in_place.name);
            }
        }
    }
    return names;
}

bool has_format(ggml_type format) {
    const Product *first = kAvx2Routines.products;
    return std::any_of(first, first + kAvx2Routines.n_products,
                       [&](const Product &product) { return product.type == format; });
}

bool is_repacked(const ggml_tensor &weights) {
    const auto &types = symbols()->extra_buffer_types();
    return weights.buffer != nullptr &&
           std::count(types.begin(), types.end(), ggml_backend_buffer_get_type(weights.buffer)) > 0;
}

bool can_claim(const ggml_tensor &weights) {
    return weights.buffer != nullptr && ggml_backend_buffer_is_host(weights.buffer) &&
           (weights.extra == nullptr || tag_of(&weights) != nullptr);
}

void claim(const std::vector<ggml_tensor *> &tensors, std::string_view instruction_set) {
    install_hook();
    keep_from_other_devices(is_ours);
    const auto *set = std::find_if(kSets.begin(), kSets.end(), [&](const InstructionSet &each) {
        return each.in_place.name == instruction_set;
    });
    for (ggml_tensor *weights : tensors) {
        weights->extra = const_cast<TensorTag *>(&set->in_place);
    }
}

const char *isa_of(const ggml_tensor &weights) {
    const TensorTag *tag = tag_of(&weights);
    return tag != nullptr ? tag->name : nullptr;
}

} // namespace speculative::kernel

// Before each operation, ggml asks its extra CPU buffer types whether they compute it. Other
// threads may be walking that list, so we do not add to it: we stand in for its first entry, and
// pass on whatever is not ours. A weight is ours if its `extra` points to a TensorTag.

#include "kernel/ggml/hook.h"

#include "kernel/ggml/operations.h"
#include "kernel/ggml/packing.h"
#include "kernel/ggml/symbols.h"

#include <algorithm>
#include <array>
#include <cstring>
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

bool runs_avx512_vnni() {
    return runs_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512vnni");
}

struct InstructionSet {
    bool (*runs)();
    TensorTag in_place;
};

constexpr char kSignature = 0;
constexpr std::array<InstructionSet, 2> kSets{
    {{runs_avx512_vnni, {&kSignature, "avx512-vnni", &kAvx512VnniRoutines, nullptr}},
     {runs_avx2, {&kSignature, "avx2", &kAvx2Routines, nullptr}}}};

const TensorTag *owner_of(const ggml_tensor *weights) {
    if (weights == nullptr || weights->extra == nullptr) {
        return nullptr;
    }
    const void *signature = nullptr;
    std::memcpy(static_cast<void *>(&signature), weights->extra, sizeof signature);
    return signature == &kSignature ? static_cast<const TensorTag *>(weights->extra) : nullptr;
}

// The owner of the nearest weights that went into a value. From an attention's result back to its
// query's projection are some views, a rotation, a norm, a bias and adapters.
const TensorTag *owner_behind(const ggml_tensor *value) {
    constexpr int kMaxSteps = 24;
    for (int step = 0; step < kMaxSteps && value != nullptr; ++step) {
        for (const ggml_tensor *source : {value->src[0], value->src[1]}) {
            if (const TensorTag *owner = owner_of(source)) {
                return owner;
            }
        }
        value = value->src[value->op == GGML_OP_MUL_MAT ? 1 : 0];
    }
    return nullptr;
}

const Operation *operation_of(const ggml_tensor &node) {
    switch (node.op) {
    case GGML_OP_FLASH_ATTN_EXT:
        return &kFlashAttention;
    case GGML_OP_SOFT_MAX:
        return &kSoftmax;
    case GGML_OP_MUL_MAT:
        if (node.src[0]->op != GGML_OP_PERMUTE) {
            return owner_of(node.src[0]) != nullptr ? &kWeightProduct : nullptr;
        }
        return node.src[1]->op == GGML_OP_SOFT_MAX ? &kWeighing : &kScores;
    default:
        return nullptr;
    }
}

class Hook final : public ggml::cpu::extra_buffer_type, ggml::cpu::tensor_traits {
  public:
    explicit Hook(ggml::cpu::extra_buffer_type *replaced) : replaced_(replaced) {}

    bool supports_op(ggml_backend_dev_t device, const ggml_tensor *node) override {
        return replaced_->supports_op(device, node);
    }

    ggml::cpu::tensor_traits *get_tensor_traits(const ggml_tensor *node) override {
        const Operation *operation = operation_of(*node);
        const bool ours =
            operation != nullptr && operation->covers(*node) && owner_behind(node) != nullptr;
        return ours ? this : replaced_->get_tensor_traits(node);
    }

  private:
    bool work_size(int n_threads, const ggml_tensor *node, size_t &size) override {
        const Routines &routines = *owner_behind(node)->routines;
        size = operation_of(*node)->workspace_size(routines, *node, n_threads) +
               ThreadContext::kAlignment;
        return true;
    }

    bool compute_forward(ggml_compute_params *params, ggml_tensor *node) override {
        operation_of(*node)->compute(*owner_behind(node), *node, ThreadContext(*params));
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
    });
}

} // namespace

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

bool has_product(ggml_type format) {
    return product_for(format) != nullptr;
}

bool is_repacked(const ggml_tensor &weights) {
    const auto &types = symbols()->extra_buffer_types();
    return weights.buffer != nullptr &&
           std::count(types.begin(), types.end(), ggml_backend_buffer_get_type(weights.buffer)) > 0;
}

bool can_claim(const ggml_tensor &weights) {
    const bool fits =
        ggml_is_vector(&weights) || (ggml_is_matrix(&weights) && has_product(weights.type));
    return fits && weights.buffer != nullptr && ggml_backend_buffer_is_host(weights.buffer) &&
           (weights.extra == nullptr || owner_of(&weights) != nullptr);
}

void claim(ggml_tensor &weights, std::string_view instruction_set, bool pack) {
    install_hook();
    for (const InstructionSet &set : kSets) {
        if (set.in_place.name == instruction_set) {
            const TensorTag *packed = pack ? packed_claim(weights, set.in_place) : nullptr;
            weights.extra = const_cast<TensorTag *>(packed != nullptr ? packed : &set.in_place);
        }
    }
}

const char *isa_of(const ggml_tensor &weights) {
    const TensorTag *owner = owner_of(&weights);
    return owner != nullptr ? owner->name : nullptr;
}

} // namespace speculative::kernel

#include "kernel/ggml/devices.h"

#include "kernel/ggml/hook.h"
#include "kernel/ggml/symbols.h"
#include "kernel/ggml/tags.h"

#include <algorithm>
#include <atomic>
#include <ggml-backend-impl.h>
#include <mutex>

namespace speculative::kernel {
namespace {

constexpr int64_t kLargestDraftBatch = 64;

using Question = bool (*)(ggml_backend_dev_t, const ggml_tensor *);

// The devices whose answer we stand in for. Like them, the list is never freed.
struct Replaced {
    ggml_backend_dev_t device;
    Question question;
    bool (*is_ours)(const ggml_tensor &);
    const Replaced *next;
};
std::atomic<const Replaced *> replaced;

const Replaced *find(ggml_backend_dev_t device) {
    const Replaced *entry = replaced;
    while (entry != nullptr && entry->device != device) {
        entry = entry->next;
    }
    return entry;
}

bool supports(ggml_backend_dev_t device, const ggml_tensor *node) {
    const Replaced &entry = *find(device);
    return entry.question(device, node) && !entry.is_ours(*node);
}

// A node's own shape does not tell tokens from heads, but the last product with a matrix does.
int64_t n_tokens_of(const ggml_tensor &node) {
    const ggml_tensor *product = first_behind(&node, [](const ggml_tensor &value) {
        return value.op == GGML_OP_MUL_MAT_ID ||
               (value.op == GGML_OP_MUL_MAT && tag_of(value.src[0]) != nullptr &&
                ggml_is_matrix(value.src[0]));
    });
    if (product == nullptr) {
        return ggml_nrows(&node);
    }
    return product->op == GGML_OP_MUL_MAT_ID ? product->ne[2] : ggml_nrows(product);
}

// Norms and sinks count too: their weights take them to the GPU like any others.
bool offloads(ggml_backend_dev_t device, const ggml_tensor *node) {
    const bool is_tagged = std::any_of(std::begin(node->src), std::end(node->src), tag_of);
    return find(device)->question(device, node) &&
           !(is_tagged && n_tokens_of(*node) <= kLargestDraftBatch);
}

bool is_accelerator(ggml_backend_dev_t device) {
    return ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_ACCEL;
}

} // namespace

void keep_from_other_devices(bool (*is_ours)(const ggml_tensor &node)) {
    static std::mutex replacing;
    const std::lock_guard lock(replacing);
    for (size_t i = 0; i < symbols()->n_devices(); ++i) {
        ggml_backend_dev_t device = symbols()->device(i);
        const bool accelerates = is_accelerator(device);
        Question &question = accelerates ? device->iface.supports_op : device->iface.offload_op;
        if (question != nullptr && find(device) == nullptr) {
            replaced = new Replaced{device, question, is_ours, replaced};
            __atomic_store_n(&question, accelerates ? &supports : &offloads, __ATOMIC_RELEASE);
        }
    }
}

bool has_offloading_device() {
    for (size_t i = 0; i < symbols()->n_devices(); ++i) {
        ggml_backend_dev_t device = symbols()->device(i);
        if (!is_accelerator(device) && device->iface.offload_op != nullptr) {
            return true;
        }
    }
    return false;
}

} // namespace speculative::kernel

#include "kernel/ggml/tags.h"

#include <cstring>
#include <initializer_list>

namespace speculative::kernel {

const TensorTag *tag_of(const ggml_tensor *tensor) {
    if (tensor == nullptr || tensor->extra == nullptr) {
        return nullptr;
    }
    const void *signature = nullptr;
    std::memcpy(static_cast<void *>(&signature), tensor->extra, sizeof signature);
    return signature == &kTagSignature ? static_cast<const TensorTag *>(tensor->extra) : nullptr;
}

// From an attention's result back to its query's projection are some views, a rotation, a norm, a
// bias and adapters.
const TensorTag *tag_behind(const ggml_tensor *value) {
    constexpr int kMaxSteps = 24;
    for (int step = 0; step < kMaxSteps && value != nullptr; ++step) {
        for (const ggml_tensor *source : {value->src[0], value->src[1]}) {
            if (const TensorTag *tag = tag_of(source)) {
                return tag;
            }
        }
        const bool is_product = value->op == GGML_OP_MUL_MAT || value->op == GGML_OP_MUL_MAT_ID;
        value = value->src[is_product ? 1 : 0];
    }
    return nullptr;
}

} // namespace speculative::kernel

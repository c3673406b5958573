#include "kernel/ggml/tags.h"

#include <cstring>

namespace speculative::kernel {

const TensorTag *tag_of(const ggml_tensor *tensor) {
    if (tensor == nullptr || tensor->extra == nullptr) {
        return nullptr;
    }
    const void *signature = nullptr;
    std::memcpy(static_cast<void *>(&signature), tensor->extra, sizeof signature);
    return signature == &kTagSignature ? static_cast<const TensorTag *>(tensor->extra) : nullptr;
}

const TensorTag *tag_behind(const ggml_tensor *value) {
    const TensorTag *tag = nullptr;
    first_behind(value, [&](const ggml_tensor &node) {
        tag = node.op == GGML_OP_GET_ROWS ? tag_of(&node) : nullptr; // see announce_states
        tag = tag != nullptr ? tag : tag_of(node.src[0]);
        tag = tag != nullptr ? tag : tag_of(node.src[1]);
        return tag != nullptr;
    });
    return tag;
}

} // namespace speculative::kernel

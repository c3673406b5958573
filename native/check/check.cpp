#pragma GCC visibility push(default)
#include "speculative_check.h"
#pragma GCC visibility pop

#include "base/llama_commit.h"

#include <array>
#include <cstdio>
#include <dlfcn.h>

namespace {

const char *objection(const char *path, const char *cause, const char *detail) {
    thread_local std::array<char, 2048> message;
    std::snprintf(
        message.data(), message.size(),
        "libspeculative was built for llama.cpp " SPECULATIVE_LLAMA_COMMIT
        ", but %.700s %s%.700s; use that commit's libraries, which its runtime bundle has",
        path, cause, detail);
    return message.data();
}

const char *check(void *llama, const char *path) {
    const auto commit = reinterpret_cast<const char *(*)()>(dlsym(llama, "ggml_commit"));
    if (commit == nullptr) {
        return objection(path, "is no llama.cpp that knows its commit", "");
    }
    if (!speculative::may_be_our_llama_cpp(commit())) {
        return objection(path, "is llama.cpp ", commit());
    }
    void *bound = dlopen(SPECULATIVE_LLAMA_NAME, RTLD_LAZY | RTLD_NOLOAD);
    if (bound != nullptr) {
        dlclose(bound);
    }
    return bound == llama
               ? nullptr
               : objection(path, "is not what this process calls ", SPECULATIVE_LLAMA_NAME);
}

} // namespace

const char *speculative_needs(void) {
    return R"({"abi": ")" SPECULATIVE_ABI R"(", "llama_cpp_commit": ")" SPECULATIVE_LLAMA_COMMIT
           R"(", "libraries": [")" SPECULATIVE_LLAMA_NAME R"(", ")" SPECULATIVE_GGML_NAME R"("]})";
}

const char *speculative_check_llama(const char *path) {
    path = path != nullptr ? path : SPECULATIVE_LLAMA_NAME;
    void *llama = dlopen(path, RTLD_LAZY);
    if (llama == nullptr) {
        return objection(path, "does not load: ", dlerror()); // NOLINT(concurrency-mt-unsafe)
    }
    const char *result = check(llama, path);
    if (result != nullptr) {
        dlclose(llama);
    }
    return result;
}

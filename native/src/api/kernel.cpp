// The exported function that switches the verification kernel on.

#include "kernel/kernel.h"
#include "api/barrier.h"
#include "llama/private/identity.h"

using namespace speculative;

speculative_status speculative_attach_kernel(struct llama_model *model, const char *name) {
    return barrier([&] {
        check_llama_cpp();
        attach_kernel(not_null(model, "model"), name == nullptr ? "auto" : name);
    });
}

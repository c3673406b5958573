// The exported function that switches the verification kernel on.

#include "kernel/kernel.h"
#include "api/barrier.h"
#include "host/identity.h"

using namespace speculative;

speculative_status speculative_attach_kernel(struct llama_model *model, const char *name) {
    return barrier([&] {
        check_host();
        attach_kernel(not_null(model, "model"), name == nullptr ? "auto" : name);
    });
}

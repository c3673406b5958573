// Exported functions on what a handle has learned.

#include "api/arguments.h"
#include "api/handle.h"

using namespace speculative;

speculative_status speculative_forget(speculative_handle *handle, const char *scope) {
    return with_handle(handle, [&](speculative_handle &self) {
        self.driver.settled().stepper().forget(read_scope(scope));
    });
}

speculative_status speculative_get_history(speculative_handle *handle, const char *scope,
                                           const int32_t **tokens, uint64_t *n_tokens) {
    return with_handle(handle, [&](speculative_handle &self) {
        not_null(tokens, "tokens");
        not_null(n_tokens, "n_tokens");
        const std::string name = not_null(scope, "scope");
        self.history = self.driver.settled().stepper().history(name);
        *tokens = self.history.data();
        *n_tokens = self.history.size();
    });
}

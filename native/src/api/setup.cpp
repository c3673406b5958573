// Exported functions that describe the library and a handle, and configure and free handles.

#include "api/arguments.h"
#include "api/handle.h"
#include "engine/reasons.h"
#include "kernel/kernel.h"

using namespace speculative;

const char *speculative_kind_name(uint32_t index) {
    return index < all_kinds().size() ? all_kinds()[index].name : nullptr;
}

uint32_t speculative_option_count(void) {
    return all_options().size();
}

speculative_status speculative_option_describe(uint32_t index, speculative_option_info *info) {
    return barrier([&] {
        require(index < all_options().size(), SPECULATIVE_ERROR_ARGUMENT, "there is no option ",
                index, "; see speculative_option_count");
        const OptionSpec &option = all_options()[index];
        write_struct(info, "info",
                     {0, option.type, option.minimum, option.maximum, option.key, option.kinds,
                      option.choices, option.default_value});
    });
}

speculative_status speculative_configure(speculative_handle *handle,
                                         const speculative_config *config) {
    return with_handle(handle, [&](speculative_handle &self) {
        self.driver.settled().configure(read_config(config));
    });
}

speculative_status speculative_flush(speculative_handle *handle) {
    return with_handle(handle, [](speculative_handle &self) { self.driver.flush(); });
}

void speculative_free(speculative_handle *handle) {
    if (handle != nullptr) {
        speculative_flush(handle);
    }
    delete handle;
}

speculative_status speculative_get_info(speculative_handle *handle, speculative_info *info) {
    return with_handle(handle, [&](speculative_handle &self) {
        const Contexts &contexts = self.driver.engine().contexts();
        const DrafterChain &chain = self.driver.engine().stepper().chain();
        const Rollback *draft = contexts.draft_rollback();
        self.profile_text = contexts.profile_text();
        const llama_model *model = contexts.target().model();
        self.reasons = reasons_for(self.driver.engine(), kernel_gap(model, self.kernel_is_wanted));
        write_struct(info, "info",
                     {0, contexts.target_rollback().type(),
                      draft != nullptr ? draft->type() : SPECULATIVE_ROLLBACK_NONE,
                      static_cast<uint32_t>(chain.max_draft()), chain.kinds().c_str(),
                      self.profile_text.c_str(), chain.max_leaves(), attached_kernel(model),
                      contexts.raw_draft(), kernel_share(model), self.reasons.c_str()});
    });
}

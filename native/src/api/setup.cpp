// Exported functions that describe the library, and make and free handles.

#include "api/arguments.h"
#include "api/handle.h"
#include "drafters/pairing.h"
#include "kernel/kernel.h"
#include "llama/private/identity.h"

#include <optional>

using namespace speculative;

namespace {

speculative_requirements inspect(const speculative_config *given, const char *target_path,
                                 const char *draft_path) {
    Config config = read_config(given);
    const ModelFacts target = ModelFacts::of_file(target_path);
    std::optional<ModelFacts> draft;
    if (draft_path != nullptr) {
        draft = ModelFacts::of_file(draft_path);
    } else if (target.has_mtp &&
               (config.has(&Kind::is_automatic) || config.model() == DraftModel::mtp)) {
        draft = target;
    }
    pair_models(config, target, draft ? &*draft : nullptr);

    speculative_requirements needs{};
    if (draft) {
        needs.draft_context = config.model() == DraftModel::mtp ? SPECULATIVE_DRAFT_CONTEXT_MTP
                                                                : SPECULATIVE_DRAFT_CONTEXT_DEFAULT;
    }
    needs.n_rs_seq = config.n_snapshots();
    needs.n_branch_seqs = config.n_leaves(true) - 1;
    needs.kernel = choose_kernel(read_kernel_name(given), target.formats);
    return needs;
}

} // namespace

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

speculative_status speculative_inspect(const speculative_config *config, const char *target_path,
                                       const char *draft_path,
                                       speculative_requirements *requirements) {
    return barrier([&] {
        check_llama_cpp();
        write_struct(requirements, "requirements",
                     inspect(config, not_null(target_path, "target_path"), draft_path));
    });
}

speculative_status speculative_inspect_model(const speculative_config *config,
                                             const llama_model *target,
                                             speculative_requirements *requirements) {
    return barrier([&] {
        check_llama_cpp();
        auto needs = read_struct(requirements, "requirements");
        not_null(target, "target");
        const bool wanted = read_config(config).options().tree_branches || rows_are_cheap(target);
        needs.n_branch_seqs = branch_sequences_for(target, wanted ? needs.n_branch_seqs : 0);
        write_struct(requirements, "requirements", needs);
    });
}

speculative_status speculative_init(const speculative_config *config, const speculative_host *host,
                                    speculative_handle **handle) {
    return barrier([&] {
        check_llama_cpp();
        not_null(handle, "handle");
        const auto fields = read_struct(host, "host");
        not_null(fields.target, "host->target");
        check_flags(fields.flags, SPECULATIVE_HOST_CHECK_PROFILE);
        array_of(fields.prior, fields.n_prior_bytes, "host->prior");
        *handle = std::make_unique<speculative_handle>(fields, read_config(config)).release();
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
        write_struct(info, "info",
                     {0, contexts.target_rollback().type(),
                      draft != nullptr ? draft->type() : SPECULATIVE_ROLLBACK_NONE,
                      static_cast<uint32_t>(chain.max_draft()), chain.kinds().c_str(),
                      self.profile_text.c_str(), chain.max_leaves(),
                      attached_kernel(contexts.target().model())});
    });
}

// Exported functions that say how to load models, load them, and make handles.

#include "llama/loading.h"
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

bool asks_for_trees(const speculative_config *given) {
    return read_config(given).options().tree_branches.has_value();
}

OwnedContext draft_for(const speculative_config *given, const speculative_host &host) {
    require(host.draft == nullptr, SPECULATIVE_ERROR_ARGUMENT,
            "the host has a draft context; drop it, or SPECULATIVE_HOST_MAKE_DRAFT");
    const ModelFacts target = ModelFacts::of_model(llama_get_model(host.target));
    require(host.draft_path != nullptr || (target.has_mtp && host.model_params->load_mtp),
            SPECULATIVE_ERROR_INCOMPATIBLE,
            "the target has no MTP layers loaded; give a draft_path, or load it with load_mtp");
    const ModelFacts draft =
        host.draft_path != nullptr ? ModelFacts::of_file(host.draft_path) : target;
    Config config = read_config(given);
    pair_models(config, target, &draft);
    return make_draft(host, host.draft_path == nullptr || config.model() == DraftModel::mtp,
                      choose_kernel(read_kernel_name(given), draft.formats));
}

std::unique_ptr<speculative_handle> make_handle(const speculative_config *given,
                                                speculative_host host) {
    Config config = read_config(given);
    OwnedContext draft;
    if (has_flag(host, SPECULATIVE_HOST_MAKE_DRAFT)) {
        draft = draft_for(given, host);
        host.draft = draft.context.get();
    }
    auto handle = std::make_unique<speculative_handle>(host, std::move(config), std::move(draft));
    handle->kernel_is_wanted = std::string_view(read_kernel_name(given)) != "none";
    return handle;
}

// With nothing asked for, MTP layers that llama.cpp cannot run are no reason to fail.
std::unique_ptr<speculative_handle> make_any_handle(const speculative_config *given,
                                                    speculative_host host) {
    try {
        return make_handle(given, host);
    } catch (const Error &) {
        if (host.draft_path != nullptr || !has_flag(host, SPECULATIVE_HOST_MAKE_DRAFT) ||
            !read_config(given).has(&Kind::is_automatic)) {
            throw;
        }
    }
    host.flags &= ~uint64_t{SPECULATIVE_HOST_MAKE_DRAFT};
    return make_handle(given, host);
}

llama_context_params context_params_of(const speculative_loading &loading) {
    require(loading.n_threads <= GGML_MAX_N_THREADS && loading.n_ctx <= INT32_MAX,
            SPECULATIVE_ERROR_ARGUMENT, "give at most ", GGML_MAX_N_THREADS, " threads and ",
            INT32_MAX, " tokens of context");
    llama_context_params params =
        loading.context_params != nullptr ? *loading.context_params : usual_context_params();
    params.n_ctx = loading.n_ctx > 0 ? loading.n_ctx : params.n_ctx;
    if (loading.n_threads > 0) {
        params.n_threads = params.n_threads_batch = static_cast<int32_t>(loading.n_threads);
    }
    return params;
}

speculative_loaded load(const speculative_config *given, const speculative_loading &loading) {
    const char *path = not_null(loading.model_path, "loading->model_path");
    llama_context_params params = context_params_of(loading);
    start_llama_cpp();
    speculative_requirements needs = inspect(given, path, loading.draft_path);

    llama_model_params model_params =
        loading.model_params != nullptr ? *loading.model_params : llama_model_default_params();
    require(!model_params.vocab_only && !model_params.no_alloc, SPECULATIVE_ERROR_ARGUMENT,
            "a model without weights cannot generate; drop vocab_only and no_alloc");
    model_params.load_mtp =
        needs.draft_context == SPECULATIVE_DRAFT_CONTEXT_MTP && loading.draft_path == nullptr;
    model_params.use_extra_bufts = model_params.use_extra_bufts && *needs.kernel == '\0';
    OwnedContext target{llama_model_ptr(llama_model_load_from_file(path, model_params)), nullptr};
    require(target.model != nullptr, SPECULATIVE_ERROR_FILE, "llama.cpp cannot load ", path,
            "; its log has the reason");
    prepare_context(target.model.get(), asks_for_trees(given), needs, params);
    target.context.reset(llama_init_from_model(target.model.get(), params));
    require(target.context != nullptr, SPECULATIVE_ERROR_INCOMPATIBLE,
            "llama.cpp cannot make a context for ", path, "; its log has the reason");

    const llama_vocab *vocab = llama_model_get_vocab(target.model.get());
    auto corpora = make_corpora(vocab);
    speculative_host host{};
    host.target = target.context.get();
    host.profile = loading.profile;
    host.n_branch_seqs = needs.n_branch_seqs;
    host.corpora = corpora.get();
    host.flags = uint64_t{SPECULATIVE_HOST_DEFAULT_PRIOR} |
                 (loading.profile == nullptr ? uint64_t{SPECULATIVE_HOST_STORE_PROFILE} : 0) |
                 (needs.draft_context != SPECULATIVE_DRAFT_CONTEXT_NONE
                      ? uint64_t{SPECULATIVE_HOST_MAKE_DRAFT}
                      : 0);
    host.model_params = &model_params;
    host.context_params = &params;
    host.draft_path = loading.draft_path;
    host.cache_folder = loading.cache_folder;
    auto handle = make_any_handle(given, host);

    speculative_loaded loaded{0, nullptr, target.model.get(), host.target, vocab, corpora.get()};
    handle->target = std::move(target);
    handle->corpora = std::move(corpora);
    loaded.handle = handle.release();
    return loaded;
}

} // namespace

speculative_status speculative_load(const speculative_config *config,
                                    const speculative_loading *loading,
                                    speculative_loaded *loaded) {
    return barrier([&] {
        check_llama_cpp();
        shared_size(loaded, "loaded");
        speculative_config defaults{};
        defaults.struct_size = sizeof defaults;
        write_struct(loaded, "loaded",
                     load(config != nullptr ? config : &defaults, read_struct(loading, "loading")));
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
        needs.n_branch_seqs = branches_worth_having(not_null(target, "target"),
                                                    asks_for_trees(config), needs.n_branch_seqs);
        write_struct(requirements, "requirements", needs);
    });
}

speculative_status speculative_prepare_context(const speculative_config *config,
                                               llama_model *target,
                                               speculative_requirements *requirements,
                                               llama_context_params *params) {
    return barrier([&] {
        check_llama_cpp();
        auto needs = read_struct(requirements, "requirements");
        prepare_context(not_null(target, "target"), asks_for_trees(config), needs,
                        *not_null(params, "params"));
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
        check_flags(fields.flags, 2 * SPECULATIVE_HOST_MEASURE_AGAIN - 1);
        array_of(fields.prior, fields.n_prior_bytes, "host->prior");
        if (has_flag(fields, SPECULATIVE_HOST_STORE_PROFILE) ||
            has_flag(fields, SPECULATIVE_HOST_MAKE_DRAFT)) {
            not_null(fields.model_params, "host->model_params");
            not_null(fields.context_params, "host->context_params");
        }
        *handle = make_handle(config, fields).release();
    });
}

// Loads the server's model for speculation, and passes its calls on.

#include "adapter.h"

#include "choices.h"
#include "prediction.h"
#include "steps.h"

#include <fcntl.h>
#include <filesystem>
#include <log.h>
#include <sys/mman.h>
#include <unistd.h>

namespace adapter {
namespace {

template <auto Free>
struct Freeing {
    template <typename T>
    void operator()(T *object) const {
        Free(object);
    }
};

// All that belongs to one loaded model. Each member needs those before it.
struct Loaded {
    common_params params;
    speculative_requirements needs{};
    llama_context_params context_params{};
    llama_context *target = nullptr;
    common_speculative_init_result_ptr draft;
    std::vector<std::shared_ptr<void>> mappings;
    std::unique_ptr<speculative_corpora, Freeing<speculative_corpora_free>> corpora;
    std::unique_ptr<speculative_handle, Freeing<speculative_free>> handle;
    std::vector<double> synthetic_chances;
    std::unique_ptr<Steps> steps;
};

std::unique_ptr<Choices> choices;
std::unique_ptr<Loaded> loaded;

// The server would go on more slowly than the operator has asked for.
[[noreturn]] void give_up(const std::exception &error) {
    LOG_ERR("speculative: %s\n", error.what());
    common_log_flush(common_log_main());
    std::_Exit(1);
}

speculative_requirements inspect(const speculative_config *config, const std::string &path,
                                 const char *draft_path) {
    speculative_requirements needs{};
    needs.struct_size = sizeof needs;
    check(speculative_inspect(config, path.c_str(), draft_path, &needs));
    return needs;
}

// Flags from which llama.cpp works out what to load, and how much memory that takes.
common_params_speculative flags_for(const speculative_requirements &needs) {
    common_params_speculative flags = choices->flags();
    if (choices->draft_path() == nullptr) {
        flags.draft.mparams = {};
    }
    if (needs.draft_context == SPECULATIVE_DRAFT_CONTEXT_MTP) {
        flags.types.push_back(COMMON_SPECULATIVE_TYPE_DRAFT_MTP);
    }
    if (flags.need_n_rs_seq() < needs.n_rs_seq) {
        flags.types.push_back(COMMON_SPECULATIVE_TYPE_DRAFT_EAGLE3); // for its snapshots
        flags.draft.n_max = static_cast<int32_t>(needs.n_rs_seq);
    }
    return flags;
}

void load_draft() {
    common_params params = common_base_params_to_speculative(loaded->params);
    speculative_config alone{sizeof alone, 0, "none", nullptr, nullptr, choices->config()->kernel};
    const char *path = choices->draft_path();
    const char *kernel = path != nullptr ? inspect(&alone, path, nullptr).kernel : "";
    params.no_extra_bufts = *kernel != '\0';
    params.load_progress_callback = nullptr;
    auto *model = const_cast<llama_model *>(llama_get_model(loaded->target));
    loaded->draft = common_speculative_init_from_params(params, model, loaded->target);
    if (loaded->draft->context() == nullptr) {
        throw std::runtime_error("llama.cpp cannot run the draft model; the log has its reason");
    }
    if (path != nullptr) {
        check(speculative_attach_kernel(loaded->draft->model(), kernel));
    }
}

void add_corpus(const std::string &path) {
    const size_t size = std::filesystem::file_size(path);
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    void *bytes = mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0);
    close(file);
    if (bytes == MAP_FAILED) {
        throw std::runtime_error("cannot read " + path +
                                 "; give an index from `speculative corpus build`");
    }
    loaded->mappings.emplace_back(bytes, [size](void *mapped) { munmap(mapped, size); });
    const std::string id = std::to_string(loaded->mappings.size());
    if (speculative_corpora_add(loaded->corpora.get(), id.c_str(),
                                static_cast<const uint8_t *>(bytes), size) != SPECULATIVE_OK) {
        throw std::runtime_error(path + ": " + speculative_last_error());
    }
}

void make_handle(bool with_draft) {
    if (with_draft) {
        load_draft();
    }
    const llama_model_params model_params = common_model_params_to_llama(loaded->params);
    speculative_host host{};
    host.struct_size = sizeof host;
    host.target = loaded->target;
    host.draft = with_draft ? loaded->draft->context() : nullptr;
    host.n_branch_seqs = loaded->needs.n_branch_seqs;
    host.corpora = loaded->corpora.get();
    host.flags = uint64_t{SPECULATIVE_HOST_OWN_ROLLBACK} |
                 uint64_t{SPECULATIVE_HOST_DEFAULT_PRIOR} |
                 uint64_t{SPECULATIVE_HOST_STORE_PROFILE};
    host.profile = std::getenv("SPECULATIVE_COST_PROFILE"); // NOLINT(concurrency-mt-unsafe)
    host.model_params = &model_params;
    host.context_params = &loaded->context_params;
    speculative_handle *handle = nullptr;
    check(speculative_init(choices->config(), &host, &handle));
    loaded->handle.reset(handle);
}

// With nothing asked for, whatever llama.cpp can serve is served.
void make_any_handle() {
    const bool is_optional = choices->is_automatic() && choices->draft_path() == nullptr &&
                             choices->config()->n_options == 0 && choices->corpora().empty();
    for (int with_draft = loaded->needs.draft_context != SPECULATIVE_DRAFT_CONTEXT_NONE ? 1 : 0;
         with_draft >= 0 && !loaded->handle; --with_draft) {
        try {
            make_handle(with_draft != 0);
        } catch (const std::runtime_error &error) {
            if (!is_optional) {
                throw;
            }
            LOG_WRN("speculative: going on without %s: %s\n",
                    with_draft != 0 ? "MTP layers" : "drafts", error.what());
            loaded->draft.reset();
        }
    }
}

void start_steps() {
    speculative_corpora *corpora = nullptr;
    check(
        speculative_corpora_init(llama_model_get_vocab(llama_get_model(loaded->target)), &corpora));
    loaded->corpora.reset(corpora);
    std::for_each(choices->corpora().begin(), choices->corpora().end(), add_corpus);
    make_any_handle();
    if (!loaded->handle) {
        return;
    }
    double reached = 1;
    for (const double rate :
         common_speculative_synth_rates_resolve(&choices->flags(), most_guesses())) {
        loaded->synthetic_chances.push_back(reached > 0 ? rate / reached : 0);
        reached = rate;
    }
    loaded->steps =
        std::make_unique<Steps>(loaded->handle.get(), loaded->target, loaded->params.n_parallel,
                                loaded->synthetic_chances.empty());
    speculative_info info{};
    info.struct_size = sizeof info;
    check(speculative_get_info(loaded->handle.get(), &info));
    LOG_INF("speculative: drafting with %s%s\n", info.kinds,
            choices->shares_history() ? ", and one history for all clients" : "");
}

} // namespace

common_params &take_choices(common_params &params) {
    try {
        check(speculative_handshake(SPECULATIVE_ABI_MAJOR, SPECULATIVE_ABI_MINOR));
        choices = std::make_unique<Choices>(params.speculative);
    } catch (const std::exception &error) {
        give_up(error);
    }
    params.speculative.draft.mparams = {};
    auto &types = params.speculative.types;
    types.erase(std::remove(types.begin(), types.end(), COMMON_SPECULATIVE_TYPE_DRAFT_MTP),
                types.end());
    return params;
}

int32_t most_guesses() {
    return choices->most_guesses();
}

common_init_result_ptr load(common_params &params) {
    loaded = std::make_unique<Loaded>();
    loaded->needs.struct_size = sizeof loaded->needs;
    // The server has its own way to report a model that it cannot load.
    if (std::error_code error; std::filesystem::is_regular_file(params.model.path, error)) {
        const speculative_status status = speculative_inspect(
            choices->config(), params.model.path.c_str(), choices->draft_path(), &loaded->needs);
        if (status != SPECULATIVE_OK &&
            (status != SPECULATIVE_ERROR_FILE || choices->draft_path() != nullptr)) {
            give_up(std::runtime_error(speculative_last_error()));
        }
    }
    if (params.embedding) {
        loaded->needs = {sizeof loaded->needs, SPECULATIVE_DRAFT_CONTEXT_NONE, 0, 0, ""};
    }
    // Models that speak take half of all sequence ids for guidance.
    if (!params.mmproj.path.empty()) {
        loaded->needs.n_branch_seqs = 0;
    }
    const char *kernel = loaded->needs.kernel != nullptr ? loaded->needs.kernel : "";
    LOG_INF("speculative: computing with %s\n", *kernel != '\0' ? kernel : "llama.cpp's kernels");
    params.no_extra_bufts = params.no_extra_bufts || *kernel != '\0';
    const auto servers_flags = std::exchange(params.speculative, flags_for(loaded->needs));
    auto result = common_init_from_params(params);
    loaded->params = params;
    params.speculative = servers_flags;
    return result;
}

llama_context *make_context(llama_model *model, llama_context_params params) {
    if (speculative_prepare_context(choices->config(), model, &loaded->needs, &params) !=
        SPECULATIVE_OK) {
        give_up(std::runtime_error(speculative_last_error()));
    }
    loaded->context_params = params;
    return loaded->target = llama_init_from_model(model, params);
}

common_speculative *start() {
    try {
        if (!choices->is_off() && !loaded->params.embedding) {
            start_steps();
        }
    } catch (const std::exception &error) {
        give_up(error);
    }
    return loaded->steps ? reinterpret_cast<common_speculative *>(loaded.get()) : nullptr;
}

void stop() {
    loaded.reset();
}

void begin(llama_seq_id seq, const task_params &task) {
    const llama_tokens prediction = predicted_tokens(loaded->target, task);
    speculative_request request{};
    request.struct_size = sizeof request;
    request.flags = choices->shares_history() ? 0 : SPECULATIVE_REQUEST_PRIVATE;
    request.prediction = prediction.data();
    request.n_prediction = prediction.size();
    loaded->steps->begin(seq, task, request);
}

common_speculative_draft_params &draft_params(llama_seq_id seq, int32_t room) {
    return loaded->steps->draft_params(seq, room);
}

void draft(size_t n_busy_slots) {
    loaded->steps->draft(n_busy_slots);
}

int32_t decode(llama_context *context, llama_process_type type, llama_batch_ext *batch,
               const common_batch &rows) {
    return loaded->steps && loaded->steps->decode(rows) ? 0 : llama_process(context, type, batch);
}

bool report(const common_batch &batch) {
    if (loaded->steps) {
        loaded->steps->report(batch);
    }
    return true;
}

llama_tokens sample(common_sampler *sampler, llama_context * /*context*/,
                    const std::vector<int> &rows, const llama_tokens &guesses) {
    return loaded->steps->sample(sampler, rows, guesses);
}

void accept(llama_seq_id seq, size_t n_accepted) {
    loaded->steps->accept(seq, n_accepted);
}

const std::vector<double> &synthetic_chances() {
    return loaded->synthetic_chances;
}

} // namespace adapter

extern "C" llama_context *adapter_make_context(llama_model *model, llama_context_params params) {
    return adapter::make_context(model, params);
}

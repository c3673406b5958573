#include "llama/profile_store.h"

#include "base/error.h"
#include "kernel/kernel.h"
#include "llama/context.h"
#include "llama/private/identity.h"

#include <array>
#include <thread>

namespace speculative {
namespace {

constexpr std::chrono::days kLifetime(30);

template <typename... Facts>
std::string listed(const Facts &...facts) {
    return (concat(facts, ';') + ...);
}

std::string describe(llama_context *context) {
    if (context == nullptr) {
        return "";
    }
    const llama_model *model = llama_get_model(context);
    std::array<char, 256> name{};
    llama_model_desc(model, name.data(), name.size());
    return listed(name.data(), llama_model_size(model), llama_model_n_params(model),
                  attached_kernel(model), llama_n_threads(context), llama_n_threads_batch(context),
                  llama_n_ubatch(context), llama_n_rs_seq(context));
}

// Another build of a library may have other kernels.
std::string stamp_of(const Path &library) {
    std::error_code unknown;
    const auto written = std::filesystem::last_write_time(library, unknown).time_since_epoch();
    return listed(std::filesystem::file_size(library, unknown),
                  static_cast<int64_t>(written.count()));
}

// All that batch costs depend on.
std::string describe(const speculative_host &host) {
    const llama_model_params &model = *host.model_params;
    const llama_context_params &context = *host.context_params;
    return listed(machine_name(), std::thread::hardware_concurrency(), stamp_of(own_library_path()),
                  stamp_of(loaded_llama_path()), describe(host.target), describe(host.draft),
                  model.n_gpu_layers, model.main_gpu, model.use_extra_bufts, model.load_mode,
                  context.flash_attn_type, context.type_k, context.type_v, context.offload_kqv,
                  context.op_offload);
}

} // namespace

ProfileStore::ProfileStore(const speculative_host &host)
    : is_outdated_(has_flag(host, SPECULATIVE_HOST_MEASURE_AGAIN)) {
    if (has_flag(host, SPECULATIVE_HOST_STORE_PROFILE)) {
        const std::string facts = describe(host);
        cache_ = CacheFolder(host.cache_folder);
        name_ = concat("profiles/", std::hex, fingerprint(bytes_of(facts.data(), facts.size())),
                       ".txt");
    }
}

CostProfile ProfileStore::read() const {
    const Bytes text = is_outdated_ ? Bytes() : cache_.read(name_, kLifetime);
    try {
        return CostProfile::parse({text.begin(), text.end()});
    } catch (const Error &) {
        return {};
    }
}

void ProfileStore::write(const std::string &text) const {
    cache_.write(name_, bytes_of(text.data(), text.size()));
}

} // namespace speculative

#include "llama/loading.h"

#include "base/error.h"
#include "kernel/kernel.h"
#include "llama/private/differences.h"
#include "llama/private/identity.h"
#include "llama/tree_layout.h"

#include <algorithm>
#include <mutex>
#include <thread>

namespace speculative {
namespace {

// DFlash scores a block of tokens at once. The other kinds score one.
constexpr uint32_t kLargestBlock = 64;

// A size of 0 stands for one that llama.cpp takes from elsewhere.
uint32_t micro_batch_of(const llama_context_params &params) {
    uint32_t size = UINT32_MAX;
    for (const uint32_t limit : {params.n_ctx, params.n_batch, params.n_ubatch}) {
        size = limit > 0 ? std::min(size, limit) : size;
    }
    return size;
}

llama_context_params draft_params_for(const speculative_host &host, bool is_mtp) {
    llama_context_params params = *host.context_params;
    params.n_rs_seq = 0;
    params.n_seq_max = llama_n_seq_max(host.target) - host.n_branch_seqs;
    params.kv_unified = params.kv_unified && params.n_seq_max > 1;
    params.n_ctx = llama_n_ctx(host.target);
    params.embeddings = false;
    params.samplers = nullptr;
    params.n_samplers = 0;
    params.ctx_other = host.target;
    // Each output reserves a row of the vocabulary, in the graph and again after it.
    params.n_outputs_max =
        std::max(params.n_seq_max, is_mtp ? 1 : std::min(params.n_batch, kLargestBlock));
    if (is_mtp) {
        params.ctx_type = LLAMA_CONTEXT_TYPE_MTP;
    } else {
        // What was chosen for the target's positions says nothing about another model's.
        const llama_context_params defaults = llama_context_default_params();
        params.rope_scaling_type = defaults.rope_scaling_type;
        params.rope_freq_base = defaults.rope_freq_base;
        params.rope_freq_scale = defaults.rope_freq_scale;
        params.yarn_orig_ctx = defaults.yarn_orig_ctx;
    }
    return params;
}

} // namespace

void start_llama_cpp() {
    static std::once_flag started;
    std::call_once(started, [] {
        load_backends_beside_llama();
        llama_backend_init();
    });
}

llama_context_params usual_context_params() {
    llama_context_params params = llama_context_default_params();
    params.n_ctx = 4096;
    // Half of the processors, which are often two to a core, except on small machines.
    const auto n_processors = static_cast<int32_t>(std::thread::hardware_concurrency());
    params.n_threads = params.n_threads_batch =
        std::max(n_processors / 2, std::clamp(n_processors, 1, 4));
    return params;
}

uint32_t branches_worth_having(const llama_model *model, bool are_asked_for, uint32_t n_wanted) {
    return branch_sequences_for(model, are_asked_for || rows_are_cheap(model) ? n_wanted : 0);
}

void prepare_context(llama_model *model, bool trees_are_asked_for, speculative_requirements &needs,
                     llama_context_params &params) {
    attach_kernel(model, needs.kernel != nullptr ? needs.kernel : "");
    keep_graph_in_room(model, params);
    const uint32_t n_rows = micro_batch_of(params);
    params.n_rs_seq = needs.n_rs_seq = std::min<uint64_t>(needs.n_rs_seq, less(n_rows, 2));
    // Each sequence needs a row and an output, and branches need all sequences to share their
    // cells. Embeddings use the ids themselves.
    const bool may_branch = !params.embeddings && (params.kv_unified || params.n_seq_max == 1);
    const uint32_t most_sequences =
        std::min<uint32_t>({n_rows, params.n_outputs_max > 0 ? params.n_outputs_max : n_rows,
                            static_cast<uint32_t>(llama_max_parallel_sequences())});
    const uint64_t room = may_branch ? less(most_sequences, params.n_seq_max) : 0;
    needs.n_branch_seqs = branches_worth_having(model, trees_are_asked_for,
                                                std::min<uint64_t>(needs.n_branch_seqs, room));
    params.n_seq_max += needs.n_branch_seqs;
    params.kv_unified = params.kv_unified || needs.n_branch_seqs > 0;
}

OwnedContext make_draft(const speculative_host &host, bool is_mtp, const char *kernel) {
    require(host.n_branch_seqs < llama_n_seq_max(host.target), SPECULATIVE_ERROR_ARGUMENT,
            "n_branch_seqs is ", host.n_branch_seqs, "; keep it below the context's n_seq_max");
    const auto require_made = [](bool is_made) {
        require(is_made, SPECULATIVE_ERROR_INCOMPATIBLE,
                "llama.cpp cannot run the draft model; its log (verbose=True) has the reason");
    };
    const llama_context_params params = draft_params_for(host, is_mtp);
    OwnedContext draft;
    auto *model = const_cast<llama_model *>(llama_get_model(host.target));
    if (host.draft_path != nullptr) {
        llama_model_params loading = *host.model_params;
        loading.kv_overrides = nullptr;
        loading.load_mtp = is_mtp;
        loading.use_extra_bufts = *kernel == '\0';
        draft.model.reset(model = llama_model_load_from_file(host.draft_path, loading));
        require_made(model != nullptr);
        attach_kernel(model, kernel);
        keep_graph_in_room(model, params);
    }
    draft.context.reset(llama_init_from_model(model, params));
    require_made(draft.context != nullptr);
    return draft;
}

} // namespace speculative

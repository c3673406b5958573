#include "llama/private/common_speculative.h"

#include "base/error.h"
#include "llama/private/differences.h"

#include <common/log.h>
#include <common/speculative.h>
#include <mutex>

#if SPECULATIVE_LLAMA_MAJOR < 1
// Its header has neither the check of vocabularies nor MTP's state.
#include <common/speculative.cpp>
#endif

namespace speculative {
namespace {

#if SPECULATIVE_LLAMA_MAJOR >= 1

void choose_kind(common_params_speculative &params, const CommonSpeculative::Options &options) {
    params.draft.probabilistic = options.is_probabilistic;
}

void ask_for_odds(common_speculative_draft_params &params, const DraftRequest &request,
                  std::vector<std::vector<llama_token_data>> &odds) {
    params.result_q = request.sampling.temperature > 0 ? &odds : nullptr;
    params.temp = request.sampling.temperature;
    params.seed = request.sampling.seed;
}

std::span<uint8_t> unlisted_state(common_speculative & /*speculative*/, SeqId /*seq*/) {
    return {};
}

#else

// This llama.cpp takes the name's word for a DFlash head's variant.
void choose_kind(common_params_speculative &params, const CommonSpeculative::Options &) {
    common_speculative_type &type = params.types[0];
    if (type == COMMON_SPECULATIVE_TYPE_DRAFT_DFLASH ||
        type == COMMON_SPECULATIVE_TYPE_DRAFT_DSPARK) {
        const bool has_markov_head = is_dspark(llama_get_model(params.draft.ctx_dft));
        require(has_markov_head || type == COMMON_SPECULATIVE_TYPE_DRAFT_DFLASH,
                SPECULATIVE_ERROR_INCOMPATIBLE, "the head is not a DSpark head; use draft-dflash");
        type = has_markov_head ? COMMON_SPECULATIVE_TYPE_DRAFT_DSPARK : type;
    }
}

void ask_for_odds(common_speculative_draft_params &, const DraftRequest &,
                  std::vector<std::vector<llama_token_data>> &) {}

std::span<uint8_t> unlisted_state(common_speculative &speculative, SeqId seq) {
    for (const auto &kind : speculative.impls) {
        if (kind->type == COMMON_SPECULATIVE_TYPE_DRAFT_MTP) {
            auto &row = static_cast<common_speculative_impl_draft_mtp &>(*kind).pending_h[seq];
            return {reinterpret_cast<uint8_t *>(row.data()), row.size() * sizeof(float)};
        }
    }
    return {};
}

#endif

void set_map(common_params_speculative_ngram_map &map, int32_t size_n, int32_t size_m,
             int32_t min_hits) {
    map.size_n = size_n;
    map.size_m = size_m;
    map.min_hits = min_hits;
}

common_params_speculative make_params(const CommonSpeculative::Options &options,
                                      const CommonSpeculative::Setup &setup) {
    common_params_speculative params;
    params.types = {common_speculative_type_from_name(setup.kind)};
    params.draft.ctx_tgt = setup.target;
    params.draft.ctx_dft = setup.draft;
    params.draft.n_max = static_cast<int32_t>(setup.n_max);
    params.draft.n_min = options.draft_n_min;
    params.draft.p_min = options.draft_p_min;
    choose_kind(params, options);
    // It would need output limits on the draft context that a host cannot be held to.
    params.draft.backend_sampling = false;
    set_map(params.ngram_simple, options.ngram_simple_size_n, options.ngram_simple_size_m, 1);
    set_map(params.ngram_map_k, options.ngram_map_k_size_n, options.ngram_map_k_size_m,
            options.ngram_map_k_min_hits);
    set_map(params.ngram_map_k4v, options.ngram_map_k4v_size_n, options.ngram_map_k4v_size_m,
            options.ngram_map_k4v_min_hits);
    params.ngram_mod.n_match = options.ngram_mod_n_match;
    params.ngram_mod.n_min = options.ngram_mod_n_min;
    params.ngram_mod.n_max = options.ngram_mod_n_max;
    if (setup.is_head) {
        params.types.push_back(COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE);
        params.ngram_simple.size_n = params.ngram_simple.size_m = 1;
    }
    return params;
}

} // namespace

struct CommonSpeculative::Upstream {
    common_speculative_ptr speculative;
    common_batch batch;
    std::vector<std::vector<llama_token_data>> distributions;
};

CommonSpeculative::CommonSpeculative(const Options &options, const Setup &setup)
    : upstream_(std::make_unique<Upstream>()) {
    // Our copy of llama.cpp's logger would start a thread and write to the host's terminal.
    static std::once_flag silenced;
    std::call_once(silenced, common_log_set_verbosity_thold, -1);

    if (setup.draft != nullptr && !setup.is_head) {
        require(common_speculative_are_compatible(llama_get_model(setup.target),
                                                  llama_get_model(setup.draft)),
                SPECULATIVE_ERROR_INCOMPATIBLE,
                "the draft model has other tokens than the target; use a draft model with the "
                "same vocabulary");
    }
    common_params_speculative params = make_params(options, setup);
    try {
        upstream_->speculative.reset(common_speculative_init(params, setup.n_sequences));
    } catch (const std::runtime_error &error) {
        fail(SPECULATIVE_ERROR_INCOMPATIBLE, setup.kind, ": ", error.what());
    }
    if (setup.is_head) {
        // llama.cpp aborts on an accept until it has made a draft for that sequence. An n-gram
        // kind makes one here, and never again, as such a session is given no history.
        const Tokens repeated(8, 0);
        for (size_t seq = 0; seq < setup.n_sequences; ++seq) {
            draft({static_cast<SeqId>(seq), repeated, 1}, 0, 0);
        }
    }
    lookup_ = setup.draft == nullptr;
}

CommonSpeculative::~CommonSpeculative() = default;

size_t CommonSpeculative::max_draft() const {
    return common_speculative_n_max(upstream_->speculative.get());
}

void CommonSpeculative::begin(SeqId seq, const Tokens &prompt) {
    common_speculative_begin(upstream_->speculative.get(), seq, prompt);
}

bool CommonSpeculative::process(const Batch &batch) {
    upstream_->batch.clear();
    for (const Row &row : batch) {
        upstream_->batch.add(row.token, row.position, row.seq, row.output);
    }
    return common_speculative_process(upstream_->speculative.get(), upstream_->batch);
}

const Tokens &CommonSpeculative::draft(const DraftRequest &request, size_t position, Token last) {
    static const Tokens no_history;
    result_.clear();
    upstream_->distributions.clear();
    auto &params = common_speculative_get_draft_params(upstream_->speculative.get(), request.seq);
    params.drafting = request.limit > 0; // llama.cpp takes a limit of 0 for none
    params.n_max = static_cast<int32_t>(request.limit);
    params.pos0 = static_cast<llama_pos>(position);
    params.id_last = last;
    params.prompt = lookup_ ? &request.history : &no_history;
    params.result = &result_;
    ask_for_odds(params, request, upstream_->distributions);
    common_speculative_draft(upstream_->speculative.get());
    return result_;
}

std::span<const Candidate> CommonSpeculative::odds(size_t index) {
    odds_.clear();
    if (index < upstream_->distributions.size()) {
        for (const llama_token_data &entry : upstream_->distributions[index]) {
            odds_.push_back({entry.id, entry.p});
        }
    }
    return odds_;
}

void CommonSpeculative::accept(SeqId seq, size_t n_accepted) {
    common_speculative_accept(upstream_->speculative.get(), seq, static_cast<uint16_t>(n_accepted));
}

std::vector<uint8_t> CommonSpeculative::state(SeqId seq) const {
    const auto unlisted = unlisted_state(*upstream_->speculative, seq);
    std::vector<uint8_t> bytes(unlisted.begin(), unlisted.end());
    common_speculative_get_state(upstream_->speculative.get(), seq, bytes);
    return bytes;
}

void CommonSpeculative::set_state(SeqId seq, const std::vector<uint8_t> &state) {
    const auto unlisted = unlisted_state(*upstream_->speculative, seq);
    if (unlisted.size() == state.size()) {
        std::ranges::copy(state, unlisted.begin());
    }
    common_speculative_set_state(upstream_->speculative.get(), seq, state);
}

} // namespace speculative

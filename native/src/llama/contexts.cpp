#include "llama/contexts.h"

#include "base/error.h"
#include "llama/private/differences.h"

#include <algorithm>

namespace speculative {

Contexts::Contexts(const speculative_host &host, const std::function<void(Contexts &)> &check)
    : target_(host.target, host.n_outputs_max, host.n_branch_seqs), store_(host) {
    require(host.draft != host.target, SPECULATIVE_ERROR_ARGUMENT,
            "the draft context is the target context; make a second context");
    require(llama_get_causal_attn(host.target) && !llama_model_has_encoder(target_.model()) &&
                !target_.takes_state() && partner_of(host.target) == nullptr,
            SPECULATIVE_ERROR_INCOMPATIBLE,
            "the target is not an ordinary context of a causal language model");
    if (host.draft != nullptr) {
        draft_ = std::make_unique<Context>(host.draft);
        check_draft_context();
    }
    check(*this);
    if (host.profile != nullptr && *host.profile != '\0') {
        costs_.profile = CostProfile::parse(host.profile);
        costs_are_fixed_ = !has_flag(host, SPECULATIVE_HOST_CHECK_PROFILE);
    }
    {
        const Rehearsal rehearsal(coverage_); // the rollback's trial decode
        target_rollback_ = std::make_unique<Rollback>(target_, "target");
    }
    if (draft_) {
        KernelCoverage covered{.n_vocab = draft_->n_vocab()};
        const Rehearsal rehearsal(covered);
        draft_rollback_ = std::make_unique<Rollback>(*draft_, "draft");
        draft_output_share_ = covered.output_bytes / std::max(covered.weight_bytes, 1.0);
    }
}

void Contexts::check_draft_context() const {
    const auto require_room = [](const char *name, size_t draft, size_t target) {
        require(draft >= target, SPECULATIVE_ERROR_INCOMPATIBLE, "the draft context has ", name,
                " ", draft, " and the target has ", target, "; make them equal");
    };
    require_room("n_ctx", draft_->n_positions(), target_.n_positions());
    require_room("n_batch", draft_->n_batch(), target_.n_batch());
    require_room("n_seq_max", draft_->n_sequences(), target_.n_sequences());
    const llama_context *other = partner_of(draft_->raw());
    require(other == nullptr || other == target_.raw(), SPECULATIVE_ERROR_INCOMPATIBLE,
            "the draft context was made for another target; set its ctx_other to this one");
}

bool Contexts::has_costs() const {
    return !costs_.profile.empty() && (!draft_ || costs_.profile.draft_step() > 0);
}

void Contexts::measure() {
    costs_ = measure_costs(target_, draft_.get());
    store_.write(profile_text());
}

void Contexts::measure_again() {
    audit_.start_again();
    measure();
}

const CostProfile &Contexts::profile() {
    if (!has_costs()) {
        const auto lock = store_.lock_for_measuring();
        costs_ = {store_.read()};
        if (!has_costs()) {
            measure();
        }
    }
    return costs_.profile;
}

} // namespace speculative

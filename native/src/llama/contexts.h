#pragma once

#include "llama/profile_store.h"
#include "llama/profiler.h"
#include "llama/rollback.h"
#include "llama/tree_layout.h"
#include "plan/cost_audit.h"
#include "speculative.h"

#include <functional>

namespace speculative {

// The host's contexts, checked, and what was found out about them.
class Contexts {
  public:
    // `check` may refuse them before anything is decoded.
    Contexts(const speculative_host &host, const std::function<void(Contexts &)> &check);
    Contexts(const Contexts &) = delete;
    Contexts &operator=(const Contexts &) = delete;
    ~Contexts() = default;

    Context &target() { return target_; }
    const Context &target() const { return target_; }
    Rollback &target_rollback() const { return *target_rollback_; }
    TreeLayout &tree_layout() { return tree_layout_; }
    // Of the target's decodes; empty without the kernel.
    const KernelCoverage &coverage() const { return coverage_; }
    // The share of a decode of the draft context that an OutputFocus can save.
    double draft_output_share() const { return draft_output_share_; }
    // Null without a draft context.
    Context *draft() { return draft_.get(); }
    llama_context *raw_draft() const { return draft_ ? draft_->raw() : nullptr; }
    Rollback *draft_rollback() const { return draft_rollback_.get(); }

    // Read or measured on first use, unless the host gave one that covers these contexts.
    const CostProfile &profile();
    // Empty before that.
    const CostProfile &known_profile() const { return costs_.profile; }
    // Null if the host has fixed the costs.
    CostAudit *audit() { return costs_are_fixed_ ? nullptr : &audit_; }
    // Replaces costs in which the audit has found an error.
    void measure_again();
    // Empty unless there is a profile worth keeping.
    std::string profile_text() const { return costs_.steady ? costs_.profile.text() : ""; }

  private:
    void check_draft_context() const;
    bool has_costs() const;
    void measure();

    Context target_;
    TreeLayout tree_layout_{target_};
    std::unique_ptr<Context> draft_;
    ProfileStore store_;
    Measurement costs_;
    bool costs_are_fixed_ = false;
    CostAudit audit_;
    KernelCoverage coverage_;
    double draft_output_share_ = 0;
    std::unique_ptr<Rollback> target_rollback_;
    std::unique_ptr<Rollback> draft_rollback_;
};

} // namespace speculative

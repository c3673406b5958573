#pragma once

#include "drafters/config.h"
#include "llama/model_facts.h"
#include "llama/profiler.h"
#include "llama/rollback.h"
#include "llama/tree_layout.h"
#include "speculative.h"

namespace speculative {

// The host's contexts, checked, and what was found out about them.
class Contexts {
  public:
    // Resolves `config` for them, and refuses it before anything is decoded.
    Contexts(const speculative_host &host, Config &config);
    Contexts(const Contexts &) = delete;
    Contexts &operator=(const Contexts &) = delete;
    ~Contexts() = default;

    // For a later configuration, which may leave the draft context idle.
    void resolve(Config &config) const;

    Context &target() { return target_; }
    Rollback &target_rollback() { return *target_rollback_; }
    TreeLayout &tree_layout() { return tree_layout_; }
    // Of the target's decodes; empty without the kernel.
    const KernelCoverage &coverage() const { return coverage_; }
    // Null without a draft context.
    Context *draft() { return draft_.get(); }
    Rollback *draft_rollback() { return draft_rollback_.get(); }

    // Measured on first use, unless the host gave one that covers these contexts.
    const CostProfile &profile();
    // Empty unless there is a profile worth keeping.
    std::string profile_text() const { return costs_.steady ? costs_.profile.text() : ""; }

  private:
    void pair(Config &config, bool with_draft) const;
    void check_draft_context() const;

    Context target_;
    TreeLayout tree_layout_{target_};
    std::unique_ptr<Context> draft_;
    Measurement costs_;
    KernelCoverage coverage_;
    std::unique_ptr<Rollback> target_rollback_;
    std::unique_ptr<Rollback> draft_rollback_;
};

} // namespace speculative

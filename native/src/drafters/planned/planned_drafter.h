#pragma once

#include "drafters/drafter.h"
#include "plan/cost_audit.h"
#include "plan/draft_search.h"
#include "plan/winnings.h"

namespace speculative {

// The kinds `suffix` and `auto`: every source's guesses, cut to what the planner would verify.
class PlannedDrafter : public Drafter {
  public:
    PlannedDrafter(const Config &config, const Kind &kind, const DrafterEnvironment &environment);

    size_t max_draft() const override { return max_draft_; }
    ModelDrafter *model() override { return model_ ? model_->model() : nullptr; }
    void enter_scope(SeqId seq, const SharedScope &scope) override;
    void open_request(SeqId seq, const Request &request) override;
    void close_request(SeqId seq, const Tokens &history) override;
    void restart(SeqId seq, const Tokens &history, size_t n_kept) override;
    void observe(const Batch &batch) override;
    void scored(SeqId seq, const Tokens &history, const Draft &draft, LogitRows logits) override;
    void timed(size_t position, size_t n_guesses, uint64_t nanoseconds) override;
    void draft(const DraftRequest &request, Draft &draft) override;
    void accept(SeqId seq, const Tokens &history, size_t n_accepted, bool own) override;

  private:
    // For as long as the sequence's scope stays the same.
    struct PerSequence {
        SharedScope scope;
        AcceptanceModel &acceptance;
        Sources sources;
        DraftSearch search;
        std::optional<size_t> output_start{}; // of what the sources have yet to learn
        Winnings winnings{};
    };

    Options options_;
    bool is_automatic_;
    DrafterEnvironment environment_;
    std::vector<bool> draftable_; // by token
    size_t max_draft_;
    std::unique_ptr<Drafter> model_;
    Planner planner_;
    CostAudit *audit_;                   // null where the costs are fixed
    ModelDrafter *used_model_ = nullptr; // null too where it could never pay
    std::vector<std::unique_ptr<PerSequence>> sequences_;
};

} // namespace speculative

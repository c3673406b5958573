#pragma once

#include "drafter.h"
#include "plan/draft_search.h"
#include "plan/model_source.h"
#include "plan/text_source.h"

#include <memory>

namespace speculative {

// The kinds `suffix` and `auto`: every source's guesses, cut to what the planner would verify.
class PlannedDrafter : public Drafter {
  public:
    struct Setting {
        size_t n_sequences;
        std::vector<bool> draftable; // by token
        Planner::Setting planner;
    };

    // `costly` may be null.
    PlannedDrafter(const CostProfile &profile, Setting setting,
                   std::unique_ptr<CostlyDrafter> costly);

    size_t max_draft() const override { return setting_.planner.max_guesses; }
    void restart(SeqId seq, const Tokens &history, size_t n_kept) override;
    void observe(const Batch &batch) override;
    void draft(const DraftRequest &request, Draft &draft) override;
    void accept(SeqId seq, const Tokens &history, size_t n_accepted, bool own) override;

  private:
    struct Lane {
        explicit Lane(const std::vector<bool> &draftable) : search(draftable) {}

        DraftSearch search;
        TextSource text;
        std::unique_ptr<ModelSource> model;
        std::vector<Source *> sources;
    };

    Lane &lane(SeqId seq);

    Setting setting_;
    Planner planner_;
    AcceptanceModel acceptance_;
    std::unique_ptr<CostlyDrafter> costly_;
    std::vector<std::unique_ptr<Lane>> lanes_; // made on first use
};

} // namespace speculative

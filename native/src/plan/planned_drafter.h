#pragma once

#include "cache/cache_source.h"
#include "corpus/corpus_source.h"
#include "drafter.h"
#include "plan/draft_search.h"
#include "plan/history_source.h"
#include "plan/knowledge.h"
#include "plan/model_source.h"
#include "plan/recycling_source.h"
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
        Expansion expansion;
        bool recycles;
        size_t history_tokens;
        size_t history_scopes;
        std::shared_ptr<const Corpora> corpora;
        bool reads_caches;
    };

    // `costly` may be null.
    PlannedDrafter(const CostProfile &profile, Setting setting, Knowledge &knowledge,
                   std::unique_ptr<CostlyDrafter> costly);

    size_t max_draft() const override { return setting_.planner.max_guesses; }
    void open_request(SeqId seq, const Request &request) override;
    void close_request(SeqId seq, const Tokens &history) override;
    void restart(SeqId seq, const Tokens &history, size_t n_kept) override;
    void observe(const Batch &batch) override;
    void scored(SeqId seq, const Tokens &history, const Draft &draft,
                Span<Span<float>> logits) override;
    void draft(const DraftRequest &request, Draft &draft) override;
    void accept(SeqId seq, const Tokens &history, size_t n_accepted, bool own) override;

  private:
    // One sequence's search and sources, for as long as its scope stays the same.
    struct Lane {
        Lane(const Setting &setting, std::shared_ptr<Experience> shared, CostlyDrafter *costly);

        std::shared_ptr<Experience> experience;
        DraftSearch search;
        TextSource text;
        HistorySource history;
        CorpusSource corpus;
        std::optional<RecyclingSource> recycling;
        std::optional<ModelSource> model;
        std::vector<Source *> sources;
        std::optional<size_t> output_start; // of what history has yet to take in
    };

    Lane &lane(SeqId seq);

    Setting setting_;
    Planner planner_;
    Knowledge &knowledge_;
    CacheSource cache_source_{knowledge_.caches()};
    std::unique_ptr<CostlyDrafter> costly_;
    std::unique_ptr<CostlyDrafter> too_slow_; // in its place, where it could never pay
    std::vector<Request> requests_;
    std::vector<std::unique_ptr<Lane>> lanes_; // made on first use
};

} // namespace speculative

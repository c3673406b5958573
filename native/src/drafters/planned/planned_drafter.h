#pragma once

#include "drafters/drafter.h"
#include "drafters/planned/cache_source.h"
#include "drafters/planned/corpus_source.h"
#include "drafters/planned/history_source.h"
#include "drafters/planned/model_source.h"
#include "drafters/planned/recycling_source.h"
#include "drafters/planned/text_source.h"
#include "engine/scope_store.h"
#include "plan/draft_search.h"

#include <memory>

namespace speculative {

// The kinds `suffix` and `auto`: every source's guesses, cut to what the planner would verify.
class PlannedDrafter : public Drafter {
  public:
    struct Options {
        size_t n_sequences;
        std::vector<bool> draftable; // by token
        Planner::Options planner;
        Expansion expansion;
        bool recycles;
        size_t history_tokens;
        size_t history_scopes;
        std::shared_ptr<const Corpora> corpora;
        bool reads_caches;
    };

    // `costly` may be null.
    PlannedDrafter(const CostProfile &profile, Options setting, ScopeStore &knowledge,
                   std::unique_ptr<ModelDrafter> costly);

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
    struct PerSequence {
        PerSequence(const Options &setting, std::shared_ptr<ScopeState> shared,
                    ModelDrafter *costly);

        std::shared_ptr<ScopeState> experience;
        DraftSearch search;
        TextSource text;
        HistorySource history;
        CorpusSource corpus;
        std::optional<RecyclingSource> recycling;
        std::optional<ModelSource> model;
        std::vector<Source *> sources;
        std::optional<size_t> output_start; // of what history has yet to take in
    };

    PerSequence &sequence(SeqId seq);

    Options setting_;
    Planner planner_;
    ScopeStore &knowledge_;
    CacheSource cache_source_{knowledge_.caches()};
    std::unique_ptr<ModelDrafter> costly_;
    std::unique_ptr<ModelDrafter> too_slow_; // in its place, where it could never pay
    std::vector<Request> requests_;
    std::vector<std::unique_ptr<PerSequence>> sequences_; // made on first use
};

} // namespace speculative

#pragma once

#include "drafters/drafter.h"
#include "drafters/ngram_cache/caches.h"

namespace speculative {

// The kind ngram-cache, by llama.cpp's rules. Each token is the clear favourite after the last few
// in the sequence's own text, failing that in earlier texts, and failing that in the static file.
class CacheDrafter : public Drafter {
  public:
    CacheDrafter(const Config &config, const Kind &kind, const DrafterEnvironment &environment)
        : caches_(*environment.caches), sequences_(environment.n_sequences),
          max_draft_(config.options().draft_n_max.value_or(kind.n_guesses)) {}

    size_t max_draft() const override { return max_draft_; }
    void enter_scope(SeqId seq, const SharedScope &scope) override {
        sequences_[seq].learned = {scope, &scope->get<LearnedCounts>()};
    }
    void restart(SeqId seq, const Tokens &history, size_t n_kept) override;
    void draft(const DraftRequest &request, Draft &draft) override;

  private:
    // The counts of one sequence's text, up to the root of its last draft.
    struct PerSequence {
        CountTrie counts;
        CountTrie::Place end;
        size_t n_counted = 0;
        Token root = kNoToken;
        std::shared_ptr<const LearnedCounts> learned; // from the scope's earlier requests

        void follow(TokenSpan history, Token new_root);
        void clear();
    };

    const Caches &caches_;
    std::vector<PerSequence> sequences_;
    size_t max_draft_;
};

} // namespace speculative

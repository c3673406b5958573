#pragma once

#include "drafters/drafter.h"
#include "drafters/ngram_cache/caches.h"

namespace speculative {

// The kind ngram-cache, by llama.cpp's rules. Each token is the clear favourite after the last few
// in the sequence's own text, failing that in earlier texts, and failing that in the static file.
class CacheDrafter : public Drafter {
  public:
    // As in llama-server.
    static constexpr int32_t kDefaultDraft = 8;

    CacheDrafter(const Caches &caches, size_t n_sequences, size_t max_draft)
        : caches_(caches), sequences_(n_sequences), max_draft_(max_draft) {}

    size_t max_draft() const override { return max_draft_; }
    void open_request(SeqId seq, const Request &request) override {
        sequences_[seq].is_private = !request.scope;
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
        bool is_private = false;

        void follow(TokenSpan history, Token new_root);
        void clear();
    };

    const Caches &caches_;
    std::vector<PerSequence> sequences_;
    size_t max_draft_;
    LearnedCounts nothing_learned_;
};

} // namespace speculative

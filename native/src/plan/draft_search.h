#pragma once

#include "plan/acceptance.h"
#include "plan/planner.h"
#include "plan/source.h"

namespace speculative {

// Grows one sequence's draft, likeliest guess first, from all of its sources, for as long as the
// planner sees a gain.
class DraftSearch {
  public:
    // `draftable` says which tokens may be guessed.
    explicit DraftSearch(const std::vector<bool> &draftable) : draftable_(draftable) {}

    // Forgets all but the first `n_kept` tokens of the text.
    void truncate(size_t n_kept);

    // Brings the text and the sources up to `history` and `root`. The model learns from how the
    // last search's guesses turned out, whether they were verified or not.
    void follow(const Tokens &history, Token root, const Sources &sources, AcceptanceModel &model);

    // Leaves the planner's best size as the number of guesses to verify.
    const Draft &grow(const Sources &sources, const AcceptanceModel &model, Planner &planner,
                      const DraftRequest &request);

  private:
    struct Guess {
        float chance;
        int32_t parent;
        Token token;
        const char *source;

        bool operator<(const Guess &other) const { return chance < other.chance; }
    };

    void learn(AcceptanceModel &model) const;
    Token ask(const Guide &guide, int32_t parent, Token token);
    void expand(int32_t node, const Sources &sources, const AcceptanceModel &model);
    void offer_children(int32_t node, float chance, bool only_best);
    std::span<const Evidence> evidence_at(int32_t node) const;

    const std::vector<bool> &draftable_;
    Tokens text_;
    size_t n_followed_ = 0; // how much of the text the sources know
    size_t grown_at_ = 0;   // the text's length when `draft_` was grown, or 0

    Draft draft_;
    Tokens path_;
    std::vector<Cursor> cursors_; // by node, then source
    Evidences evidences_;
    std::vector<size_t> evidence_ends_; // by node
    std::vector<Rating> ratings_;
    std::vector<Guess> frontier_; // a heap
};

} // namespace speculative

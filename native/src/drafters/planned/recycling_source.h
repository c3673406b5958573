#pragma once

#include "base/draft.h"
#include "drafters/planned/sources.h"
#include "store/recycler.h"

namespace speculative {

// Proposes from logits that the target has already computed, so it has a guess for any text.
class RecyclingSource : public Source {
  public:
    static std::unique_ptr<Source> make(const SourceEnvironment &environment) {
        return environment.recycles()
                   ? std::make_unique<RecyclingSource>(environment.scope.get<Recycler>())
                   : nullptr;
    }

    explicit RecyclingSource(Recycler &recycler) : recycler_(recycler) {}

    void learn_logits(TokenSpan text, const Draft &draft, LogitRows logits) override;

    Cursor follow(TokenSpan text, size_t n_known) override;
    Cursor advance(const Cursor &cursor, TokenSpan text) const override;
    void propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const override;

  private:
    // The mean of some rows, each weighted by how nearly right its guess was.
    struct Neighbours {
        Shortlist next;
        float weight = 0;
    };

    void gather_neighbours(int32_t last_right);

    Recycler &recycler_;
    Draft scored_;
    size_t scored_at_ = 0;        // the length of the text that it followed, or 0
    std::vector<Shortlist> rows_; // by node
    Tokens context_;
    std::vector<float> weights_; // by node
    // For the first positions after the text.
    std::array<Neighbours, 2> neighbours_;
    Shortlist runners_up_;
};

} // namespace speculative

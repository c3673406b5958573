#pragma once

#include "drafters/drafter.h"
#include "plan/planner.h"
#include "plan/source.h"

namespace speculative {

// A costly drafter as a source. It proposes nothing until it has been consulted in a step.
class ModelSource : public Source {
  public:
    explicit ModelSource(ModelDrafter &drafter) : drafter_(drafter) {}

    // The best rate that drafts of up to `limit` promise, if `agreement` of their guesses hold.
    static double promise(const ModelDrafter &drafter, Planner &planner, size_t position,
                          size_t limit, double agreement);

    // Runs the drafter if that promises more than `free_rate`. Returns whether it ran.
    bool consult(const DraftRequest &request, Token root, Planner &planner, double free_rate);

    Cursor follow(TokenSpan text, size_t n_known) override;
    Cursor advance(const Cursor &cursor, TokenSpan text) const override;
    void propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const override;

  private:
    void learn(TokenSpan actual);

    ModelDrafter &drafter_;
    Draft guesses_;
    std::vector<float> confidences_;
    size_t guessed_at_ = 0;
    // Recent guesses that came true, and that were put to the test. They start out hopeful.
    double hits_ = 3;
    double trials_ = 4;
};

} // namespace speculative

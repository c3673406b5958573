#pragma once

#include "drafters/llama_cpp/model_drafter.h"

#include "drafters/planned/sources.h"

namespace speculative {

// A draft model or head as a source. It proposes nothing until it has been consulted in a step.
class ModelSource : public Source {
  public:
    static std::unique_ptr<Source> make(const SourceEnvironment &environment) {
        return environment.model != nullptr ? std::make_unique<ModelSource>(*environment.model)
                                            : nullptr;
    }

    explicit ModelSource(ModelDrafter &drafter)
        : drafter_(drafter), likely_(drafter.likely_tokens()) {}

    // Whether it could ever pay.
    static bool is_promising(const ModelDrafter &drafter, Planner &planner);

    void open_request(const Request & /*request*/) override { forgone_ = 0; }
    bool consult(const DraftRequest &request, Token root, Planner &planner) override;

    Cursor follow(TokenSpan text, size_t n_known) override;
    Cursor advance(const Cursor &cursor, TokenSpan text) const override;
    void propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const override;

  private:
    void learn(TokenSpan actual);

    ModelDrafter &drafter_;
    LikelyTokens likely_;
    Draft guesses_;
    std::vector<Shortlist> shortlists_; // by guess, if the drafter tells
    size_t guessed_at_ = 0;
    double forgone_ = 0; // plain steps that the drafter would have saved while it was behind
    // Recent guesses that came true, and that were put to the test. They start out hopeful.
    double hits_ = 3;
    double trials_ = 4;
};

} // namespace speculative

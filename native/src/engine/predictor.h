#pragma once

#include "engine/stepper.h"
#include "plan/cost_profile.h"

namespace speculative {

// Drafting with no model: it is told the true text, and counts how well it guessed.
class Predictor {
  public:
    Predictor(const speculative_predictor_host &host, std::shared_ptr<const Corpora> corpora,
              Config config);

    void begin(TokenSpan prompt, Request request);
    // Appends `tokens`, and drafts at most `capacity` guesses at what follows them.
    const Draft &step(TokenSpan tokens, size_t capacity);

    const Stepper &stepper() const { return stepper_; }

  private:
    CostProfile profile_;
    Stepper stepper_;
};

} // namespace speculative

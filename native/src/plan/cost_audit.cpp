#include "plan/cost_audit.h"

#include <algorithm>
#include <utility>

namespace speculative {
namespace {

constexpr size_t kSamples = 5;
constexpr size_t kStepsPerWish = 4;
constexpr size_t kStepsBetweenAudits = 2000;
constexpr size_t kStepsAfterError = 64;
constexpr double kTolerance = 1.4;

// Noise only ever adds time.
double typical(std::vector<double> ratios) {
    std::ranges::sort(ratios);
    return ratios[1];
}

} // namespace

CostAudit::Wish CostAudit::wish() const {
    if (n_to_skip_ > 0 || has_found_error_ || n_steps_ % kStepsPerWish != kStepsPerWish - 1) {
        return Wish::none;
    }
    return batches_.size() < plain_.size() ? Wish::batch : Wish::plain;
}

void CostAudit::record(size_t n_guesses, double ratio) {
    if (n_to_skip_ > 0) {
        --n_to_skip_;
        return;
    }
    ++n_steps_;
    if (n_guesses == 0 || n_guesses >= kBatch) {
        std::vector<double> &ratios = n_guesses == 0 ? plain_ : batches_;
        ratios.erase(ratios.begin(), ratios.begin() + (ratios.size() == kSamples ? 1 : 0));
        ratios.push_back(ratio);
    }
    if (plain_.size() == kSamples && batches_.size() == kSamples) {
        const double error =
            typical(std::exchange(batches_, {})) / typical(std::exchange(plain_, {}));
        has_found_error_ = has_found_error_ || error > kTolerance || error < 1 / kTolerance;
        n_to_skip_ = kStepsBetweenAudits;
    }
}

void CostAudit::start_again() {
    constexpr size_t kMostDoublings = 8;
    has_found_error_ = false;
    n_to_skip_ = kStepsAfterError << (2 * std::min(n_errors_++, kMostDoublings));
}

} // namespace speculative

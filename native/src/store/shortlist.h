#pragma once

#include "base/token.h"

#include <array>

namespace speculative {

// The likeliest few tokens of a distribution, from the likeliest down.
class Shortlist {
  public:
    static constexpr size_t kSize = 8;

    // The chances are shares of what these tokens have together.
    static Shortlist of_logits(std::span<const float> logits);

    // Moves this distribution toward `other` by `weight`, from 0 to 1.
    void blend(const Shortlist &other, float weight);

    float chance_of(Token token) const;

    const Candidate *begin() const { return items_.data(); }
    const Candidate *end() const { return items_.data() + size_; }

  private:
    void insert(Candidate candidate);

    std::array<Candidate, kSize> items_{};
    uint32_t size_ = 0;
};

} // namespace speculative

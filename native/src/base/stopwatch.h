#pragma once

#include <chrono>
#include <cstdint>

namespace speculative {

// Adds the nanoseconds of its own lifetime to a total.
class Stopwatch {
  public:
    explicit Stopwatch(uint64_t &total) : total_(total) {}
    Stopwatch(const Stopwatch &) = delete;
    Stopwatch &operator=(const Stopwatch &) = delete;
    ~Stopwatch() { total_ += std::chrono::nanoseconds(Clock::now() - start_).count(); }

  private:
    using Clock = std::chrono::steady_clock;

    uint64_t &total_;
    Clock::time_point start_ = Clock::now();
};

} // namespace speculative

#include "plan/evidence.h"

#include <algorithm>
#include <cmath>

namespace speculative {

float saturating_log(uint32_t value) {
    constexpr uint32_t kSaturation = 128;
    static const auto table = [] {
        std::array<float, kSaturation + 1> logs{};
        for (size_t i = 1; i < logs.size(); ++i) {
            logs[i] = std::log(static_cast<float>(i)) / 2;
        }
        return logs;
    }();
    return table[std::min(value, kSaturation)];
}

Features match_features(uint32_t length, uint32_t count, uint32_t total, bool latest) {
    const float share = static_cast<float>(count) / static_cast<float>(total);
    const float log_count = saturating_log(count);
    return {1,
            saturating_log(length),
            1 / static_cast<float>(length),
            log_count,
            count == total ? 0 : std::log(share) / 2,
            share,
            share * log_count,
            latest ? 1.0F : 0.0F};
}

} // namespace speculative

#include "plan/cost_profile.h"

#include "base/error.h"

#include <algorithm>
#include <charconv>

namespace speculative {
namespace {

// llama.cpp's kernels work on this many rows at once, and a ragged rest can cost more than a full
// tile.
constexpr size_t kTile = 4;

// 0 unless all of the text is a number.
uint64_t parse_count(const std::string &text) {
    uint64_t value = 0;
    const char *end = text.data() + text.size();
    const auto result = std::from_chars(text.data(), end, value);
    return result.ec == std::errc() && result.ptr == end ? value : 0;
}

} // namespace

CostProfile CostProfile::parse(const std::string &text) {
    CostProfile profile;
    std::istringstream entries(text);
    bool valid = true;
    for (std::string entry; valid && entries >> entry;) {
        const size_t equals = entry.find('=');
        const std::string key = entry.substr(0, equals);
        const auto value = static_cast<double>(parse_count(entry.substr(equals + 1)));
        valid =
            equals != std::string::npos && value > 0 && (key == "draft" || parse_count(key) > 0);
        if (key == "draft") {
            profile.set_draft_step(value);
        } else {
            profile.record(parse_count(key), value);
        }
    }
    require(valid && profile.costs_.count(1) != 0, SPECULATIVE_ERROR_ARGUMENT,
            "the cost profile is damaged; leave it out to measure a new one");
    return profile;
}

std::string CostProfile::text() const {
    std::string text;
    for (const auto &[n_rows, cost] : costs_) {
        text += concat(text.empty() ? "" : " ", n_rows, '=', static_cast<uint64_t>(cost));
    }
    return draft_step_ > 0 ? concat(text, " draft=", static_cast<uint64_t>(draft_step_)) : text;
}

void CostProfile::record(size_t n_rows, double nanoseconds) {
    double &cost = costs_.try_emplace(n_rows, nanoseconds).first->second;
    cost = std::max(1.0, std::min(cost, nanoseconds));
}

double CostProfile::row_cost() const {
    const auto [largest, cost] = *costs_.rbegin();
    if (largest == 1) {
        return cost;
    }
    // One slow measurement must not make large batches seem free.
    const auto slope_from = [&last = *costs_.rbegin()](const auto &entry) {
        return (last.second - entry.second) / static_cast<double>(last.first - entry.first);
    };
    return std::max({0.0, slope_from(*costs_.begin()),
                     slope_from(*std::prev(costs_.upper_bound(largest / 2)))});
}

CostProfile CostProfile::smoothed(size_t max_rows) const {
    CostProfile smooth = *this;
    for (const auto &[low, low_cost] : costs_) {
        for (auto high = costs_.upper_bound(low); high != costs_.end(); ++high) {
            const double slope = (high->second - low_cost) / static_cast<double>(high->first - low);
            for (size_t n_rows = low; n_rows < std::min(high->first, max_rows + 1); ++n_rows) {
                smooth.record(n_rows, low_cost + slope * static_cast<double>(n_rows - low));
            }
        }
    }
    return smooth;
}

double CostProfile::cost(size_t n_rows) const {
    if (const auto measured = costs_.find(n_rows); measured != costs_.end()) {
        return measured->second;
    }
    const size_t tiled = (n_rows + kTile - 1) / kTile * kTile;
    const auto above = costs_.lower_bound(n_rows);
    const auto [below, below_cost] = *std::prev(above);
    double estimate = below_cost + row_cost() * static_cast<double>(tiled - below);
    if (above != costs_.end()) {
        const auto share = static_cast<double>(std::min(tiled, above->first) - below) /
                           static_cast<double>(above->first - below);
        estimate = below_cost + share * (above->second - below_cost);
    }
    return n_rows == tiled ? estimate : estimate + row_cost();
}

} // namespace speculative

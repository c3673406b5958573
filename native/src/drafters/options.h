#pragma once

#include "llama/private/common_speculative.h"
#include "speculative.h"

#include <functional>

namespace speculative {

// Which follower of a match a draft takes first.
enum class Expansion : uint8_t {
    chance,    // the likeliest, by both
    frequency, // the one that followed most often
    recency,   // the one that followed last
};

// Every option, parsed. docs/kinds.md describes them.
struct Options : CommonSpeculative::Options {
    std::optional<int32_t> draft_n_max, tree_branches;
    Expansion tree_expansion{};
    int32_t draft_vocab = 0, history_tokens = 0, history_scopes = 0;
    std::string lookup_cache_static, lookup_cache_dynamic; // UTF-8, or empty
};

struct OptionSpec {
    const char *key;
    const char *kinds;
    // Takes a checked value, and its number or its place among the choices.
    void (*store)(Options &options, const std::string &text, double number);
    const char *default_value = "";
    double minimum = 0;
    double maximum = 0;
    int32_t type = SPECULATIVE_OPTION_INTEGER;
    const char *choices = "";

    // Throws unless the option takes this value.
    void parse(const std::string &value, Options &options) const;
};

std::span<const OptionSpec> all_options();

// The words of a list with commas or spaces.
std::vector<std::string> split(std::string_view list);

// Joins the names that `name_of` gives, passing over null ones.
template <typename Items, typename NameOf>
std::string join(const Items &items, const char *separator, NameOf name_of) {
    std::string text;
    for (const auto &item : items) {
        if (const char *name = std::invoke(name_of, item)) {
            text.append(text.empty() ? "" : separator).append(name);
        }
    }
    return text;
}

} // namespace speculative

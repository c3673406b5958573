#include "drafters/config.h"

#include "base/error.h"
#include "llama/private/differences.h"

#include <functional>

namespace speculative {
namespace {

template <typename Row>
const Row *find(std::span<const Row> table, const char *Row::*field, std::string_view name,
                const char *what) {
    require(!llama_lacks(name), SPECULATIVE_ERROR_INCOMPATIBLE, "the ", what, " '", name,
            "' needs a newer llama.cpp than " SPECULATIVE_LLAMA_COMMIT
            "; upgrade llama-cpp-python");
    const auto row = std::ranges::find(table, name, field);
    if (row == table.end()) {
        fail(SPECULATIVE_ERROR_ARGUMENT, "unknown ", what, " '", name, "'; the ", what, "s are ",
             join(table, ", ", field));
    }
    return &*row;
}

const OptionSpec *find_option(std::string_view key) {
    return find(all_options(), &OptionSpec::key, key, "option");
}

bool runs_model(const Kind *kind) {
    return kind->model != DraftModel::none;
}

} // namespace

Config::Config(std::string_view kinds) {
    for (const std::string &name : split(kinds)) {
        kinds_.insert(find(all_kinds(), &Kind::name, name, "kind"));
    }
    require(!kinds_.empty(), SPECULATIVE_ERROR_ARGUMENT, "no kind was named; the kinds are ",
            join(all_kinds(), ", ", &Kind::name));
    const Kind &first = **kinds_.begin();
    require(kinds_.size() == 1 || first.make != nullptr, SPECULATIVE_ERROR_ARGUMENT, "'",
            first.name, "' stands alone; give it by itself, or name the kinds to chain");
    require(std::ranges::count_if(kinds_, runs_model) <= 1, SPECULATIVE_ERROR_ARGUMENT, "'", kinds,
            "' has several draft-* kinds, and there is one draft context; keep one");
    if (first.is_automatic) {
        kinds_.insert(&*std::ranges::find_if(all_kinds(), &Kind::is_planned));
    }
    for (const OptionSpec &option : all_options()) {
        if (*option.default_value != '\0') {
            option.parse(option.default_value, options_);
        }
    }
}

void Config::set(const std::string &key, const std::string &value) {
    const OptionSpec *option = find_option(key);
    option->parse(value, options_);
    require(given_.insert(option).second, SPECULATIVE_ERROR_ARGUMENT, "option ", key,
            " was given twice; keep one");
}

void Config::resolve(const Kind *model_kind) {
    if (model_kind != nullptr) {
        kinds_.insert(model_kind);
    }
    const bool has_minimum = given_.contains(find_option("draft_n_min"));
    require(!has(&Kind::is_automatic) || !has_minimum, SPECULATIVE_ERROR_ARGUMENT,
            "under auto the planner decides how long a draft is; drop draft_n_min, or name a kind");
    // Whether a guess is verified must not depend on which guess was drawn.
    require(!options_.is_probabilistic || !(has(&Kind::is_automatic) || has_minimum),
            SPECULATIVE_ERROR_ARGUMENT,
            "auto and draft_n_min would bias probabilistic drafts; name the draft-* kind alone");
    for (const OptionSpec *option : given_) {
        if (!applies(*option)) {
            const std::string valid = join(all_options(), ", ", [&](const OptionSpec &other) {
                return applies(other) ? other.key : nullptr;
            });
            fail(SPECULATIVE_ERROR_ARGUMENT, "option ", option->key, " is for ", option->kinds,
                 "; the kinds in use (", kind_names(), ") take ",
                 valid.empty() ? "no options" : valid);
        }
    }
}

bool Config::applies(const OptionSpec &option) const {
    const auto readers = split(option.kinds);
    return std::ranges::any_of(
        kinds_, [&](const Kind *kind) { return std::ranges::count(readers, kind->name) > 0; });
}

std::string Config::kind_names() const {
    return join(kinds_, ",", &Kind::name);
}

const Kind *Config::model_kind() const {
    const auto found = std::ranges::find_if(kinds_, runs_model);
    return found != kinds_.end() ? *found : nullptr;
}

uint32_t Config::n_snapshots() const {
    const int32_t usual = std::ranges::max(kinds_, {}, &Kind::n_snapshots)->n_snapshots;
    return usual == 0 ? 0 : options_.draft_n_max.value_or(usual);
}

uint32_t Config::n_leaves(bool by_default) const {
    constexpr int32_t kTreeLeaves = 16;
    const bool can_branch = has(&Kind::is_planned) && std::ranges::none_of(kinds_, &Kind::is_head);
    return can_branch ? options_.tree_branches.value_or(by_default ? kTreeLeaves : 1) : 1;
}

} // namespace speculative

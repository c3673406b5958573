#include "drafters/config.h"

#include "base/error.h"

#include <algorithm>
#include <cmath>

namespace speculative {
namespace {

constexpr KindSpec kKinds[] = {
    {"auto", Family::choice},          {"none", Family::choice},
    {"ngram-simple", Family::lookup},  {"ngram-map-k", Family::lookup},
    {"ngram-map-k4v", Family::lookup}, {"ngram-mod", Family::lookup},
    {"ngram-cache", Family::cache},    {"suffix", Family::planned},
    {"draft-simple", Family::model},   {"draft-eagle3", Family::model},
    {"draft-mtp", Family::model},      {"draft-dflash", Family::model},
    {"draft-dflash2", Family::model},  {"draft-dspark", Family::model},
    {"draft-lilicorr", Family::model},
};

#define MODEL_KINDS                                                                                \
    "draft-simple,draft-eagle3,draft-mtp,draft-dflash,draft-dflash2,draft-dspark,draft-lilicorr"
#define LOOKUP_KINDS "ngram-simple,ngram-map-k,ngram-map-k4v,ngram-mod"

constexpr OptionSpec integer_option(const char *key, const char *kinds, const char *default_value,
                                    double minimum, double maximum = 1024) {
    return {key, kinds, SPECULATIVE_OPTION_INTEGER, default_value, minimum, maximum, ""};
}

constexpr OptionSpec kOptions[] = {
    integer_option("draft_n_max", LOOKUP_KINDS ",ngram-cache,suffix," MODEL_KINDS, "", 0),
    integer_option("draft_n_min", MODEL_KINDS, "0", 0),
    {"draft_p_min", MODEL_KINDS, SPECULATIVE_OPTION_REAL, "0", 0, 1, ""},
    {"draft_sampling", "draft-simple,draft-mtp,draft-dflash2", SPECULATIVE_OPTION_TEXT, "greedy", 0,
     0, "greedy,probabilistic"},
    integer_option("tree_branches", "suffix", "", 1, 32),
    {"tree_expansion", "suffix", SPECULATIVE_OPTION_TEXT, "chance", 0, 0,
     "chance,frequency,recency"},
    integer_option("history_tokens", "suffix", "262144", 0, 16777216),
    integer_option("history_scopes", "suffix", "16", 1, 4096),
    integer_option("ngram_simple_size_n", "ngram-simple", "12", 1),
    integer_option("ngram_simple_size_m", "ngram-simple", "48", 1),
    integer_option("ngram_map_k_size_n", "ngram-map-k", "12", 1),
    integer_option("ngram_map_k_size_m", "ngram-map-k", "48", 1),
    integer_option("ngram_map_k_min_hits", "ngram-map-k", "1", 1),
    integer_option("ngram_map_k4v_size_n", "ngram-map-k4v", "12", 1),
    integer_option("ngram_map_k4v_size_m", "ngram-map-k4v", "48", 1),
    integer_option("ngram_map_k4v_min_hits", "ngram-map-k4v", "1", 1),
    integer_option("ngram_mod_n_match", "ngram-mod", "24", 1),
    integer_option("ngram_mod_n_min", "ngram-mod", "48", 0),
    integer_option("ngram_mod_n_max", "ngram-mod", "64", 1),
    {"lookup_cache_static", "auto,ngram-cache", SPECULATIVE_OPTION_TEXT, "", 0, 0, ""},
    {"lookup_cache_dynamic", "auto,ngram-cache", SPECULATIVE_OPTION_TEXT, "", 0, 0, ""},
};

std::vector<std::string> split(std::string_view list) {
    std::string spaced(list);
    std::replace(spaced.begin(), spaced.end(), ',', ' ');
    std::istringstream stream(spaced);
    std::vector<std::string> words;
    for (std::string word; stream >> word;) {
        words.push_back(word);
    }
    return words;
}

// Joins the names that `name_of` gives, passing over null ones.
template <typename Items, typename NameOf>
std::string join(const Items &items, const char *separator, NameOf name_of) {
    std::string text;
    for (const auto &item : items) {
        if (const char *name = name_of(item)) {
            text += (text.empty() ? "" : separator) + std::string(name);
        }
    }
    return text;
}

std::string valid_kinds() {
    return join(kKinds, ", ", [](const KindSpec &kind) { return kind.name; });
}

const OptionSpec &find_option(const std::string &key) {
    for (const OptionSpec &option : kOptions) {
        if (key == option.key) {
            return option;
        }
    }
    fail(SPECULATIVE_ERROR_ARGUMENT, "unknown option '", key, "'; the options are ",
         join(kOptions, ", ", [](const OptionSpec &option) { return option.key; }));
}

// NaN unless all of the text is a number.
double parse_number(const std::string &text) {
    std::istringstream stream(text);
    stream.imbue(std::locale::classic());
    double number = 0;
    return stream >> number && stream.eof() ? number : std::nan("");
}

void check_value(const OptionSpec &option, const std::string &value) {
    if (option.type == SPECULATIVE_OPTION_TEXT) {
        const auto choices = split(option.choices);
        require(!choices.empty() || !value.empty(), SPECULATIVE_ERROR_ARGUMENT, "option ",
                option.key, " is empty; give it a value, or leave it out");
        require(choices.empty() || std::count(choices.begin(), choices.end(), value) != 0,
                SPECULATIVE_ERROR_ARGUMENT, "option ", option.key, " is '", value,
                "'; give one of ", option.choices);
        return;
    }
    const bool whole = option.type == SPECULATIVE_OPTION_INTEGER;
    const double number = parse_number(value);
    require(number >= option.minimum && number <= option.maximum &&
                (!whole || number == std::floor(number)),
            SPECULATIVE_ERROR_ARGUMENT, "option ", option.key, " is '", value, "'; give a ",
            whole ? "whole " : "", "number from ", static_cast<int64_t>(option.minimum), " to ",
            static_cast<int64_t>(option.maximum));
}

} // namespace

Span<KindSpec> all_kinds() {
    return {kKinds, std::size(kKinds)};
}

Span<OptionSpec> all_options() {
    return {kOptions, std::size(kOptions)};
}

const KindSpec &find_kind(std::string_view name) {
    const auto *kind = std::find_if(std::begin(kKinds), std::end(kKinds),
                                    [&](const KindSpec &spec) { return name == spec.name; });
    require(kind != std::end(kKinds), SPECULATIVE_ERROR_ARGUMENT, "unknown kind '", name,
            "'; the kinds are ", valid_kinds());
    return *kind;
}

Config::Config(std::string_view kinds) {
    for (const std::string &name : split(kinds)) {
        add_kind(name);
    }
    require(!kinds_.empty(), SPECULATIVE_ERROR_ARGUMENT, "no kind was named; the kinds are ",
            valid_kinds());
    require(kinds_.size() == 1 || kinds_.front()->family != Family::choice,
            SPECULATIVE_ERROR_ARGUMENT, "'", kinds_.front()->name,
            "' stands alone; give it by itself, or name the kinds to chain");
    require(this->kinds(Family::model).size() <= 1, SPECULATIVE_ERROR_ARGUMENT, "'", kinds,
            "' has several draft-* kinds, and there is one draft context; keep one");
    if (uses("auto")) {
        add_kind("suffix");
    }
}

void Config::add_kind(std::string_view name) {
    const KindSpec *kind = &find_kind(name);
    if (!uses(name)) {
        kinds_.insert(std::upper_bound(kinds_.begin(), kinds_.end(), kind), kind);
    }
}

void Config::set(const std::string &key, const std::string &value) {
    check_value(find_option(key), value);
    require(values_.emplace(key, value).second, SPECULATIVE_ERROR_ARGUMENT, "option ", key,
            " was given twice; keep one");
}

void Config::resolve(const std::string &model_kind) {
    if (!model_kind.empty()) {
        add_kind(model_kind);
    }
    require(!uses("auto") || !has("draft_n_min"), SPECULATIVE_ERROR_ARGUMENT,
            "under auto the planner decides how long a draft is; drop draft_n_min, or name a kind");
    // Whether a guess is verified must not depend on which guess was drawn.
    require(!is_probabilistic() || !(uses("auto") || has("draft_n_min")),
            SPECULATIVE_ERROR_ARGUMENT,
            "auto and draft_n_min would bias probabilistic drafts; name the draft-* kind alone");
    for (const auto &entry : values_) {
        const OptionSpec &option = find_option(entry.first);
        if (!applies(option)) {
            const std::string valid = join(kOptions, ", ", [&](const OptionSpec &other) {
                return applies(other) ? other.key : nullptr;
            });
            fail(SPECULATIVE_ERROR_ARGUMENT, "option ", option.key, " is for ", option.kinds,
                 "; the kinds in use (", kind_names(), ") take ",
                 valid.empty() ? "no options" : valid);
        }
    }
}

bool Config::applies(const OptionSpec &option) const {
    const auto readers = split(option.kinds);
    return std::any_of(readers.begin(), readers.end(),
                       [&](const std::string &kind) { return uses(kind); });
}

bool Config::uses(std::string_view kind) const {
    return std::any_of(kinds_.begin(), kinds_.end(),
                       [&](const KindSpec *spec) { return kind == spec->name; });
}

std::vector<std::string> Config::kinds(Family family) const {
    std::vector<std::string> names;
    for (const KindSpec *kind : kinds_) {
        if (kind->family == family) {
            names.emplace_back(kind->name);
        }
    }
    return names;
}

std::string Config::model_kind() const {
    const auto names = kinds(Family::model);
    return names.empty() ? "" : names.front();
}

std::string Config::kind_names() const {
    return join(kinds_, ",", [](const KindSpec *kind) { return kind->name; });
}

std::string Config::text(const std::string &key) const {
    return has(key) ? values_.at(key) : find_option(key).default_value;
}

double Config::real(const std::string &key) const {
    return parse_number(text(key));
}

} // namespace speculative

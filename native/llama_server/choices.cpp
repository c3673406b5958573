#include "choices.h"

#include <algorithm>
#include <speculative.h>
#include <sstream>

namespace adapter {
namespace {

constexpr int32_t kPlannedGuesses = 31;

std::string variable(const char *name) {
    const char *value = std::getenv(name); // NOLINT(concurrency-mt-unsafe)
    return value != nullptr ? value : "";
}

std::vector<std::string> lines_of(const std::string &text) {
    std::vector<std::string> lines = string_split<std::string>(text, '\n');
    lines.erase(std::remove(lines.begin(), lines.end(), ""), lines.end());
    return lines;
}

// --spec-type appends to a list that starts with `none`.
std::string kinds_of(const common_params_speculative &flags) {
    std::vector<common_speculative_type> types = flags.types;
    if (types == common_params_speculative().types) {
        return "auto";
    }
    types.erase(std::remove(types.begin(), types.end(), COMMON_SPECULATIVE_TYPE_NONE), types.end());
    return types.empty() ? "none" : common_speculative_type_name_str(types);
}

template <typename Value>
std::string text_of(const Value &value) {
    std::ostringstream text;
    text.imbue(std::locale::classic());
    text << value;
    return text.str();
}

std::map<std::string, std::string> options_of(const common_params_speculative &flags) {
    std::map<std::string, std::string> options{
        {"draft_n_max", text_of(flags.draft.n_max)},
        {"draft_n_min", text_of(flags.draft.n_min)},
        {"draft_p_min", text_of(flags.draft.p_min)},
        {"ngram_mod_n_match", text_of(flags.ngram_mod.n_match)},
        {"ngram_mod_n_min", text_of(flags.ngram_mod.n_min)},
        {"ngram_mod_n_max", text_of(flags.ngram_mod.n_max)},
        {"lookup_cache_static", flags.ngram_cache.lookup_cache_static},
        {"lookup_cache_dynamic", flags.ngram_cache.lookup_cache_dynamic}};
    for (const auto &[prefix, map] : {std::pair("ngram_simple_", flags.ngram_simple),
                                      std::pair("ngram_map_k_", flags.ngram_map_k),
                                      std::pair("ngram_map_k4v_", flags.ngram_map_k4v)}) {
        options[prefix + std::string("size_n")] = text_of(map.size_n);
        options[prefix + std::string("size_m")] = text_of(map.size_m);
        options[prefix + std::string("min_hits")] = text_of(map.min_hits);
    }
    return options;
}

} // namespace

void check(speculative_status status) {
    if (status != SPECULATIVE_OK) {
        throw std::runtime_error(speculative_last_error());
    }
}

Choices::Choices(const common_params_speculative &flags)
    : flags_(flags), kinds_(kinds_of(flags)), kernel_(variable("SPECULATIVE_KERNEL")),
      shares_history_(variable("SPECULATIVE_SHARE_HISTORY") == "1"),
      corpora_(lines_of(variable("SPECULATIVE_CORPORA"))) {
    translate_flags();
    for (const std::string &line : lines_of(variable("SPECULATIVE_OPTIONS"))) {
        const size_t equals = std::min(line.find('='), line.size());
        options_[line.substr(0, equals)] = line.substr(std::min(equals + 1, line.size()));
    }
    for (const auto &[key, value] : options_) {
        keys_.push_back(key.c_str());
        values_.push_back(value.c_str());
    }
    config_ = {sizeof config_, static_cast<uint32_t>(keys_.size()),
               kinds_.c_str(), keys_.data(),
               values_.data(), kernel_.empty() ? nullptr : kernel_.c_str()};
}

// llama.cpp ignores a flag that no kind in use reads, where the library would refuse it.
void Choices::translate_flags() {
    const auto defaults = options_of({});
    for (const auto &[key, value] : options_of(flags_)) {
        if (value != defaults.at(key) && is_read(key)) {
            options_[key] = value;
        }
    }
}

bool Choices::is_read(const std::string &key) const {
    std::vector<std::string> kinds = string_split<std::string>(kinds_, ',');
    if (is_automatic() && draft_path() != nullptr && key != "draft_n_min") {
        kinds.emplace_back("draft-simple");
    }
    // In llama.cpp, this one limits draft models alone.
    const auto is_reader = [&](const std::string &kind) {
        return std::count(kinds.begin(), kinds.end(), kind) > 0 &&
               (key != "draft_n_max" || string_starts_with(kind, "draft-"));
    };
    speculative_option_info option{};
    option.struct_size = sizeof option;
    for (uint32_t index = 0; index < speculative_option_count(); ++index) {
        check(speculative_option_describe(index, &option));
        const auto readers = string_split<std::string>(option.kinds, ',');
        if (key == option.key && std::any_of(readers.begin(), readers.end(), is_reader)) {
            return true;
        }
    }
    return false;
}

const char *Choices::draft_path() const {
    const bool is_used = is_automatic() || kinds_.find("draft-") != std::string::npos;
    return is_used && flags_.has_dft() ? flags_.draft.mparams.path.c_str() : nullptr;
}

int32_t Choices::most_guesses() const {
    return is_automatic() ? kPlannedGuesses : common_speculative_n_max(&flags_);
}

} // namespace adapter

#include "drafters/options.h"

#include "base/error.h"
#include "llama/private/differences.h"

#include <cmath>
#include <deque>
#include <iterator>

namespace speculative {
namespace {

template <auto Field>
void store(Options &options, [[maybe_unused]] const std::string &text,
           [[maybe_unused]] double number) {
    using Type = std::remove_reference_t<decltype(options.*Field)>;
    if constexpr (std::is_same_v<Type, std::string>) {
        options.*Field = text;
    } else if constexpr (std::is_same_v<Type, float>) {
        options.*Field = static_cast<float>(number);
    } else {
        options.*Field = static_cast<Type>(static_cast<int32_t>(number));
    }
}

#define MODEL_KINDS                                                                                \
    "draft-simple,draft-eagle3,draft-mtp,draft-dflash,draft-dflash2,draft-dspark,draft-lilicorr"
#define LOOKUP_KINDS "ngram-simple,ngram-map-k,ngram-map-k4v,ngram-mod"

constexpr int32_t kText = SPECULATIVE_OPTION_TEXT;

constexpr OptionSpec kOptions[] = {
    {"draft_n_max", LOOKUP_KINDS ",ngram-cache,suffix," MODEL_KINDS, store<&Options::draft_n_max>,
     "", 0, 1024},
    {"draft_n_min", MODEL_KINDS, store<&Options::draft_n_min>, "0", 0, 1024},
    {"draft_p_min", MODEL_KINDS, store<&Options::draft_p_min>, "0", 0, 1, SPECULATIVE_OPTION_REAL},
    {"draft_sampling", "draft-simple,draft-mtp,draft-dflash2", store<&Options::is_probabilistic>,
     "greedy", 0, 0, kText, "greedy,probabilistic"},
    {"draft_vocab", "auto", store<&Options::draft_vocab>, "32768", 0, 16777216},
    {"tree_branches", "suffix", store<&Options::tree_branches>, "", 1, 32},
    {"tree_expansion", "suffix", store<&Options::tree_expansion>, "chance", 0, 0, kText,
     "chance,frequency,recency"},
    {"history_tokens", "suffix", store<&Options::history_tokens>, "262144", 0, 16777216},
    {"history_scopes", "suffix", store<&Options::history_scopes>, "16", 1, 4096},
    {"ngram_simple_size_n", "ngram-simple", store<&Options::ngram_simple_size_n>, "12", 1, 1024},
    {"ngram_simple_size_m", "ngram-simple", store<&Options::ngram_simple_size_m>, "48", 1, 1024},
    {"ngram_map_k_size_n", "ngram-map-k", store<&Options::ngram_map_k_size_n>, "12", 1, 1024},
    {"ngram_map_k_size_m", "ngram-map-k", store<&Options::ngram_map_k_size_m>, "48", 1, 1024},
    {"ngram_map_k_min_hits", "ngram-map-k", store<&Options::ngram_map_k_min_hits>, "1", 1, 1024},
    {"ngram_map_k4v_size_n", "ngram-map-k4v", store<&Options::ngram_map_k4v_size_n>, "12", 1, 1024},
    {"ngram_map_k4v_size_m", "ngram-map-k4v", store<&Options::ngram_map_k4v_size_m>, "48", 1, 1024},
    {"ngram_map_k4v_min_hits", "ngram-map-k4v", store<&Options::ngram_map_k4v_min_hits>, "1", 1,
     1024},
    {"ngram_mod_n_match", "ngram-mod", store<&Options::ngram_mod_n_match>, "24", 1, 1024},
    {"ngram_mod_n_min", "ngram-mod", store<&Options::ngram_mod_n_min>, "48", 0, 1024},
    {"ngram_mod_n_max", "ngram-mod", store<&Options::ngram_mod_n_max>, "64", 1, 1024},
    {"lookup_cache_static", "auto,ngram-cache", store<&Options::lookup_cache_static>, "", 0, 0,
     kText},
    {"lookup_cache_dynamic", "auto,ngram-cache", store<&Options::lookup_cache_dynamic>, "", 0, 0,
     kText},
};

// NaN unless all of the text is a number.
double parse_number(const std::string &text) {
    std::istringstream stream(text);
    stream.imbue(std::locale::classic());
    double number = 0;
    return stream >> number && stream.eof() ? number : std::nan("");
}

std::string without_lacking(const char *kinds) {
    return join(split(kinds), ",",
                [](const std::string &kind) { return llama_lacks(kind) ? nullptr : kind.c_str(); });
}

} // namespace

void OptionSpec::parse(const std::string &value, Options &options) const {
    if (type == kText) {
        const auto words = split(choices);
        const auto chosen = std::ranges::find(words, value);
        require(!words.empty() || !value.empty(), SPECULATIVE_ERROR_ARGUMENT, "option ", key,
                " is empty; give it a value, or leave it out");
        require(words.empty() || chosen != words.end(), SPECULATIVE_ERROR_ARGUMENT, "option ", key,
                " is '", value, "'; give one of ", choices);
        store(options, value, static_cast<double>(chosen - words.begin()));
        return;
    }
    const bool whole = type == SPECULATIVE_OPTION_INTEGER;
    const double number = parse_number(value);
    require(number >= minimum && number <= maximum && (!whole || number == std::floor(number)),
            SPECULATIVE_ERROR_ARGUMENT, "option ", key, " is '", value, "'; give a ",
            whole ? "whole " : "", "number from ", static_cast<int64_t>(minimum), " to ",
            static_cast<int64_t>(maximum));
    store(options, value, number);
}

std::span<const OptionSpec> all_options() {
    static const struct Offered {
        std::deque<std::string> lists; // of kinds, which the options point to
        std::vector<OptionSpec> options;

        Offered() {
            for (const OptionSpec &option : kOptions) {
                if (!llama_lacks(option.key)) {
                    options.push_back(option);
                    options.back().kinds =
                        lists.emplace_back(without_lacking(option.kinds)).c_str();
                }
            }
        }
    } offered;
    return offered.options;
}

std::vector<std::string> split(std::string_view list) {
    std::string spaced(list);
    std::ranges::replace(spaced, ',', ' ');
    std::istringstream stream(spaced);
    return {std::istream_iterator<std::string>(stream), {}};
}

} // namespace speculative

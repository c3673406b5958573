#pragma once

#include "../check.h"
#include "host.h"

#include <algorithm>
#include <cstring>

inline bool lists(const std::string &list, const std::string &name) {
    return ("," + list + ",").find("," + name + ",") != std::string::npos;
}

inline std::vector<std::string> items_of(const std::string &list) {
    std::vector<std::string> items(1);
    for (const char letter : list) {
        letter == ',' ? void(items.emplace_back()) : items.back().push_back(letter);
    }
    return items;
}

// Random kinds and options, of those that the library lists.
class RandomConfig {
  public:
    // Mostly with `model_kind`, unless that is empty.
    RandomConfig(Host &host, const std::string &model_kind) : host_(host), dice_(host.dice) {
        choose_kinds(model_kind);
        for (uint32_t index = 0; index < speculative_option_count(); ++index) {
            speculative_option_info option{};
            option.struct_size = sizeof option;
            CHECK(speculative_option_describe(index, &option) == SPECULATIVE_OK);
            const auto readers = items_of(option.kinds);
            const bool applies = std::any_of(readers.begin(), readers.end(),
                                             [&](const auto &kind) { return lists(kinds_, kind); });
            // The n-gram kinds' defaults are too long to draft in these short texts.
            const bool is_ngram = std::strncmp(option.key, "ngram", 5) == 0;
            if (applies ? is_ngram || dice_.one_in(3) : dice_.one_in(400)) {
                keys_.push_back(option.key);
                values_.push_back(value_for(option));
            }
        }
        if (host.tracing) {
            std::fprintf(stderr, "kinds %s\n", kinds_.c_str());
            for (size_t i = 0; i < keys_.size(); ++i) {
                std::fprintf(stderr, "  %s=%s\n", keys_[i], values_[i].c_str());
            }
        }
    }

    const speculative_config *argument() {
        texts_.clear();
        for (const std::string &value : values_) {
            texts_.push_back(value.c_str());
        }
        if (!texts_.empty() && host_.spoil()) {
            (dice_.one_in(2) ? keys_ : texts_).back() = nullptr;
        }
        config_.n_options = keys_.size();
        config_.kinds =
            host_.spoil() ? dice_.pick({"", ",", "mtp", "auto,none", "\xff%s%n"}) : kinds_.c_str();
        config_.option_keys = keys_.data();
        config_.option_values = texts_.data();
        return host_.sized(config_);
    }

  private:
    void choose_kinds(const std::string &model_kind) {
        if (dice_.one_in(3)) {
            kinds_ = dice_.one_in(8) ? "none" : "auto";
            return;
        }
        std::vector<std::string> free_kinds;
        for (uint32_t index = 0; const char *kind = speculative_kind_name(index); ++index) {
            if (!lists("auto,none", kind) &&
                (std::strncmp(kind, "draft", 5) != 0 || dice_.one_in(50))) {
                free_kinds.emplace_back(kind);
            }
        }
        const bool with_model = !model_kind.empty() && !(host_.made && dice_.one_in(4));
        kinds_ = with_model ? model_kind : dice_.pick(free_kinds);
        while (dice_.one_in(3)) {
            kinds_ += "," + dice_.pick(free_kinds);
        }
    }

    std::string value_for(const speculative_option_info &option) {
        if (dice_.one_in(100)) {
            return dice_.pick({"", "-1", "1e99", "nan", "0x10", "1.5", "4294967297"});
        }
        if (option.type == SPECULATIVE_OPTION_TEXT) {
            // Free text is the name of a file, in the working folder.
            return *option.choices != '\0' ? dice_.pick(items_of(option.choices))
                                           : dice_.pick({"first", "second"});
        }
        if (option.type == SPECULATIVE_OPTION_REAL) {
            const double share = dice_.pick({0.0, 0.3, 0.6, 1.0});
            return std::to_string(option.minimum + share * (option.maximum - option.minimum));
        }
        const double small = option.minimum + dice_.below(dice_.pick({4, 4, 4, 4, 20, 200}));
        const double number = dice_.one_in(20) ? option.maximum : std::min(small, option.maximum);
        return std::to_string(static_cast<int64_t>(number));
    }

    Host &host_;
    Dice &dice_;
    std::string kinds_;
    std::vector<const char *> keys_;
    std::vector<std::string> values_;
    std::vector<const char *> texts_;
    speculative_config config_{};
};

#pragma once

#include "../include/speculative.h"
#include <common.h>

namespace adapter {

// Throws the library's message.
void check(speculative_status status);

// How to speculate: llama.cpp's flags, and our variables of the environment.
class Choices {
  public:
    explicit Choices(const common_params_speculative &flags);
    Choices(const Choices &) = delete;
    Choices &operator=(const Choices &) = delete;
    ~Choices() = default;

    const common_params_speculative &flags() const { return flags_; }
    const speculative_config *config() const { return &config_; }
    // Null without a draft model.
    const char *draft_path() const;
    bool is_automatic() const { return kinds_ == "auto"; }
    bool is_off() const { return kinds_ == "none"; }
    int32_t most_guesses() const;
    bool shares_history() const { return shares_history_; }
    const std::vector<std::string> &corpora() const { return corpora_; }

  private:
    void translate_flags();
    bool is_read(const std::string &key) const;

    common_params_speculative flags_;
    std::string kinds_;
    std::string kernel_;
    bool shares_history_;
    std::vector<std::string> corpora_;
    std::map<std::string, std::string> options_;
    std::vector<const char *> keys_, values_;
    speculative_config config_{};
};

} // namespace adapter

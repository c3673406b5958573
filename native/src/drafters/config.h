#pragma once

#include "base/token.h"

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace speculative {

enum class Family : uint8_t {
    choice,  // "auto" and "none"
    lookup,  // upstream's n-gram kinds
    cache,   // upstream's ngram-cache, on our own tables
    planned, // ours, under the planner
    model,   // upstream's kinds that need a draft context
};

struct KindSpec {
    const char *name;
    Family family;
};

struct OptionSpec {
    const char *key;
    const char *kinds;
    int32_t type;
    const char *default_value;
    double minimum;
    double maximum;
    const char *choices;
};

// In the order in which chained kinds are asked for a draft, which is upstream's.
Span<KindSpec> all_kinds();
Span<OptionSpec> all_options();
const KindSpec &find_kind(std::string_view name);

// The kinds and options that a caller asked for, checked.
class Config {
  public:
    explicit Config(std::string_view kinds);

    void set(const std::string &key, const std::string &value);

    // Says which kind `auto` takes for its draft context, if any. Only then is it known which
    // options apply, so this also refuses those that no kind would read.
    void resolve(const std::string &model_kind);

    bool uses(std::string_view kind) const;
    bool is_planned() const { return uses("suffix"); }
    bool is_probabilistic() const { return text("draft_sampling") == "probabilistic"; }
    std::vector<std::string> kinds(Family family) const;
    std::string model_kind() const;
    std::string kind_names() const;

    bool has(const std::string &key) const { return values_.count(key) != 0; }
    std::string text(const std::string &key) const;
    double real(const std::string &key) const;
    int32_t integer(const std::string &key) const { return static_cast<int32_t>(real(key)); }
    int32_t integer_or(const std::string &key, int32_t fallback) const {
        return has(key) ? integer(key) : fallback;
    }

  private:
    void add_kind(std::string_view name);
    bool applies(const OptionSpec &option) const;

    std::vector<const KindSpec *> kinds_;
    std::map<std::string, std::string> values_;
};

} // namespace speculative

#pragma once

#include "drafters/kinds.h"
#include "drafters/options.h"

#include <set>

namespace speculative {

// The kinds and options that a caller asked for, checked.
class Config {
  public:
    explicit Config(std::string_view kinds);

    void set(const std::string &key, const std::string &value);

    // Says which kind `auto` takes for its draft context, if any. Only then is it known which
    // options apply, so this also refuses those that no kind would read.
    void resolve(const Kind *model_kind);

    const Options &options() const { return options_; }
    const std::set<const Kind *> &kinds() const { return kinds_; }
    std::string kind_names() const;

    // Whether some kind has this trait.
    bool has(bool Kind::*trait) const { return std::ranges::any_of(kinds_, trait); }
    // The one that takes a draft context, or null.
    const Kind *model_kind() const;
    DraftModel model() const {
        return model_kind() != nullptr ? model_kind()->model : DraftModel::none;
    }

    // How many recurrent states the target should keep.
    uint32_t n_snapshots() const;
    // How many leaves a draft may have, given whether trees would be on unasked.
    uint32_t n_leaves(bool by_default) const;

  private:
    bool applies(const OptionSpec &option) const;

    std::set<const Kind *> kinds_; // in the table's order
    std::set<const OptionSpec *> given_;
    Options options_;
};

} // namespace speculative

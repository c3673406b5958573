#pragma once

#include "drafters/drafter.h"

namespace speculative {

// The drafters that a configuration asks for, in the order in which they are asked.
class DrafterChain {
  public:
    DrafterChain(Config config, DrafterEnvironment environment);

    const Config &config() const { return config_; }
    const std::string &kinds() const { return kinds_; }
    // One of them, or a part of one; or null.
    ModelDrafter *model() const { return model_; }

    // The most guesses that the option, the batch and the rollback bound allow.
    size_t limit() const { return limit_; }
    size_t max_draft() const;
    size_t max_leaves() const { return max_leaves_; }

    template <typename Visit>
    void for_each(const Visit &visit) const {
        for (const Link &link : links_) {
            visit(*link.drafter);
        }
    }

    // Asks each drafter in turn until the draft has a guess, and cuts it to what `request` allows.
    // Returns the last one asked, or null.
    Drafter *draft(const DraftRequest &request, Draft &draft);

  private:
    struct Link {
        std::unique_ptr<Drafter> drafter;
        const char *name;
    };

    Config config_;
    std::string kinds_;
    size_t n_vocab_;
    size_t limit_;
    size_t max_leaves_;
    std::vector<Link> links_;
    ModelDrafter *model_ = nullptr;
};

} // namespace speculative

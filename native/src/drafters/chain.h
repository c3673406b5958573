#pragma once

#include "drafters/drafter.h"
#include "engine/scope_store.h"
#include "llama/contexts.h"

namespace speculative {

// What drafters work with, and the room that their drafts have.
struct DrafterEnvironment {
    const llama_vocab *vocab;
    ScopeStore &knowledge;
    std::shared_ptr<const Corpora> corpora;
    size_t n_sequences;
    size_t max_guesses;
    size_t max_leaves;
    Contexts *contexts;         // null where no model is run
    const CostProfile *profile; // in place of the contexts' own

    static DrafterEnvironment of(Contexts &contexts, ScopeStore &knowledge,
                                 std::shared_ptr<const Corpora> corpora);
};

// The drafters that a configuration asks for, in the order in which they are asked.
class DrafterChain {
  public:
    DrafterChain(Config config, const DrafterEnvironment &environment);

    const Config &config() const { return config_; }
    const std::shared_ptr<const Corpora> &corpora() const { return environment_.corpora; }
    const std::string &kinds() const { return kinds_; }
    const std::vector<std::unique_ptr<Drafter>> &drafters() const { return drafters_; }
    // One of them, or a source of one; or null.
    ModelDrafter *costly() const { return costly_; }

    // The most guesses that the option, the batch and the rollback bound allow.
    size_t limit() const { return limit_; }
    size_t max_draft() const;
    size_t max_leaves() const { return max_leaves_; }

    // Asks each drafter in turn until the draft has a guess, and cuts it to what `request` allows.
    // Returns the last one asked, or null.
    Drafter *draft(const DraftRequest &request, Draft &draft);

    // Drops what upstream's n-gram kinds carry from one request to the next.
    void reset_lookups();

  private:
    std::unique_ptr<Drafter> make_planned(std::unique_ptr<ModelDrafter> costly) const;

    Config config_;
    DrafterEnvironment environment_;
    std::string kinds_;
    std::vector<std::unique_ptr<Drafter>> drafters_;
    std::vector<const char *> names_; // by drafter
    size_t first_lookup_ = 0;
    ModelDrafter *costly_ = nullptr;
    size_t limit_;
    size_t max_leaves_;
};

// How many recurrent states the target should keep for this configuration's drafts.
uint32_t snapshots_wanted(const Config &config);

// How many spare sequences it should have for their branches, if trees pay on this hardware.
uint32_t branch_sequences_wanted(const Config &config);

} // namespace speculative

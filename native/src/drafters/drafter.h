#pragma once

#include "base/batch.h"
#include "base/bytes.h"
#include "base/draft.h"
#include "base/scope_state.h"
#include "drafters/config.h"

namespace speculative {

class PriorIndex;

class Caches;
class Contexts;
class Corpora;
class CostProfile;
class IndexFile;
class ModelDrafter;

// What drafters work with, and the room that their drafts have.
struct DrafterEnvironment {
    const llama_vocab *vocab;
    std::shared_ptr<const Corpora> corpora;
    size_t n_sequences;
    size_t max_guesses;
    size_t max_leaves;
    Contexts *contexts = nullptr;         // null where no model is run
    const CostProfile *profile = nullptr; // in place of the contexts' own
    Caches *caches = nullptr;
    PriorIndex *prior = nullptr;
};

// One kind of speculation. The engine has checked every argument and the order of the calls.
class Drafter {
  public:
    virtual ~Drafter() = default;

    // The longest draft that it would make.
    virtual size_t max_draft() const = 0;

    // From here on, nothing that the sequence has taught may show in its drafts or in their cost,
    // except through `scope`. It comes before any other call for the sequence.
    virtual void enter_scope(SeqId seq, const SharedScope &scope) = 0;

    // The sequence's next drafts are for this request.
    virtual void open_request(SeqId /*seq*/, const Request & /*request*/) {}
    // What has been generated so far, which ends `history`, may now be learned from.
    virtual void close_request(SeqId /*seq*/, const Tokens & /*history*/) {}

    // A new text: of `history`, only the first `n_kept` tokens stay.
    virtual void restart(SeqId seq, const Tokens &history, size_t n_kept) = 0;

    // The target has just decoded `batch`.
    virtual void observe(const Batch & /*batch*/) {}

    // That batch held `draft`, whose root ends `history`. `logits` has a row for each node.
    virtual void scored(SeqId /*seq*/, const Tokens & /*history*/, const Draft & /*draft*/,
                        LogitRows /*logits*/) {}

    // The target took this long for a step at `position`, with no other sequence in its batch.
    virtual void timed(size_t /*position*/, size_t /*n_guesses*/, uint64_t /*nanoseconds*/) {}

    // Adds guesses, or none, to a draft that holds only its root.
    virtual void draft(const DraftRequest &request, Draft &draft) = 0;

    // The distribution that guess `index` of its last draft was drawn from, if it was drawn.
    virtual std::span<const Candidate> odds(size_t /*index*/) { return {}; }

    // A verified draft, this drafter's if `own`, ended with `n_accepted` guesses kept. They are
    // already in `history`.
    virtual void accept(SeqId /*seq*/, const Tokens & /*history*/, size_t /*n_accepted*/,
                        bool /*own*/) {}

    // Itself or a part of it, or null.
    virtual ModelDrafter *model() { return nullptr; }
};

template <typename T>
std::unique_ptr<Drafter> make_drafter(const Config &config, const Kind &kind,
                                      const DrafterEnvironment &environment) {
    if constexpr (std::is_base_of_v<ModelDrafter, T>) {
        if (T::longest_draft(config, kind, environment) == 0) {
            return nullptr;
        }
    }
    return std::make_unique<T>(config, kind, environment);
}

} // namespace speculative

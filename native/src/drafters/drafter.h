#pragma once

#include "base/batch.h"
#include "base/bytes.h"
#include "base/draft.h"
#include "store/corpus/corpora.h"

#include <optional>
#include <string>

namespace speculative {

// How the target samples. At a temperature of 0, a drafter gives its likeliest tokens.
struct Sampling {
    float temperature = 0;
    uint32_t seed = 0;
};

// What the host said of a sequence's request.
struct Request {
    Sampling sampling;
    uint32_t max_tokens = 0;
    std::optional<std::string> scope = ""; // none if it is private
    CorpusChoice corpus_choice = std::nullopt;
};

// The room that a draft has to branch in. A drafter is free to ignore it.
struct TreeRoom {
    size_t n_leaves = 1;
    size_t n_guesses = 0;
};

struct DraftRequest {
    SeqId seq;
    const Tokens &history; // what stands before the draft's root
    size_t limit;          // of guesses in a row; at least 1
    Sampling sampling{};
    TreeRoom tree{};
};

// One kind of speculation. The engine has checked every argument and the order of the calls.
class Drafter {
  public:
    virtual ~Drafter() = default;

    // The longest draft that it would make.
    virtual size_t max_draft() const = 0;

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
                        Span<Span<float>> /*logits*/) {}

    // Adds guesses, or none, to a draft that holds only its root.
    virtual void draft(const DraftRequest &request, Draft &draft) = 0;

    // The distribution that guess `index` of its last draft was drawn from, if it was drawn.
    virtual Span<Candidate> odds(size_t /*index*/) { return {}; }

    // A verified draft, this drafter's if `own`, ended with `n_accepted` guesses kept. They are
    // already in `history`.
    virtual void accept(SeqId /*seq*/, const Tokens & /*history*/, size_t /*n_accepted*/,
                        bool /*own*/) {}
};

// A drafter that runs a model, so that drafting takes time worth planning for.
class ModelDrafter : public Drafter {
  public:
    void draft(const DraftRequest &request, Draft &draft) override {
        std::vector<float> unused;
        guess(request, 0, draft, unused);
    }

    // How many decodes of the draft context a draft of `n_guesses` takes.
    virtual double n_decodes(size_t n_guesses) const = 0;

    // Like draft(), but may stop once the product of its confidences falls below `worthwhile`.
    // Gives one confidence per guess, or none if the kind does not tell.
    virtual void guess(const DraftRequest &request, float worthwhile, Draft &draft,
                       std::vector<float> &confidences) = 0;

    // What it could not work out again from a sequence's tokens.
    virtual Bytes save(SeqId /*seq*/) { return {}; }
    virtual bool load(SeqId /*seq*/, Span<uint8_t> /*state*/) { return false; }
};

} // namespace speculative

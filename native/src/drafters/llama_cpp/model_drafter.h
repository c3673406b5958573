#pragma once

#include "drafters/drafter.h"
#include "llama/contexts.h"
#include "store/likely_tokens.h"
#include "store/shortlist.h"

namespace speculative {

// A drafter that runs a model, so that drafting takes time worth planning for.
class ModelDrafter : public Drafter {
  public:
    static size_t longest_draft(const Config &config, const Kind &kind,
                                const DrafterEnvironment &environment) {
        constexpr int32_t kUnderPlanner = 15;
        const bool may_stop = config.has(&Kind::is_automatic) && !kind.is_stepwise;
        const size_t wanted =
            config.options().draft_n_max.value_or(may_stop ? kUnderPlanner : kind.n_guesses);
        // DFlash scores its whole draft at once, and the others a token at a time.
        const Context &context = *environment.contexts->draft();
        const size_t n_rows = kind.model == DraftModel::dflash ? context.n_verifiable()
                                                               : llama_n_ubatch(context.raw());
        return std::min({wanted, environment.max_guesses, n_rows - 1});
    }

    ModelDrafter(const Config &config, const Kind &kind, const DrafterEnvironment &environment)
        : kind_(kind), context_(*environment.contexts->draft()),
          rollback_(*environment.contexts->draft_rollback()),
          speculative_(config.options(), {.kind = kind.name,
                                          .n_sequences = context_.n_sequences(),
                                          .target = environment.contexts->target().raw(),
                                          .draft = context_.raw(),
                                          .n_max = longest_draft(config, kind, environment),
                                          .is_head = kind.is_head()}),
          n_lowest_(config.options().draft_vocab),
          // The other heads have vocabularies of their own, or do more with all of their logits.
          output_share_(kind.model == DraftModel::small || kind.model == DraftModel::mtp
                            ? environment.contexts->draft_output_share()
                            : 0) {
        for (size_t seq = 0; seq < context_.n_sequences(); ++seq) {
            context_.clear(static_cast<SeqId>(seq));
        }
    }

    ModelDrafter *model() override { return this; }
    size_t max_draft() const override { return speculative_.max_draft(); }
    std::span<const Candidate> odds(size_t index) override { return speculative_.odds(index); }

    void draft(const DraftRequest &request, Draft &draft) override {
        std::vector<Shortlist> unused;
        guess(request, 0, draft, unused);
    }

    // How many decodes of the draft context a draft of `n_guesses` takes.
    virtual double n_decodes(size_t n_guesses) const = 0;

    // The tokens that are worth its scoring, before any text.
    LikelyTokens likely_tokens() const {
        return {context_.n_vocab(), output_share_ > 0 ? n_lowest_ : 0};
    }
    // What a decode costs when it scores only these, as a share of a whole one.
    double cost_with(const LikelyTokens &likely) const {
        return 1 - output_share_ * (1 - likely.share());
    }

    // How many tokens of the history it would have to read before it could guess.
    virtual size_t n_unread(const DraftRequest & /*request*/) const { return 0; }

    // Like draft(), but may stop once the product of its confidences falls below `worthwhile`.
    // Gives the likeliest tokens in the place of each guess, or nothing if the kind does not tell.
    virtual void guess(const DraftRequest &request, float worthwhile, Draft &draft,
                       std::vector<Shortlist> &shortlists) = 0;

    // What it could not work out again from a sequence's tokens.
    virtual Bytes save(SeqId /*seq*/) { return {}; }
    virtual bool load(SeqId /*seq*/, ByteSpan /*state*/) { return false; }

  protected:
    const Kind &kind_;
    Context &context_;
    Rollback &rollback_;
    CommonSpeculative speculative_;

  private:
    size_t n_lowest_;
    double output_share_;
};

} // namespace speculative

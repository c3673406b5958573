#include "drafters/planned/planned_drafter.h"

#include "drafters/planned/model_source.h"
#include "llama/model_facts.h"

#include <utility>

namespace speculative {
namespace {

struct AcceptanceModels {
    AcceptanceModel with_recycling{true};
    AcceptanceModel without_recycling{false};
};

// The end of a generation needs no logits, so guessing it gains nothing.
std::vector<bool> draftable_tokens(const llama_vocab *vocab) {
    std::vector<bool> draftable(llama_vocab_n_tokens(vocab));
    for (size_t token = 0; token < draftable.size(); ++token) {
        draftable[token] = !llama_vocab_is_eog(vocab, static_cast<Token>(token));
    }
    return draftable;
}

std::unique_ptr<Drafter> make_model(const Config &config, const DrafterEnvironment &environment) {
    const Kind *kind = config.has(&Kind::is_automatic) ? config.model_kind() : nullptr;
    return kind != nullptr ? kind->make(config, *kind, environment) : nullptr;
}

Planner make_planner(const DrafterEnvironment &environment, size_t max_guesses) {
    Contexts *contexts = environment.contexts;
    if (contexts == nullptr) {
        return {*environment.profile,
                {.max_guesses = max_guesses, .attention = {}, .replays = false}};
    }
    const KernelCoverage &coverage = contexts->coverage();
    // A mixture's costs bend the other way, as later rows find their experts already read.
    const bool is_convex = coverage.kernel_ran() && !coverage.left_products &&
                           !ModelFacts::of_model(contexts->target().model()).has_experts;
    return {is_convex ? contexts->profile().smoothed(max_guesses + 1) : contexts->profile(),
            {.max_guesses = max_guesses,
             .attention = attention_shares(contexts->target(), coverage),
             .replays = contexts->target_rollback().type() == SPECULATIVE_ROLLBACK_WHOLE}};
}

} // namespace

PlannedDrafter::PlannedDrafter(const Config &config, const Kind &kind,
                               const DrafterEnvironment &environment)
    : options_(config.options()), is_automatic_(config.has(&Kind::is_automatic)),
      environment_(environment), draftable_(draftable_tokens(environment.vocab)),
      max_draft_(
          std::min<size_t>(environment.max_guesses, options_.draft_n_max.value_or(kind.n_guesses))),
      model_(make_model(config, environment)), planner_(make_planner(environment, max_draft_)),
      audit_(environment.contexts != nullptr ? environment.contexts->audit() : nullptr),
      sequences_(environment.n_sequences) {
    // A head that is never asked would still decode after every batch, to stay in step.
    if (model_ && ModelSource::is_promising(*model_->model(), planner_)) {
        used_model_ = model_->model();
    }
}

void PlannedDrafter::enter_scope(SeqId seq, const SharedScope &scope) {
    const SourceEnvironment environment{options_, environment_, *scope, is_automatic_, used_model_};
    auto &[with, without] = scope->get<AcceptanceModels>();
    sequences_[seq] = std::make_unique<PerSequence>(
        PerSequence{scope, environment.recycles() ? with : without, make_sources(environment),
                    DraftSearch(draftable_)});
    if (used_model_ != nullptr) {
        used_model_->enter_scope(seq, scope);
    }
}

void PlannedDrafter::open_request(SeqId seq, const Request &request) {
    sequences_[seq]->winnings = {};
    for (const auto &source : sequences_[seq]->sources) {
        source->open_request(request);
    }
}

void PlannedDrafter::close_request(SeqId seq, const Tokens &history) {
    const auto start = std::exchange(sequences_[seq]->output_start, {});
    if (start && *start < history.size()) {
        for (const auto &source : sequences_[seq]->sources) {
            source->learn_output(history, *start);
        }
    }
}

void PlannedDrafter::restart(SeqId seq, const Tokens &history, size_t n_kept) {
    if (n_kept < history.size()) {
        close_request(seq, history);
    }
    sequences_[seq]->search.truncate(n_kept);
    if (used_model_ != nullptr) {
        used_model_->restart(seq, history, n_kept);
    }
}

void PlannedDrafter::observe(const Batch &batch) {
    if (used_model_ != nullptr) {
        used_model_->observe(batch);
    }
}

void PlannedDrafter::scored(SeqId seq, const Tokens &history, const Draft &draft,
                            LogitRows logits) {
    for (const auto &source : sequences_[seq]->sources) {
        source->learn_logits(history, draft, logits);
    }
}

void PlannedDrafter::timed(size_t position, size_t n_guesses, uint64_t nanoseconds) {
    if (audit_ != nullptr) {
        audit_->record(n_guesses, static_cast<double>(nanoseconds) /
                                      planner_.nanoseconds(position, n_guesses));
    }
}

void PlannedDrafter::draft(const DraftRequest &request, Draft &draft) {
    PerSequence &own = *sequences_[request.seq];
    own.output_start = own.output_start.value_or(request.history.size());
    const Token root = draft[0].token;
    const auto search = [&] {
        // What a consulted source took is spent whatever is verified now, so it does not count.
        planner_.start(request.history.size(), std::max(request.limit, request.tree.n_guesses));
        draft = own.search.grow(own.sources, own.acceptance, planner_, request);
        draft.truncate(planner_.best_size());
        own.winnings.stake(planner_.best_stake());
    };
    own.search.follow(request.history, root, own.sources, own.acceptance);
    const auto wish = audit_ != nullptr ? audit_->wish() : CostAudit::Wish::none;
    if (wish == CostAudit::Wish::plain) {
        return;
    }
    planner_.share_with(request.n_other_rows);
    planner_.limit_stake(own.winnings.most_to_stake());
    planner_.insist_on(wish == CostAudit::Wish::batch ? CostAudit::kBatch : 0);
    search();
    if (wish == CostAudit::Wish::batch) {
        return;
    }
    for (const auto &source : own.sources) {
        if (source->consult(request, root, planner_)) {
            search();
        }
    }
}

void PlannedDrafter::accept(SeqId seq, const Tokens &history, size_t n_accepted, bool own) {
    if (own) {
        sequences_[seq]->winnings.settle(n_accepted);
    }
    if (used_model_ != nullptr) {
        used_model_->accept(seq, history, n_accepted, false);
    }
}

} // namespace speculative

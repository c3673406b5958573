#include "drafters/planned/planned_drafter.h"

#include <algorithm>
#include <utility>

namespace speculative {
namespace {

// History keeps this much of a prompt's end, by which it knows how the answer started.
constexpr size_t kPromptKept = 32;

} // namespace

PlannedDrafter::PerSequence::PerSequence(const Options &setting, std::shared_ptr<ScopeState> shared,
                                         ModelDrafter *costly)
    : experience(std::move(shared)), search(setting.draftable), text(setting.expansion),
      history(experience->history, setting.expansion), corpus(setting.corpora),
      sources{&text, &history, &corpus} {
    if (setting.recycles) {
        sources.push_back(&recycling.emplace(experience->recycler));
    }
    if (costly != nullptr) {
        sources.push_back(&model.emplace(*costly));
    }
}

PlannedDrafter::PlannedDrafter(const CostProfile &profile, Options setting, ScopeStore &knowledge,
                               std::unique_ptr<ModelDrafter> costly)
    : setting_(std::move(setting)), planner_(profile, setting_.planner), knowledge_(knowledge),
      costly_(std::move(costly)), requests_(setting_.n_sequences),
      sequences_(setting_.n_sequences) {
    // A head would still decode after every batch of the target, to stay in step.
    if (costly_ && ModelSource::promise(*costly_, planner_, 0, costly_->max_draft(), 1) <= 1) {
        too_slow_ = std::move(costly_);
    }
}

PlannedDrafter::PerSequence &PlannedDrafter::sequence(SeqId seq) {
    if (!sequences_[seq]) {
        sequences_[seq] = std::make_unique<PerSequence>(
            setting_, knowledge_.open(requests_[seq].scope, setting_.history_scopes),
            costly_.get());
        if (setting_.reads_caches) {
            sequences_[seq]->sources.push_back(&cache_source_);
        }
    }
    return *sequences_[seq];
}

void PlannedDrafter::open_request(SeqId seq, const Request &request) {
    const Scope &scope = request.scope;
    if (sequences_[seq] &&
        (!scope || knowledge_.find(*scope) != sequences_[seq]->experience.get())) {
        sequences_[seq].reset();
    }
    if (sequences_[seq]) {
        knowledge_.open(scope, setting_.history_scopes);
    }
    requests_[seq] = request;
}

void PlannedDrafter::close_request(SeqId seq, const Tokens &history) {
    const auto start =
        sequences_[seq] ? std::exchange(sequences_[seq]->output_start, {}) : std::nullopt;
    if (start && *start < history.size()) {
        sequences_[seq]->experience->history.add(
            Span(history).slice(*start - std::min(*start, kPromptKept), history.size()),
            setting_.history_tokens);
    }
}

void PlannedDrafter::restart(SeqId seq, const Tokens &history, size_t n_kept) {
    if (n_kept < history.size()) {
        close_request(seq, history);
    }
    if (sequences_[seq]) {
        sequences_[seq]->search.truncate(n_kept);
    }
    if (costly_) {
        costly_->restart(seq, history, n_kept);
    }
}

void PlannedDrafter::observe(const Batch &batch) {
    if (costly_) {
        costly_->observe(batch);
    }
}

void PlannedDrafter::scored(SeqId seq, const Tokens &history, const Draft &draft,
                            Span<Span<float>> logits) {
    if (auto &recycling = sequence(seq).recycling) {
        recycling->record(history, draft, logits);
    }
}

void PlannedDrafter::draft(const DraftRequest &request, Draft &draft) {
    PerSequence &own = sequence(request.seq);
    own.output_start = own.output_start.value_or(request.history.size());
    AcceptanceModel &acceptance =
        own.recycling ? own.experience->with_recycling : own.experience->without_recycling;
    const Token root = draft[0].token;
    const auto search = [&] {
        // What a costly drafter took is spent whatever is verified now, so it does not count.
        planner_.start(request.history.size(), std::max(request.limit, request.tree.n_guesses));
        draft = own.search.grow(own.sources, acceptance, planner_, request);
        draft.truncate(planner_.best_size());
    };
    own.corpus.choose(requests_[request.seq].corpus_choice);
    own.search.follow(request.history, root, own.sources, acceptance);
    search();
    if (own.model && own.model->consult(request, root, planner_, planner_.best_rate())) {
        search();
    }
}

void PlannedDrafter::accept(SeqId seq, const Tokens &history, size_t n_accepted, bool /*own*/) {
    if (costly_) {
        costly_->accept(seq, history, n_accepted, false);
    }
}

} // namespace speculative

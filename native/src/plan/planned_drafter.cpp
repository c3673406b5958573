#include "plan/planned_drafter.h"

#include <algorithm>
#include <utility>

namespace speculative {
namespace {

// History keeps this much of a prompt's end, by which it knows how the answer started.
constexpr size_t kPromptKept = 32;

} // namespace

PlannedDrafter::Lane::Lane(const Setting &setting, std::shared_ptr<Experience> shared,
                           CostlyDrafter *costly)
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

PlannedDrafter::PlannedDrafter(const CostProfile &profile, Setting setting, Knowledge &knowledge,
                               std::unique_ptr<CostlyDrafter> costly)
    : setting_(std::move(setting)), planner_(profile, setting_.planner), knowledge_(knowledge),
      costly_(std::move(costly)), requests_(setting_.n_sequences), lanes_(setting_.n_sequences) {
    // A head would still decode after every batch of the target, to stay in step.
    if (costly_ && ModelSource::promise(*costly_, planner_, 0, costly_->max_draft(), 1) <= 1) {
        too_slow_ = std::move(costly_);
    }
}

PlannedDrafter::Lane &PlannedDrafter::lane(SeqId seq) {
    if (!lanes_[seq]) {
        lanes_[seq] = std::make_unique<Lane>(
            setting_, knowledge_.open(requests_[seq].scope, setting_.history_scopes),
            costly_.get());
        if (setting_.reads_caches) {
            lanes_[seq]->sources.push_back(&cache_source_);
        }
    }
    return *lanes_[seq];
}

void PlannedDrafter::open_request(SeqId seq, const Request &request) {
    const Scope &scope = request.scope;
    if (lanes_[seq] && (!scope || knowledge_.find(*scope) != lanes_[seq]->experience.get())) {
        lanes_[seq].reset();
    }
    if (lanes_[seq]) {
        knowledge_.open(scope, setting_.history_scopes);
    }
    requests_[seq] = request;
}

void PlannedDrafter::close_request(SeqId seq, const Tokens &history) {
    const auto start = lanes_[seq] ? std::exchange(lanes_[seq]->output_start, {}) : std::nullopt;
    if (start && *start < history.size()) {
        lanes_[seq]->experience->history.add(
            Span(history).slice(*start - std::min(*start, kPromptKept), history.size()),
            setting_.history_tokens);
    }
}

void PlannedDrafter::restart(SeqId seq, const Tokens &history, size_t n_kept) {
    if (n_kept < history.size()) {
        close_request(seq, history);
    }
    if (lanes_[seq]) {
        lanes_[seq]->search.truncate(n_kept);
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
    if (auto &recycling = lane(seq).recycling) {
        recycling->record(history, draft, logits);
    }
}

void PlannedDrafter::draft(const DraftRequest &request, Draft &draft) {
    Lane &own = lane(request.seq);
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

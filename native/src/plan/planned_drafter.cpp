#include "plan/planned_drafter.h"

namespace speculative {

PlannedDrafter::PlannedDrafter(const CostProfile &profile, Setting setting,
                               std::unique_ptr<CostlyDrafter> costly)
    : setting_(std::move(setting)), planner_(profile, setting_.planner), costly_(std::move(costly)),
      lanes_(setting_.n_sequences) {}

PlannedDrafter::Lane &PlannedDrafter::lane(SeqId seq) {
    if (!lanes_[seq]) {
        auto made = std::make_unique<Lane>(setting_.draftable);
        made->sources.push_back(&made->text);
        if (costly_) {
            made->model = std::make_unique<ModelSource>(*costly_);
            made->sources.push_back(made->model.get());
        }
        lanes_[seq] = std::move(made);
    }
    return *lanes_[seq];
}

void PlannedDrafter::restart(SeqId seq, const Tokens &history, size_t n_kept) {
    lane(seq).search.truncate(n_kept);
    if (costly_) {
        costly_->restart(seq, history, n_kept);
    }
}

void PlannedDrafter::observe(const Batch &batch) {
    if (costly_) {
        costly_->observe(batch);
    }
}

void PlannedDrafter::draft(const DraftRequest &request, Draft &draft) {
    Lane &own = lane(request.seq);
    const Token root = draft[0].token;
    const auto search = [&] {
        // What a costly drafter took is spent whatever is verified now, so it does not count.
        planner_.start(request.history.size(), request.limit);
        draft = own.search.grow(own.sources, acceptance_, planner_);
        draft.truncate(planner_.best_size());
    };
    own.search.follow(request.history, root, own.sources, acceptance_);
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

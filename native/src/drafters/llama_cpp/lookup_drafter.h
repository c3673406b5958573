#pragma once

#include "drafters/drafter.h"

#include <utility>

namespace speculative {

// One of llama.cpp's n-gram kinds. Their tables are large, so a scope has one only while some
// sequence is in it.
class LookupDrafter : public Drafter {
  public:
    LookupDrafter(const Config &config, const Kind &kind, const DrafterEnvironment &environment)
        : options_(config.options()), kind_(kind), sequences_(environment.n_sequences),
          max_draft_(make_tables()->max_draft()) {}

    size_t max_draft() const override { return max_draft_; }

    void enter_scope(SeqId seq, const SharedScope &scope) override {
        const auto other = std::ranges::find(sequences_, scope, &PerSequence::scope);
        sequences_[seq] = {scope, other != sequences_.end() ? other->tables : make_tables()};
    }

    void restart(SeqId seq, const Tokens & /*history*/, size_t /*n_kept*/) override {
        sequences_[seq].begun = false;
    }

    void draft(const DraftRequest &request, Draft &draft) override {
        PerSequence &sequence = sequences_[request.seq];
        // llama.cpp wants the whole prompt when it begins, which is first known here.
        if (!std::exchange(sequence.begun, true)) {
            sequence.tables->begin(request.seq, request.history);
        }
        draft.extend(sequence.tables->draft(request, request.history.size(), draft[0].token));
    }

    void accept(SeqId seq, const Tokens & /*history*/, size_t n_accepted, bool own) override {
        // llama.cpp aborts unless these very tables made the draft.
        if (own && sequences_[seq].begun) {
            sequences_[seq].tables->accept(seq, n_accepted);
        }
    }

  private:
    struct PerSequence {
        SharedScope scope;
        std::shared_ptr<CommonSpeculative> tables;
        bool begun = false;
    };

    std::shared_ptr<CommonSpeculative> make_tables() const {
        return std::make_shared<CommonSpeculative>(
            options_,
            CommonSpeculative::Setup{.kind = kind_.name, .n_sequences = sequences_.size()});
    }

    CommonSpeculative::Options options_;
    const Kind &kind_;
    std::vector<PerSequence> sequences_;
    size_t max_draft_;
};

} // namespace speculative

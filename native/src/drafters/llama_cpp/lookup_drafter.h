#pragma once

#include "llama/private/common_speculative.h"

namespace speculative {

// One of upstream's n-gram kinds.
class LookupDrafter : public Drafter {
  public:
    LookupDrafter(const Config &config, const std::string &kind, size_t n_sequences)
        : speculative_(config, {kind, n_sequences}), begun_(n_sequences) {}

    size_t max_draft() const override { return speculative_.max_draft(); }

    void restart(SeqId seq, const Tokens & /*history*/, size_t /*n_kept*/) override {
        begun_[seq] = false;
    }

    void draft(const DraftRequest &request, Draft &draft) override {
        // Upstream wants the whole prompt when it begins, which is first known here.
        if (!begun_[request.seq]) {
            speculative_.begin(request.seq, request.history);
            begun_[request.seq] = true;
        }
        draft.extend(speculative_.draft(request, request.history.size(), draft[0].token));
    }

    void accept(SeqId seq, const Tokens & /*history*/, size_t n_accepted, bool own) override {
        if (own) {
            speculative_.accept(seq, n_accepted);
        }
    }

  private:
    CommonSpeculative speculative_;
    std::vector<bool> begun_;
};

} // namespace speculative

#pragma once

#include "drafters/llama_cpp/model_drafter.h"

namespace speculative {

// The kind `draft-simple`: a small model of its own. It catches up with the text only when asked
// for a draft, so it costs nothing while it is not used, and is in step whoever drafted last.
class SmallModelDrafter : public ModelDrafter {
  public:
    SmallModelDrafter(const Config &config, const Kind &kind,
                      const DrafterEnvironment &environment);

    double n_decodes(size_t n_guesses) const override { return static_cast<double>(n_guesses); }

    size_t n_unread(const DraftRequest &request) const override {
        return request.history.size() -
               std::min(mirrors_[request.seq].n_sure, request.history.size());
    }

    void enter_scope(SeqId seq, const SharedScope &scope) override;
    void restart(SeqId seq, const Tokens &history, size_t n_kept) override;
    void draft(const DraftRequest &request, Draft &draft) override;
    void guess(const DraftRequest &request, float worthwhile, Draft &draft,
               std::vector<Shortlist> &shortlists) override;

  private:
    struct Mirror {
        Tokens tokens;     // what the draft context holds, or was about to
        size_t n_sure = 0; // how many of them are known to be the history's
    };

    Token readable(Token token) const;
    bool catch_up(const DraftRequest &request);
    const Tokens &continue_from(const DraftRequest &request, Token last);

    std::vector<Mirror> mirrors_;
};

} // namespace speculative

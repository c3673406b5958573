#include "drafters/llama_cpp/small_model_drafter.h"

#include "base/error.h"

#include <algorithm>

namespace speculative {

SmallModelDrafter::SmallModelDrafter(const Config &config, const Kind &kind,
                                     const DrafterEnvironment &environment)
    : ModelDrafter(config, kind, environment), mirrors_(environment.n_sequences) {}

// Catching up with a text that begins like the last one would be quicker.
void SmallModelDrafter::enter_scope(SeqId seq, const SharedScope & /*scope*/) {
    mirrors_[seq] = {};
    context_.clear(seq);
}

void SmallModelDrafter::restart(SeqId seq, const Tokens & /*history*/, size_t n_kept) {
    mirrors_[seq].n_sure = std::min(mirrors_[seq].n_sure, n_kept);
    speculative_.begin(seq, {});
}

// The vocabularies may differ in size, and the history may have holes.
Token SmallModelDrafter::readable(Token token) const {
    return static_cast<size_t>(token) < context_.n_vocab() ? token : 0;
}

bool SmallModelDrafter::catch_up(const DraftRequest &request) {
    const Tokens &history = request.history;
    auto &[tokens, n_sure] = mirrors_[request.seq];
    const size_t n_held = std::min({tokens.size(), history.size(), context_.n_held(request.seq)});
    n_sure = std::min(n_sure, n_held);
    while (n_sure < n_held && tokens[n_sure] == readable(history[n_sure])) {
        ++n_sure;
    }
    n_sure = rollback_.undo(request.seq, n_sure);
    tokens.resize(n_sure);
    while (tokens.size() < history.size()) {
        tokens.push_back(readable(history[tokens.size()]));
    }
    try {
        context_.replay(request.seq, tokens, n_sure);
    } catch (const Error &) {
        return false; // the target can go on without a draft
    }
    n_sure = tokens.size();
    rollback_.mark(request.seq, true);
    return true;
}

const Tokens &SmallModelDrafter::continue_from(const DraftRequest &request, Token last) {
    Tokens &tokens = mirrors_[request.seq].tokens;
    const Tokens &drafted = speculative_.draft(request, tokens.size(), readable(last));
    tokens.push_back(readable(last));
    tokens.insert(tokens.end(), drafted.begin(), drafted.end());
    tokens.resize(std::min(tokens.size(), context_.n_held(request.seq)));
    return drafted;
}

void SmallModelDrafter::draft(const DraftRequest &request, Draft &draft) {
    if (catch_up(request)) {
        draft.extend(continue_from(request, draft[0].token));
    }
}

void SmallModelDrafter::guess(const DraftRequest &request, float worthwhile, Draft &draft,
                              std::vector<Shortlist> &shortlists) {
    shortlists.clear();
    if (!catch_up(request)) {
        return;
    }
    float chance = 1;
    do {
        const Tokens &next =
            continue_from({request.seq, request.history, 1}, draft[draft.last()].token);
        if (next.empty()) {
            return;
        }
        draft.extend(next);
        shortlists.push_back(Shortlist::of_logits({context_.logits(-1), context_.n_vocab()}));
        chance *= shortlists.back().chance_of(next[0]);
    } while (draft.n_guesses() < request.limit && chance >= worthwhile);
}

} // namespace speculative

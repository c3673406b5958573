#include "drafters/planned/history_source.h"

namespace speculative {
namespace {

constexpr EvidenceKind kLongest{"history", "history"};
constexpr EvidenceKind kShorter{"history_shorter", "history"};

} // namespace

// History keeps the end of the prompt too, by which it knows how the answer started.
void HistorySource::learn_output(TokenSpan text, size_t start) {
    constexpr size_t kPromptKept = 32;
    history_.add(text.subspan(start - std::min(start, kPromptKept)), options_.history_tokens);
}

Cursor HistorySource::step(const Cursor &cursor, Token token, uint32_t max_hops) const {
    const auto &[older, newer] = history_.generations();
    const auto in_older = older.automaton.advance({cursor[0], cursor[1]}, token, max_hops);
    const auto in_newer = newer.automaton.advance({cursor[2], cursor[3]}, token, max_hops);
    return {in_older.state, in_older.length, in_newer.state, in_newer.length};
}

Cursor HistorySource::follow(TokenSpan text, size_t n_known) {
    if (n_known == 0 || version_ != history_.version()) {
        version_ = history_.version();
        end_ = {};
        n_known = 0;
    }
    for (const Token token : text.subspan(n_known)) {
        end_ = step(end_, token, UINT32_MAX);
    }
    return end_;
}

Cursor HistorySource::advance(const Cursor &cursor, TokenSpan text) const {
    return step(cursor, text[text.size() - 1], kMaxHops);
}

void HistorySource::propose(const Cursor &cursor, TokenSpan /*text*/, Evidences &evidences) const {
    const size_t longer = cursor[1] > cursor[3] ? 0 : 1;
    propose_matches(history_.generations()[longer].automaton,
                    {cursor[2 * longer], cursor[2 * longer + 1]}, kLongest, kShorter,
                    options_.tree_expansion, evidences);
}

} // namespace speculative

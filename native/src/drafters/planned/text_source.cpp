#include "drafters/planned/text_source.h"

namespace speculative {
namespace {

constexpr EvidenceKind kLongest{"text", "text"}; // the longest match in the sequence's own text
constexpr EvidenceKind kShorter{"text_shorter", "text"}; // the next shorter matches
constexpr EvidenceKind kCopy{"copy", "text"}; // the place that the output has been copying

} // namespace

Cursor TextSource::follow(TokenSpan text, size_t n_known) {
    if (n_known < automaton_.size()) {
        automaton_.clear();
        copy_ = {};
    }
    while (automaton_.size() < text.size()) {
        const TokenSpan before = text.first(automaton_.size());
        automaton_.append(text[before.size()]);
        copy_ = copy_.after(text[before.size()], before, automaton_,
                            automaton_.shorter(automaton_.end()));
    }
    return copy_.with(automaton_.end());
}

Cursor TextSource::advance(const Cursor &cursor, TokenSpan text) const {
    const auto match = automaton_.advance({cursor[0], cursor[1]}, text[text.size() - 1], kMaxHops);
    return Copy::of(cursor)
        .after(text.back(), text.first(text.size() - 1), automaton_, match)
        .with(match);
}

void TextSource::propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const {
    propose_matches(automaton_, {cursor[0], cursor[1]}, kLongest, kShorter, expansion_, evidences);
    if (expansion_ == Expansion::chance) {
        Copy::of(cursor).propose(text, kCopy, evidences);
    }
}

} // namespace speculative

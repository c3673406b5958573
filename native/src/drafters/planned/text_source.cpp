#include "drafters/planned/text_source.h"

#include <algorithm>

namespace speculative {
namespace {

constexpr EvidenceKind kLongest{"text", "text"}; // the longest match in the sequence's own text
constexpr EvidenceKind kShorter{"text_shorter", "text"}; // the next shorter matches
constexpr EvidenceKind kCopy{"copy", "text"}; // the place that the output has been copying

// A match of this length is taken for a copy.
constexpr uint32_t kCopyLength = 3;
// How many tokens an edit may delete.
constexpr uint32_t kLookAhead = 12;
constexpr uint32_t kMaxStrength = 64;

} // namespace

Cursor TextSource::pack(SuffixAutomaton::Match match, Copy copy) {
    const uint32_t counts = uint32_t{copy.run} << 16U | uint32_t{copy.strength} << 8U | copy.misses;
    return {match.state, match.length, copy.next, counts};
}

TextSource::Copy TextSource::copy_of(const Cursor &cursor) {
    return {cursor[2], static_cast<uint16_t>(cursor[3] >> 16U),
            static_cast<uint8_t>(cursor[3] >> 8U), static_cast<uint8_t>(cursor[3])};
}

// Moves the copy past the text's last token, which ends `match`.
TextSource::Copy TextSource::track(Copy copy, SuffixAutomaton::Match match, TokenSpan text) const {
    const auto last = static_cast<uint32_t>(text.size() - 1);
    const auto bounded = [](uint32_t n) { return static_cast<uint8_t>(std::min(n, kMaxStrength)); };
    if (copy.next != 0) {
        const uint32_t end = std::min(copy.next + kLookAhead, last);
        uint32_t found = copy.next;
        while (found < end && text[found] != text[last]) {
            ++found;
        }
        if (found == copy.next && found < end) {
            return {found + 1, bounded(copy.run + 1), bounded(copy.strength + 1), 0};
        }
        const auto weaker = static_cast<uint8_t>(copy.strength * 7 / 8);
        copy = found < end ? Copy{found + 1, 1, weaker, 0}
                           : Copy{copy.next, 0, weaker, bounded(copy.misses + 1)};
    }
    if (match.length >= kCopyLength && match.length * 4 > copy.strength) {
        return {automaton_.first_end(match), bounded(match.length), bounded(match.length), 0};
    }
    return copy.strength == 0 ? Copy{} : copy;
}

Cursor TextSource::follow(TokenSpan text, size_t n_known) {
    if (n_known < automaton_.size()) {
        automaton_.clear();
        copy_ = {};
    }
    while (automaton_.size() < text.size()) {
        automaton_.append(text[automaton_.size()]);
        copy_ = track(copy_, automaton_.shorter(automaton_.end()), text.first(automaton_.size()));
    }
    return pack(automaton_.end(), copy_);
}

Cursor TextSource::advance(const Cursor &cursor, TokenSpan text) const {
    const auto match = automaton_.advance({cursor[0], cursor[1]}, text[text.size() - 1], kMaxHops);
    return pack(match, track(copy_of(cursor), match, text));
}

void TextSource::propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const {
    propose_matches(automaton_, {cursor[0], cursor[1]}, kLongest, kShorter, expansion_, evidences);
    const Copy copy = copy_of(cursor);
    if (copy.next == 0 || expansion_ != Expansion::chance) {
        return;
    }
    // After a difference the copy may go on where it was, or past the tokens that were replaced.
    const uint32_t n_places = copy.misses == 0 ? 1 : 3;
    const float strength = saturating_log(copy.strength);
    const float lost = copy.misses == 0 ? 0 : 1;
    for (uint32_t skip = 0; skip < n_places && copy.next + skip < text.size(); ++skip) {
        evidences.push_back({text[copy.next + skip],
                             &kCopy,
                             {1, strength, saturating_log(copy.run), lost, lost * strength,
                              saturating_log(copy.misses), skip == 1 ? 1.0F : 0.0F,
                              skip != 0 && skip == copy.misses ? 1.0F : 0.0F}});
    }
}

} // namespace speculative

#include "drafters/planned/corpus_source.h"

#include <algorithm>
#include <utility>

namespace speculative {
namespace {

constexpr EvidenceKind kLongest{"corpus", "corpus"};
constexpr EvidenceKind kShorter{"corpus_shorter", "corpus"}; // and more frequent

// A corpus whose match is shorter than the best by more than this has no say.
constexpr uint32_t kRivalGap = 2;

} // namespace

void CorpusSource::open_request(const Request &request) {
    if (request.corpus_choice != choice_) {
        choice_ = request.corpus_choice;
        revision_ = 0;
    }
}

void CorpusSource::list_indexes(const Corpora::Reading &reading) {
    indexes_.clear();
    for (const auto &[id, guard, index] : reading.entries()) {
        if (!choice_ || std::find(choice_->begin(), choice_->end(), id) != choice_->end()) {
            indexes_.push_back(&index);
        }
    }
    // Of equal matches the first speaks, and the smallest corpus is least likely to match by
    // chance.
    std::sort(indexes_.begin(), indexes_.end(), [](const IndexFile *a, const IndexFile *b) {
        return std::pair(a->n_tokens(), a) < std::pair(b->n_tokens(), b);
    });
    revision_ = reading.revision();
}

Cursor CorpusSource::follow(TokenSpan text, size_t n_known) {
    if (!corpora_) {
        return {};
    }
    const Corpora::Reading reading(*corpora_);
    // Stays 0 if anything below throws, so that the next call starts afresh.
    size_t n_followed = std::exchange(n_followed_, 0);
    if (reading.revision() != revision_) {
        list_indexes(reading);
        n_followed = 0;
    }
    std::swap(step_, last_step_);
    step_.clear();
    if (n_followed == 0 || n_known < n_followed) {
        n_followed = 0;
        last_step_.corpus_matches.assign(indexes_.size(), {});
    }
    const Cursor cursor = extend(last_step_, 0, text, text.size() - n_followed);
    n_followed_ = text.size();
    return cursor;
}

Cursor CorpusSource::advance(const Cursor &cursor, TokenSpan text) const {
    if (cursor[1] == 0) {
        return {};
    }
    const Corpora::Reading reading(*corpora_);
    return reading.revision() == revision_ ? extend(step_, cursor[0], text, 1) : Cursor{};
}

Cursor CorpusSource::extend(const Step &owner, size_t first, TokenSpan text, size_t n_added) const {
    const TokenSpan added = text.last(n_added);
    const size_t start = step_.corpus_matches.size();
    uint32_t best = 0;
    for (size_t i = 0; i < indexes_.size(); ++i) {
        const CorpusMatch earlier = owner.corpus_matches[first + i];
        const auto found = step_.matches.extend(*indexes_[i], owner.matches, earlier.found, added);
        step_.corpus_matches.push_back({found, earlier.bound + static_cast<uint32_t>(n_added)});
        best = std::max(best, found.longest.length);
    }
    // A match grows by at most one for each token, so while the best goes on, a corpus that has
    // fallen behind needs no search.
    for (size_t i = 0; i < indexes_.size(); ++i) {
        auto &[found, bound] = step_.corpus_matches[start + i];
        if (found.longest.length == 0 && bound + kRivalGap >= best) {
            const size_t n_matchable = std::min<size_t>(bound, text.size());
            found = step_.matches.search(*indexes_[i], text.last(n_matchable));
            bound = found.longest.length;
            best = std::max(best, bound);
        }
    }
    return {static_cast<uint32_t>(start), static_cast<uint32_t>(indexes_.size())};
}

void CorpusSource::propose(const Cursor &cursor, TokenSpan /*text*/, Evidences &evidences) const {
    CorpusOccurrences::Found best;
    CorpusOccurrences::Match rival;
    for (const CorpusMatch &match : std::span(step_.corpus_matches).subspan(cursor[0], cursor[1])) {
        if (match.found.longest.length > best.longest.length) {
            rival = std::exchange(best, match.found).longest;
        } else if (match.found.longest.length > rival.length) {
            rival = match.found.longest;
        }
    }
    if (best.longest.length == 0) {
        return;
    }
    const bool is_close =
        rival.length + kRivalGap >= best.longest.length && rival.length > best.shorter.length;
    step_.matches.propose(best.longest, kLongest, evidences);
    step_.matches.propose(is_close ? rival : best.shorter, kShorter, evidences);
}

} // namespace speculative

#include "drafters/planned/corpus_matches.h"

#include "store/corpus/lookup.h"

#include <algorithm>

namespace speculative {
namespace {

// A sample that falls below this is drawn again.
constexpr uint32_t kSmallestSample = 24;
// With this many occurrences, a shorter match has little to add.
constexpr uint32_t kWellAttested = 32;
// From this length on, losing the shorter match is not worth a search.
constexpr uint32_t kSelfSufficient = 6;

bool wants_shorter(const CorpusOccurrences::Match &longest) {
    return longest.length > 1 && longest.total < kWellAttested;
}

} // namespace

CorpusOccurrences::Found CorpusOccurrences::search(const IndexFile &index, TokenSpan text) {
    const Lookup lookup(index, text);
    Found found;
    if (const uint32_t length = lookup.longest(); length > 0) {
        found.longest = sample(index, length, lookup.rows(length));
    }
    if (wants_shorter(found.longest)) {
        const uint32_t length = lookup.shorter((2 * found.longest.total) + 2);
        if (const auto rows = lookup.rows(length); rows.size() > found.longest.total) {
            found.shorter = sample(index, length, rows);
        }
    }
    return found;
}

CorpusOccurrences::Match CorpusOccurrences::sample(const IndexFile &index, uint32_t length,
                                                   IndexFile::Rows rows, uint32_t size) {
    const Match match{length, rows.size(), static_cast<uint32_t>(occurrences_.size()),
                      std::min(rows.size(), size)};
    occurrences_.resize(match.first + match.n_kept);
    Occurrence *kept = occurrences_.data() + match.first;
    // Two passes, so that the cache misses of each overlap.
    const uint64_t stride = std::max<uint64_t>(match.total, size);
    for (uint64_t i = 0; i < match.n_kept; ++i) {
        kept[i].position = index.position(rows.begin + (((2 * i) + 1) * stride / 2 / size));
    }
    for (size_t i = 0; i < match.n_kept; ++i) {
        kept[i].follower = index.symbol(kept[i].position);
    }
    return match;
}

CorpusOccurrences::Found CorpusOccurrences::extend(const IndexFile &index,
                                                   const CorpusOccurrences &owner,
                                                   const Found &earlier, TokenSpan added) {
    Found found{thin(index, owner, earlier.longest, added), {}};
    if (wants_shorter(found.longest)) {
        found.shorter = thin(index, owner, earlier.shorter, added);
        if (found.shorter.total <= found.longest.total) {
            found.shorter = {};
            return found.longest.length < kSelfSufficient ? Found{} : found;
        }
    }
    return found;
}

CorpusOccurrences::Match CorpusOccurrences::thin(const IndexFile &index,
                                                 const CorpusOccurrences &owner,
                                                 const Match &earlier, TokenSpan added) {
    const auto first = static_cast<uint32_t>(occurrences_.size());
    for (size_t i = 0; i < earlier.n_kept; ++i) {
        Occurrence next = owner.occurrences_[earlier.first + i];
        auto token = added.begin();
        for (; token != added.end() && next.follower == *token; ++token) {
            next.follower = index.symbol(++next.position);
            if (next.follower == IndexFile::kSeparator) {
                break;
            }
        }
        if (token == added.end()) {
            occurrences_.push_back(next);
        }
    }
    const auto n_kept = static_cast<uint32_t>(occurrences_.size() - first);
    if (n_kept < (earlier.n_kept < earlier.total ? kSmallestSample : 1)) {
        occurrences_.resize(first);
        return {};
    }
    return {earlier.length + static_cast<uint32_t>(added.size()),
            static_cast<uint32_t>(uint64_t{earlier.total} * n_kept / earlier.n_kept), first,
            n_kept};
}

void CorpusOccurrences::propose(const Match &match, const EvidenceKind &kind, Evidences &evidences,
                                size_t n_followers) const {
    struct Tally {
        Token token;
        uint32_t count;
        uint32_t last_position;
    };
    std::array<Tally, kLargestSample> tallies; // NOLINT(*-member-init): only `n_tallies` are read
    std::array<uint8_t, 512> slots{};          // a hash table of tally numbers, from 1
    size_t n_tallies = 0;
    uint32_t last_position = 0;
    for (const auto &[position, follower] :
         std::span(occurrences_).subspan(match.first, match.n_kept)) {
        size_t slot = static_cast<size_t>(follower) % slots.size();
        while (slots[slot] != 0 && tallies[slots[slot] - 1].token != follower) {
            slot = (slot + 1) % slots.size();
        }
        if (slots[slot] == 0) {
            tallies[n_tallies] = {follower, 0, 0};
            slots[slot] = ++n_tallies;
        }
        Tally &tally = tallies[slots[slot] - 1];
        ++tally.count;
        tally.last_position = std::max(tally.last_position, position);
        last_position = std::max(last_position, position);
    }
    const size_t n_best = std::min(n_tallies, n_followers);
    std::partial_sort(tallies.data(), tallies.data() + n_best, tallies.data() + n_tallies,
                      [](const Tally &a, const Tally &b) {
                          return a.count != b.count ? a.count > b.count
                                                    : a.last_position > b.last_position;
                      });
    for (const Tally &tally : std::span(tallies).first(n_best)) {
        // Only a damaged index has a row that no token follows.
        if (tally.token != IndexFile::kSeparator) {
            const auto count =
                static_cast<uint32_t>(uint64_t{match.total} * tally.count / match.n_kept);
            evidences.push_back({tally.token, &kind,
                                 match_features(match.length, count, match.total,
                                                tally.last_position == last_position)});
        }
    }
}

} // namespace speculative

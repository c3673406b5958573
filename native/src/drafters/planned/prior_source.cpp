#include "drafters/planned/prior_source.h"

#include "store/corpus/lookup.h"

namespace speculative {
namespace {

// After the last one, two and three tokens, and after the longest match beyond that.
constexpr EvidenceKind kByOrder[] = {
    {"prior_1", "prior"}, {"prior_2", "prior"}, {"prior_3", "prior"}, {"prior_long", "prior"}};

constexpr size_t kFollowers = 6;

} // namespace

void PriorSource::propose(const Cursor & /*cursor*/, TokenSpan text, Evidences &evidences) const {
    const Lookup lookup(index_, text.last(std::min(text.size(), PriorIndex::kLongestMatch)));
    occurrences_.clear();
    for (uint32_t order = 1; order <= std::min<size_t>(lookup.longest(), std::size(kByOrder));
         ++order) {
        const uint32_t length = order < std::size(kByOrder) ? order : lookup.longest();
        occurrences_.propose(occurrences_.sample(index_, length, lookup.rows(length),
                                                 CorpusOccurrences::kLargestSample),
                             kByOrder[order - 1], evidences, kFollowers);
    }
}

} // namespace speculative

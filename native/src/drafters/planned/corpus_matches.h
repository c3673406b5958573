#pragma once

#include "plan/evidence.h"
#include "store/corpus/index_file.h"

namespace speculative {

// The matches of one step, with their occurrences in one array. A match that goes on is found
// by dropping the occurrences that do not, with no search and whatever its length.
class CorpusOccurrences {
  public:
    // A match with more occurrences keeps an even sample of them.
    static constexpr uint32_t kSampleSize = 64;
    static constexpr uint32_t kLargestSample = 192;

    // An end of the text that a token follows somewhere in one index.
    struct Match {
        uint32_t length = 0; // 0 for no match
        uint32_t total = 0;  // of occurrences; an estimate once a sample has been thinned
        uint32_t first = 0;  // of those that are kept
        uint32_t n_kept = 0;
    };

    struct Found {
        Match longest;
        Match shorter; // has several times the occurrences, where the longest has few
    };

    void clear() { occurrences_.clear(); }

    Found search(const IndexFile &index, TokenSpan text);
    Match sample(const IndexFile &index, uint32_t length, IndexFile::Rows rows,
                 uint32_t size = kSampleSize);

    // What `earlier`, which belongs to `owner`, becomes when the text grows by `added`. It has no
    // longest match if only a search can tell.
    Found extend(const IndexFile &index, const CorpusOccurrences &owner, const Found &earlier,
                 TokenSpan added);

    // Adds the most frequent followers. It does not read the index.
    void propose(const Match &match, const EvidenceKind &kind, Evidences &evidences,
                 size_t n_followers = 4) const;

  private:
    struct Occurrence {
        uint32_t position; // of the follower
        Token follower;
    };

    Match thin(const IndexFile &index, const CorpusOccurrences &owner, const Match &earlier,
               TokenSpan added);

    std::vector<Occurrence> occurrences_;
};

} // namespace speculative

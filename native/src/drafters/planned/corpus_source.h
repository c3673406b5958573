#pragma once

#include "drafters/planned/corpus_matches.h"
#include "drafters/planned/sources.h"
#include "store/corpus/corpora.h"

#include <memory>

namespace speculative {

// Proposes what follows the end of the text in the corpus that matches it best. Cursors last
// until the next `follow`; if a corpus comes or goes before then, later cursors are silent.
class CorpusSource : public Source {
  public:
    static std::unique_ptr<Source> make(const SourceEnvironment &environment) {
        return std::make_unique<CorpusSource>(environment.drafters.corpora);
    }

    // With null `corpora` it proposes nothing.
    explicit CorpusSource(std::shared_ptr<const Corpora> corpora) : corpora_(std::move(corpora)) {}

    // Takes effect at the next `follow`. Ids that are not loaded are passed over.
    void open_request(const Request &request) override;

    Cursor follow(TokenSpan text, size_t n_known) override;
    Cursor advance(const Cursor &cursor, TokenSpan text) const override;
    void propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const override;

  private:
    // How one corpus matches the text at one cursor.
    struct CorpusMatch {
        CorpusOccurrences::Found found; // nothing if the corpus was too far behind to be searched
        uint32_t bound;                 // no match is longer
    };

    // A cursor is {first, count} of the corpus matches, with one for each of `indexes_`.
    struct Step {
        std::vector<CorpusMatch> corpus_matches;
        CorpusOccurrences matches;

        void clear() {
            corpus_matches.clear();
            matches.clear();
        }
    };

    void list_indexes(const Corpora::Reading &reading);
    Cursor extend(const Step &owner, size_t first, TokenSpan text, size_t n_added) const;

    std::shared_ptr<const Corpora> corpora_;
    CorpusChoice choice_;
    uint64_t revision_ = 0;                  // of the corpora, when `indexes_` was listed
    std::vector<const IndexFile *> indexes_; // smallest first
    size_t n_followed_ = 0;
    mutable Step step_;
    Step last_step_;
};

} // namespace speculative

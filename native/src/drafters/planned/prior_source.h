#pragma once

#include "drafters/planned/corpus_matches.h"
#include "drafters/planned/sources.h"
#include "llama/prior_index.h"

namespace speculative {

// Proposes what commonly follows the last few tokens in text that is nobody's, so that even a first
// request has guesses.
class PriorSource : public Source {
  public:
    static std::unique_ptr<Source> make(const SourceEnvironment &environment) {
        const IndexFile *index =
            environment.recycles() ? environment.drafters.prior->get() : nullptr;
        return index != nullptr ? std::make_unique<PriorSource>(*index) : nullptr;
    }

    explicit PriorSource(const IndexFile &index) : index_(index) {}

    Cursor follow(TokenSpan /*text*/, size_t /*n_known*/) override { return {}; }
    Cursor advance(const Cursor & /*cursor*/, TokenSpan /*text*/) const override { return {}; }
    void propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const override;

  private:
    const IndexFile &index_;
    mutable CorpusOccurrences occurrences_;
};

} // namespace speculative

#pragma once

#include "drafters/ngram_cache/caches.h"
#include "plan/source.h"

namespace speculative {

// Proposes what most often followed the end of the text in the cache files. It keeps no state, so
// one serves every sequence.
class CacheSource : public Source {
  public:
    explicit CacheSource(const Caches &caches) : caches_(caches) {}

    Cursor follow(TokenSpan /*text*/, size_t /*n_known*/) override { return {}; }
    Cursor advance(const Cursor & /*cursor*/, TokenSpan /*text*/) const override { return {}; }
    void propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const override;

  private:
    const Caches &caches_;
};

} // namespace speculative

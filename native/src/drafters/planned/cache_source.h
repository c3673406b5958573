#pragma once

#include "drafters/ngram_cache/caches.h"
#include "drafters/planned/sources.h"

namespace speculative {

// Proposes what most often followed the end of the text in the cache files.
class CacheSource : public Source {
  public:
    static std::unique_ptr<Source> make(const SourceEnvironment &environment) {
        const Options &options = environment.options;
        const bool has_file =
            !options.lookup_cache_static.empty() || !options.lookup_cache_dynamic.empty();
        return environment.is_automatic && has_file
                   ? std::make_unique<CacheSource>(*environment.drafters.caches)
                   : nullptr;
    }

    explicit CacheSource(const Caches &caches) : caches_(caches) {}

    Cursor follow(TokenSpan /*text*/, size_t /*n_known*/) override { return {}; }
    Cursor advance(const Cursor & /*cursor*/, TokenSpan /*text*/) const override { return {}; }
    void propose(const Cursor &cursor, TokenSpan text, Evidences &evidences) const override;

  private:
    const Caches &caches_;
};

} // namespace speculative

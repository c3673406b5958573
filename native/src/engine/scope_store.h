#pragma once

#include "drafters/ngram_cache/caches.h"
#include "plan/acceptance.h"
#include "store/history.h"
#include "store/recycler.h"

#include <list>
#include <memory>
#include <optional>
#include <string>

namespace speculative {

// All that the requests of one scope have taught.
struct ScopeState {
    History history;
    Recycler recycler;
    AcceptanceModel with_recycling{true};
    AcceptanceModel without_recycling{false};
};

// A scope's name, or none for a request that shares nothing.
using Scope = std::optional<std::string>;

// What outlasts requests and configurations. Scopes learn nothing from each other, since how fast
// a text is drafted tells what the drafter has seen.
class ScopeStore {
  public:
    // Makes the scope if it is new, and drops the least recently opened ones past `max_scopes`.
    std::shared_ptr<ScopeState> open(const Scope &scope, size_t max_scopes);
    // Null if there is no such scope.
    const ScopeState *find(const std::string &name) const;
    // Every scope, if none is named.
    void forget(const Scope &scope);

    // Like all ngram-* tables, they know no scopes.
    Caches &caches() { return caches_; }

  private:
    using Entry = std::pair<std::string, std::shared_ptr<ScopeState>>;

    std::list<Entry>::const_iterator locate(const std::string &name) const;

    std::list<Entry> scopes_; // the most recent first
    Caches caches_;
};

} // namespace speculative

#pragma once

#include "base/scope_state.h"

#include <list>

namespace speculative {

// What outlasts requests and configurations. Scopes learn nothing from each other, since how fast
// a text is drafted tells what the drafter has seen.
class ScopeStore {
  public:
    void set_capacity(size_t n_scopes) { capacity_ = n_scopes; }

    // Makes the scope if it is new, and drops the least recently opened ones that no longer fit.
    // A private request gets a scope that is not kept.
    SharedScope open(const Scope &name) {
        SharedScope scope = find(name);
        scope = scope ? scope : std::make_shared<ScopeState>(name);
        if (name) {
            forget(name);
            scopes_.push_front(scope);
            scopes_.resize(std::min(scopes_.size(), capacity_));
        }
        return scope;
    }

    // Null if there is no such scope.
    SharedScope find(const Scope &name) const {
        const auto found = std::ranges::find(scopes_, name, &ScopeState::name);
        return found != scopes_.end() ? *found : nullptr;
    }

    // Every scope, if none is named.
    void forget(const Scope &name) {
        scopes_.remove_if([&](const SharedScope &scope) { return !name || scope->name() == name; });
    }

  private:
    std::list<SharedScope> scopes_; // the most recent first
    size_t capacity_ = 0;
};

} // namespace speculative

#include "engine/scope_store.h"

#include <algorithm>

namespace speculative {

std::list<ScopeStore::Entry>::const_iterator ScopeStore::locate(const std::string &name) const {
    return std::find_if(scopes_.begin(), scopes_.end(),
                        [&](const Entry &entry) { return entry.first == name; });
}

std::shared_ptr<ScopeState> ScopeStore::open(const Scope &scope, size_t max_scopes) {
    if (!scope) {
        return std::make_shared<ScopeState>();
    }
    if (const auto known = locate(*scope); known != scopes_.end()) {
        scopes_.splice(scopes_.begin(), scopes_, known);
    } else {
        scopes_.emplace_front(*scope, std::make_shared<ScopeState>());
    }
    scopes_.resize(std::min(scopes_.size(), max_scopes));
    return scopes_.front().second;
}

const ScopeState *ScopeStore::find(const std::string &name) const {
    const auto known = locate(name);
    return known == scopes_.end() ? nullptr : known->second.get();
}

void ScopeStore::forget(const Scope &scope) {
    scopes_.remove_if([&](const Entry &entry) { return !scope || entry.first == *scope; });
    caches_.forget();
}

} // namespace speculative

#include "store/history.h"

#include <algorithm>
#include <utility>

namespace speculative {

void History::add(TokenSpan document, size_t budget) {
    auto &[older, newer] = generations_;
    const size_t room = budget / 2;
    const size_t n_kept = std::min(document.size() + 1, room);
    ++version_;
    if (newer.tokens.size() + n_kept > room) {
        older = std::exchange(newer, {});
    }
    if (older.tokens.size() > room) {
        older = {}; // the budget has shrunk
    }
    for (size_t i = document.size() + 1 - n_kept; i <= document.size(); ++i) {
        newer.tokens.push_back(i < document.size() ? document[i] : kSeparator);
        newer.automaton.append(newer.tokens.back());
    }
}

} // namespace speculative

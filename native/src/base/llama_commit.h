#pragma once

#include <string_view>

namespace speculative {

// Whether a llama.cpp that reports `commit` may be the one that we were built for. git shortens a
// commit to whatever length is unique in the clone, and may add "-dirty".
inline bool may_be_our_llama_cpp(std::string_view commit) {
    const std::string_view built = SPECULATIVE_LLAMA_COMMIT;
    const std::string_view loaded = commit.substr(0, commit.find('-')).substr(0, built.size());
    return commit == "unknown" || (!loaded.empty() && built.starts_with(loaded));
}

} // namespace speculative

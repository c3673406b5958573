#pragma once

#include "base/cache_folder.h"
#include "plan/cost_profile.h"
#include "speculative.h"

namespace speculative {

// The file that holds the costs of one host's contexts on this machine, if the host wants one.
class ProfileStore {
  public:
    explicit ProfileStore(const speculative_host &host);

    // Empty unless there is a sound and recent one.
    CostProfile read() const;
    void write(const std::string &text) const;
    // Processes that measured side by side would each see half a machine.
    std::unique_ptr<FileLock> lock_for_measuring() const {
        return cache_.lock(name_ + ".measuring");
    }

  private:
    CacheFolder cache_{""};
    std::string name_;
    bool is_outdated_;
};

} // namespace speculative

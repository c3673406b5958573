#pragma once

#include "base/bytes.h"
#include "base/files.h"

#include <chrono>
#include <optional>

namespace speculative {

// Where we keep what can be made again. Nothing in it is needed, so nothing here fails.
class CacheFolder {
  public:
    // The path is UTF-8. Null is the user's folder, and "" is none.
    explicit CacheFolder(const char *path);

    // Empty if the file cannot be read, or is older than `lifetime`.
    Bytes read(const std::string &name, std::optional<std::chrono::days> lifetime = {}) const;
    void write(const std::string &name, ByteSpan bytes) const;
    // Null if it cannot be had.
    std::unique_ptr<FileLock> lock(const std::string &name) const;

  private:
    // Makes the file's folder.
    Path prepare(const std::string &name) const;

    Path path_;
};

} // namespace speculative

// All that we need of the operating system. Failures are thrown as SPECULATIVE_ERROR_FILE.

#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

namespace speculative {

using Path = std::filesystem::path;

struct CloseFile {
    void operator()(std::FILE *file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// Absolute and through every link, so that it means the same file after a change of directory, and
// to every process that takes its lock. The name is UTF-8. The file need not exist.
Path real_path(const std::string &name);

std::string utf8(const Path &path);

// False only if there is certainly no such file.
bool may_exist(const Path &path);

// Throws unless this process could make or replace the file.
void check_replaceable(const Path &path);

class InputFile {
  public:
    explicit InputFile(const Path &path);

    uint64_t size() const { return size_; }
    void read(void *bytes, size_t n_bytes);

  private:
    Path path_;
    File file_;
    uint64_t size_ = 0;
};

// Holds PATH.lock, having waited up to a minute for it.
class FileLock {
  public:
    explicit FileLock(const Path &path);
    FileLock(const FileLock &) = delete;
    FileLock &operator=(const FileLock &) = delete;
    ~FileLock();

  private:
    Path path_;
    File file_;
};

// New contents for a file, gathered in PATH.saving under the file's lock.
class Replacement {
  public:
    // A file keeps its permissions. A new one that is private is its owner's alone.
    Replacement(const Path &path, bool is_private);
    Replacement(const Replacement &) = delete;
    Replacement &operator=(const Replacement &) = delete;
    ~Replacement();

    void write(const void *bytes, size_t n_bytes);

    // Swaps the file for the new contents, once they are on disk. If it throws, it has not.
    void commit();

  private:
    Path path_;
    FileLock lock_;
    Path temporary_;
    File file_;
};

// Makes a committed replacement of the file outlast a loss of power.
void sync_folder_of(const Path &path);

int process_id();
std::string machine_name();

// Hints that change only speed.
void prefer_huge_pages(void *memory, size_t n_bytes);

inline void prefetch([[maybe_unused]] const void *address) {
#ifdef __GNUC__
    __builtin_prefetch(address);
#endif
}

} // namespace speculative

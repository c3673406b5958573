#include "base/files.h"

#include "base/error.h"

#include <array>
#include <cerrno>
#include <chrono>
#include <thread>

#include <fcntl.h>
#include <sys/stat.h>
#ifdef _WIN32
#include <io.h>
#include <process.h>
#include <sys/locking.h>
#include <windows.h>
#else
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace speculative {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kLockPatience(60);
constexpr std::chrono::milliseconds kLockInterval(5);
constexpr int kMostLinks = 40;
constexpr int kOwnerOnly = 0600;
constexpr int kAnyone = 0666;

// Each of these tells of failure through its result and errno.
#ifdef _WIN32

File open_file(const Path &path, unsigned flags, const char *mode, int /*permissions*/ = 0) {
    const int number = _wopen(path.c_str(), flags | _O_BINARY | _O_NOINHERIT, _S_IREAD | _S_IWRITE);
    return File(number < 0 ? nullptr : _fdopen(number, mode));
}

bool measure(std::FILE *file, uint64_t &size) {
    const int64_t length = _filelengthi64(_fileno(file));
    size = length;
    return length >= 0;
}

bool may_write(const Path &path) {
    return _waccess(path.c_str(), 2) == 0;
}

bool try_lock(std::FILE *file) {
    const bool locked = _locking(_fileno(file), _LK_NBLCK, 1) == 0;
    errno = errno == EACCES ? EWOULDBLOCK : errno;
    return locked;
}

bool copy_permissions(const Path & /*from*/, std::FILE * /*to*/) {
    return true;
}

bool sync_file(std::FILE *file) {
    return _commit(_fileno(file)) == 0;
}

bool move_over(const Path &from, const Path &to) {
    errno = EACCES;
    return MoveFileExW(from.c_str(), to.c_str(),
                       MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) != 0;
}

bool sync_folder(const Path & /*folder*/) {
    return true; // the move was written through
}

#else

File open_file(const Path &path, unsigned flags, const char *mode, int permissions = 0) {
    const int number =
        open(path.c_str(), static_cast<int>(flags | unsigned{O_CLOEXEC | O_NOFOLLOW}), permissions);
    return File(number < 0 ? nullptr : fdopen(number, mode));
}

bool measure(std::FILE *file, uint64_t &size) {
    struct stat facts{};
    const bool known = fstat(fileno(file), &facts) == 0;
    size = facts.st_size;
    return known;
}

bool may_write(const Path &path) {
    return faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
}

bool try_lock(std::FILE *file) {
    struct stat facts{};
    if (flock(fileno(file), LOCK_EX | LOCK_NB) != 0 || fstat(fileno(file), &facts) != 0) {
        return false;
    }
    // Its last holder deletes the file.
    errno = EWOULDBLOCK;
    return facts.st_nlink > 0;
}

bool copy_permissions(const Path &from, std::FILE *to) {
    struct stat facts{};
    if (stat(from.c_str(), &facts) != 0) {
        return errno == ENOENT;
    }
    // Only root may give a file away, and only a member may give it to a group.
    [[maybe_unused]] const bool given = fchown(fileno(to), facts.st_uid, facts.st_gid) == 0 ||
                                        fchown(fileno(to), -1, facts.st_gid) == 0;
    return fchmod(fileno(to), facts.st_mode & 0777U) == 0;
}

bool sync_file(std::FILE *file) {
#ifdef F_FULLFSYNC
    // On macOS, fsync leaves the data in the drive's cache. Not every file system has this.
    if (fcntl(fileno(file), F_FULLFSYNC) == 0) {
        return true;
    }
#endif
    return fsync(fileno(file)) == 0;
}

bool move_over(const Path &from, const Path &to) {
    return std::rename(from.c_str(), to.c_str()) == 0;
}

bool sync_folder(const Path &folder) {
    const File file = open_file(folder, O_RDONLY, "rb");
    return file && (sync_file(file.get()) || errno == EINVAL);
}

#endif

void check(bool succeeded, const char *action, const Path &path, const char *remedy) {
    if (!succeeded) {
        const std::string cause = std::generic_category().message(errno);
        fail(SPECULATIVE_ERROR_FILE, "cannot ", action, " ", utf8(path), ": ", cause, "; ", remedy);
    }
}

void check_read(bool succeeded, const Path &path) {
    check(succeeded, "read the lookup cache", path, "check its path and permissions");
}

void check_saved(bool succeeded, const Path &path) {
    check(succeeded, "write", path, "the file is as it was, so put that right and try again");
}

// Opening a pipe would wait for a writer, and a device must never be replaced.
void check_regular(const Path &path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    require(!fs::exists(status) || fs::is_regular_file(status), SPECULATIVE_ERROR_FILE, utf8(path),
            " is not a regular file; give the path of one");
}

Path with_suffix(Path path, const char *suffix) {
    return path += suffix;
}

} // namespace

std::string utf8(const Path &path) {
    const std::u8string text = path.u8string();
    return {text.begin(), text.end()};
}

Path real_path(const std::string &name) {
    try {
        Path path = fs::weakly_canonical(fs::absolute(std::u8string(name.begin(), name.end())));
        // That leaves a link to a file which is yet to be made.
        for (int n = 0; n < kMostLinks && fs::is_symlink(path); ++n) {
            path = fs::weakly_canonical(path.parent_path() / fs::read_symlink(path));
        }
        return path;
    } catch (const fs::filesystem_error &error) {
        fail(SPECULATIVE_ERROR_FILE, "cannot reach ", name, ": ", error.code().message(),
             "; check its path and permissions");
    }
}

bool may_exist(const Path &path) {
    std::error_code error;
    return fs::exists(path, error) || error;
}

void check_replaceable(const Path &path) {
    check(may_write(path.parent_path() / "."), "write in", path.parent_path(),
          "choose a folder that exists and that you may write to");
    check(!may_exist(path) || may_write(path), "write", path,
          "make it writable, or name another file");
    check_regular(path);
}

InputFile::InputFile(const Path &path) : path_(path) {
    check_regular(path);
    file_ = open_file(path, O_RDONLY, "rb");
    check_read(file_ && measure(file_.get(), size_), path);
}

void InputFile::read(void *bytes, size_t n_bytes) {
    const bool whole = std::fread(bytes, 1, n_bytes, file_.get()) == n_bytes;
    check_read(std::ferror(file_.get()) == 0, path_);
    require(whole, SPECULATIVE_ERROR_FILE, "the lookup cache ", utf8(path_),
            " shrank as it was read; try again once nothing else is writing it");
}

FileLock::FileLock(const Path &path) : path_(with_suffix(path, ".lock")) {
    check_replaceable(path);
    const auto deadline = std::chrono::steady_clock::now() + kLockPatience;
    for (;; std::this_thread::sleep_for(kLockInterval)) {
        file_ = open_file(path_, O_RDWR | O_CREAT, "r+b", kAnyone);
        if (file_ && try_lock(file_.get())) {
            return;
        }
        check(file_ && errno == EWOULDBLOCK, "lock", path_,
              "the file is as it was, so put that right and try again");
        require(std::chrono::steady_clock::now() < deadline, SPECULATIVE_ERROR_FILE,
                "another process has held ", utf8(path_), " for ", kLockPatience.count(),
                " s; save again once it has finished");
    }
}

FileLock::~FileLock() {
    std::error_code ignored;
    fs::remove(path_, ignored);
}

Replacement::Replacement(const Path &path, bool is_private)
    : path_(path), lock_(path), temporary_(with_suffix(path, ".saving")) {
    std::error_code ignored;
    fs::remove(temporary_, ignored); // left by a process that was killed
    file_ = open_file(temporary_, O_WRONLY | O_CREAT | O_EXCL, "wb",
                      is_private || may_exist(path) ? kOwnerOnly : kAnyone);
    check_saved(file_ != nullptr, path_);
}

Replacement::~Replacement() {
    file_.reset();
    std::error_code ignored;
    fs::remove(temporary_, ignored);
}

void Replacement::write(const void *bytes, size_t n_bytes) {
    check_saved(n_bytes == 0 || std::fwrite(bytes, 1, n_bytes, file_.get()) == n_bytes, path_);
}

void Replacement::commit() {
    check_saved(std::fflush(file_.get()) == 0 && copy_permissions(path_, file_.get()) &&
                    sync_file(file_.get()) && std::fclose(file_.release()) == 0 &&
                    move_over(temporary_, path_),
                path_);
}

void sync_folder_of(const Path &path) {
    check(sync_folder(path.parent_path()), "sync the folder of", path,
          "it was written, but a loss of power could undo that");
}

int process_id() {
#ifdef _WIN32
    return _getpid();
#else
    return getpid();
#endif
}

std::string machine_name() {
    std::array<char, 256> name{};
#ifdef _WIN32
    DWORD size = name.size();
    GetComputerNameA(name.data(), &size);
#else
    gethostname(name.data(), name.size() - 1);
#endif
    return name.data();
}

void prefer_huge_pages([[maybe_unused]] void *memory, [[maybe_unused]] size_t n_bytes) {
#ifdef MADV_HUGEPAGE
    // Faults on small pages take longer than reading the file into them does.
    constexpr size_t kHugePage = size_t{2} << 20U;
    if (std::align(kHugePage, kHugePage, memory, n_bytes) != nullptr) {
        madvise(memory, n_bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
    }
#endif
}

} // namespace speculative

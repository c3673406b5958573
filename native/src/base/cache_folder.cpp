#include "base/cache_folder.h"

#include <cstdlib>

namespace speculative {
namespace {

namespace fs = std::filesystem;

// As Python's platformdirs has it.
Path users_folder() {
    const auto under = [](const char *variable, const char *rest) {
        const char *base = std::getenv(variable); // NOLINT(concurrency-mt-unsafe)
        return base != nullptr && Path(base).is_absolute() ? Path(base) / rest : Path();
    };
#ifdef _WIN32
    return under("LOCALAPPDATA", "speculative-llama/Cache");
#else
    const Path chosen = under("XDG_CACHE_HOME", "speculative-llama");
#ifdef __APPLE__
    return chosen.empty() ? under("HOME", "Library/Caches/speculative-llama") : chosen;
#else
    return chosen.empty() ? under("HOME", ".cache/speculative-llama") : chosen;
#endif
#endif
}

template <typename Attempt>
auto or_nothing(const Path &folder, const Attempt &attempt) -> decltype(attempt()) {
    try {
        return folder.empty() ? decltype(attempt())() : attempt();
    } catch (const std::runtime_error &) {
        return decltype(attempt())();
    }
}

} // namespace

CacheFolder::CacheFolder(const char *path)
    : path_(path == nullptr ? users_folder()
                            : Path(std::u8string(path, path + std::strlen(path)))) {}

Path CacheFolder::prepare(const std::string &name) const {
    Path path = fs::absolute(path_ / name);
    fs::create_directories(path.parent_path());
    return path;
}

Bytes CacheFolder::read(const std::string &name, std::optional<std::chrono::days> lifetime) const {
    return or_nothing(path_, [&] {
        const Path path = path_ / name;
        if (lifetime && fs::last_write_time(path) < fs::file_time_type::clock::now() - *lifetime) {
            return Bytes();
        }
        InputFile file(path);
        Bytes bytes(file.size());
        if (!bytes.empty()) {
            file.read(bytes.data(), bytes.size());
        }
        return bytes;
    });
}

void CacheFolder::write(const std::string &name, ByteSpan bytes) const {
    or_nothing(path_, [&] {
        Replacement file(prepare(name), false);
        file.write(bytes.data(), bytes.size());
        file.commit();
    });
}

std::unique_ptr<FileLock> CacheFolder::lock(const std::string &name) const {
    return or_nothing(path_, [&] { return std::make_unique<FileLock>(prepare(name)); });
}

} // namespace speculative

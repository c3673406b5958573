#include "kernel/ggml/memory.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <optional>

namespace speculative::kernel {
namespace {

// The number after a word of a file; with no word, the one that starts it.
std::optional<size_t> number_in(const std::string &path, const std::string &after = "") {
    std::ifstream file(path);
    for (std::string word; word != after && file >> word;) {
    }
    size_t number = 0;
    return file >> number ? std::optional(number) : std::nullopt;
}

struct Controller {
    const char *prefix; // of its line in /proc/self/cgroup, after the number
    const char *mount;
    const char *limit;
    const char *used; // in memory.stat
};

constexpr Controller kControllers[] = {
    {"::", "/sys/fs/cgroup", "/memory.max", "anon"},
    {":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "total_rss"}};

// Any group above may have a limit. In a container the group's own folder is the topmost.
size_t room_in(const std::string &root, const Controller &controller, std::string group) {
    size_t room = SIZE_MAX;
    for (group += '/'; !group.empty();) {
        group.erase(group.rfind('/'));
        const std::string folder = (root + controller.mount).append(group);
        if (const auto limit = number_in(folder + controller.limit)) {
            const size_t used = number_in(folder + "/memory.stat", controller.used).value_or(0);
            room = std::min(room, *limit - std::min(*limit, used));
        }
    }
    return room;
}

} // namespace

size_t available_memory(const std::string &root) {
    size_t available = 1024 * number_in(root + "/proc/meminfo", "MemAvailable:").value_or(0);
    std::ifstream groups(root + "/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
        for (const Controller &controller : kControllers) {
            if (const size_t at = line.find(controller.prefix + std::string("/"));
                at != std::string::npos) {
                const std::string group = line.substr(line.find('/', at));
                available = std::min(available, room_in(root, controller, group));
            }
        }
    }
    return available;
}

} // namespace speculative::kernel

// Files that are replaced in one step, or not at all.

#include "../check.h"
#include "host.h"

#include <filesystem>

ACTION(replace_a_file, 2) {
    const auto size_on_disk = [] {
        return std::filesystem::exists("output") ? std::filesystem::file_size("output") : 0;
    };
    const uintmax_t old_size = size_on_disk();
    speculative_output *output = nullptr;
    const uint32_t flags = host.spoil() ? 1U << 31U : host.dice.below(2);
    if (!CALL(host, true, speculative_output_init, host.pointer("output"), flags,
              host.pointer(&output))) {
        return;
    }
    const uint8_t bytes[] = {1, 2, 3};
    const int32_t rows[] = {5, 6, -1, -1, 7, 1, 5, 6, -1, -1, 8, 2};
    uintmax_t size = 0;
    if (CALL(host, true, speculative_output_write, host.pointer(output), host.pointer(bytes), 3)) {
        size += sizeof bytes;
    }
    if (CALL(host, true, speculative_output_write_counts, host.pointer(output), host.pointer(rows),
             2)) {
        size += 9 * sizeof(int32_t);
    }
    const bool is_replaced =
        host.dice.one_in(2) && CALL(host, true, speculative_output_commit, host.pointer(output));
    CHECK(!is_replaced || !CALL(host, false, speculative_output_write, output, bytes, 3));
    speculative_output_free(output);
    CHECK(size_on_disk() == (is_replaced ? size : old_size));
}

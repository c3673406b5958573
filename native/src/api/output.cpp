// Exported functions that write files.

#include "api/exclusive.h"
#include "store/ngram/record_writer.h"

#include <utility>

using namespace speculative;

struct speculative_output {
    Replacement &open_file() {
        if (!file) {
            fail(SPECULATIVE_ERROR_CALL_ORDER, "the output is committed; free it");
        }
        return *file;
    }

    Path path;
    std::unique_ptr<Replacement> file;
    std::atomic<bool> busy{false};
};

speculative_status speculative_output_init(const char *path, uint32_t flags,
                                           speculative_output **output) {
    return barrier([&] {
        not_null(output, "output");
        check_flags(flags, SPECULATIVE_OUTPUT_PRIVATE);
        const Path real = real_path(not_null(path, "path"));
        *output = new speculative_output{real, std::make_unique<Replacement>(real, flags != 0)};
    });
}

speculative_status speculative_output_write(speculative_output *output, const uint8_t *bytes,
                                            uint64_t n_bytes) {
    return with_handle(output, [&](speculative_output &self) {
        self.open_file().write(array_of(bytes, n_bytes, "bytes").data(), n_bytes);
    });
}

speculative_status speculative_output_write_counts(speculative_output *output, const int32_t *rows,
                                                   uint64_t n_rows) {
    return with_handle(output, [&](speculative_output &self) {
        RecordWriter writer(self.open_file());
        for (const int32_t *row = array_of(rows, n_rows, "rows").data(); n_rows-- > 0;
             row += kMaxOrder + 2) {
            writer.add({row[0], row[1], row[2], row[3]}, {row[4], static_cast<uint32_t>(row[5])});
        }
        writer.flush();
    });
}

speculative_status speculative_output_commit(speculative_output *output) {
    return with_handle(output, [](speculative_output &self) {
        self.open_file();
        std::exchange(self.file, nullptr)->commit();
        sync_folder_of(self.path);
    });
}

void speculative_output_free(speculative_output *output) {
    delete output;
}

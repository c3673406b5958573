#pragma once

#include <cstddef>
#include <ggml.h>

struct ggml_compute_params;

namespace speculative::kernel {

// One of ggml's threads, as it runs an operation together with the others.
class ThreadContext {
  public:
    explicit ThreadContext(const ggml_compute_params &params);

    size_t index() const { return index_; }
    size_t size() const { return size_; }

    // The work buffer that all share, aligned. Ask for kAlignment more bytes than are needed.
    static constexpr size_t kAlignment = 64;
    char *workspace() const { return workspace_; }

    // Waits for all threads. Each then has job number index(), and claims further ones.
    void start_jobs() const;
    size_t claim_job() const;

  private:
    size_t index_;
    size_t size_;
    char *workspace_;
    ggml_threadpool *pool_;
};

constexpr size_t divide_up(size_t total, size_t part) {
    return (total + part - 1) / part;
}

struct Run {
    size_t begin, end;
};

// Each round of jobs takes half of the items that are left. So the threads finish together even if
// some are slower, yet seldom meet at the counter, which stalls them.
inline Run run_of_job(size_t job, size_t n_threads, size_t n_items) {
    size_t begin = 0;
    size_t length = divide_up(n_items, 2 * n_threads);
    for (; job >= n_threads && length > 1; job -= n_threads) {
        begin += length * n_threads;
        length = divide_up(n_items - begin, 2 * n_threads);
    }
    begin += job * length;
    return {begin, begin + length};
}

// Shares items among the threads. It calls visit(item, next), where `next` is the item that this
// thread will take after it, or `item` again.
template <typename Visit>
void share_items(const ThreadContext &thread, size_t n_items, const Visit &visit) {
    thread.start_jobs();
    Run run = run_of_job(thread.index(), thread.size(), n_items);
    while (run.begin < n_items) {
        const size_t item = run.begin++;
        if (run.begin == run.end) {
            run = run_of_job(thread.claim_job(), thread.size(), n_items);
        }
        visit(item, run.begin < n_items ? run.begin : item);
    }
}

} // namespace speculative::kernel

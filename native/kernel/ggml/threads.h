#pragma once

#include <cstddef>
#include <cstdint>
#include <ggml.h>

struct ggml_compute_params;

namespace speculative::kernel {

using NodeFunction = void (*)(const ggml_compute_params *, ggml_tensor *);

struct Run {
    size_t begin, end;
};

// One of ggml's threads, as it runs an operation together with the others.
class ThreadContext {
  public:
    explicit ThreadContext(const ggml_compute_params &params);

    size_t index() const { return index_; }
    size_t size() const { return size_; }

    // The work buffer that all share, aligned. Ask for kAlignment more bytes than are needed.
    static constexpr size_t kAlignment = 64;
    char *workspace() const { return workspace_; }

    // This thread's even share of some items.
    Run share_of(size_t n_items) const {
        return {n_items * index_ / size_, n_items * (index_ + 1) / size_};
    }

    void wait_for_all() const;

    // With a part of the workspace, and unless the task is shared, as if no other thread were
    // there.
    ThreadContext for_task(size_t offset, size_t n_bytes, bool is_shared) const {
        ThreadContext part = *this;
        part.workspace_ += offset;
        part.n_bytes_ = n_bytes;
        part.size_ = is_shared ? size_ : 1;
        return part;
    }
    void run(NodeFunction function, ggml_tensor &node) const;

    // A thread starts with job number index(), and claims another for each that it gets. The
    // counter starts at 0 and the last claim leaves it so, which saves a barrier for setting it.
    template <typename IsJob>
    size_t claim_job(int32_t &counter, const IsJob &is_job) const {
        const size_t n_earlier = __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED);
        if (!is_job(n_earlier + 1)) {
            __atomic_store_n(&counter, 0, __ATOMIC_RELAXED);
        }
        return size_ + n_earlier;
    }

  private:
    size_t index_;
    size_t size_;
    char *workspace_;
    size_t n_bytes_;
    ggml_threadpool *pool_;
};

constexpr size_t divide_up(size_t total, size_t part) {
    return (total + part - 1) / part;
}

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

// Shares items among the threads. It calls visit(place, next) with what
// locate(item) gives for an item, and for the one that this thread will take after it, if any.
template <typename Locate, typename Visit>
void share_items(const ThreadContext &thread, int32_t &counter, size_t n_items,
                 const Locate &locate, const Visit &visit) {
    const auto run_of = [&](size_t job) { return run_of_job(job, thread.size(), n_items); };
    const auto is_job = [&](size_t job) { return run_of(job).begin < n_items; };
    Run run = run_of(thread.index());
    if (run.begin >= n_items) {
        return;
    }
    for (auto next = locate(run.begin); run.begin < n_items;) {
        const auto place = next;
        if (++run.begin == run.end) {
            run = run_of(thread.claim_job(counter, is_job));
        }
        if (run.begin < n_items) {
            next = locate(run.begin);
        }
        visit(place, next);
    }
}

} // namespace speculative::kernel

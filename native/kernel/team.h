#pragma once

#include <cstddef>
#include <ggml.h>

struct ggml_compute_params;

namespace speculative::kernel {

// One of ggml's threads, as it runs an operation together with the others.
class Team {
  public:
    explicit Team(const ggml_compute_params &params);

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

// Shares items among the threads, `run` at a time, and calls visit(item, next), where `next` is the
// item that this thread will take after it, or `item` again.
template <typename Visit>
void share_items(const Team &team, size_t n_items, size_t run, const Visit &visit) {
    team.start_jobs();
    size_t item = team.index() * run;
    while (item < n_items) {
        const size_t next = (item + 1) % run != 0 ? item + 1 : team.claim_job() * run;
        visit(item, next < n_items ? next : item);
        item = next;
    }
}

// Short enough that threads finish together, long enough that they seldom meet at the counter.
inline size_t run_length(const Team &team, size_t n_items) {
    constexpr size_t kRunsPerThread = 64;
    return divide_up(n_items, kRunsPerThread * team.size());
}

} // namespace speculative::kernel

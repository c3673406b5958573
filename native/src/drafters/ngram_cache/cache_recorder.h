#pragma once

#include "drafters/drafter.h"
#include "drafters/ngram_cache/caches.h"

namespace speculative {

// Tells the caches what each sequence sees. It never guesses, and stands before all that do.
class CacheRecorder : public Drafter {
  public:
    explicit CacheRecorder(Caches &caches) : caches_(caches) {}

    size_t max_draft() const override { return 0; }

    void enter_scope(SeqId seq, const SharedScope &scope) override {
        caches_.enter_scope(seq, scope);
    }

    void open_request(SeqId seq, const Request &request) override {
        caches_.allow_saving(seq, request.may_be_saved);
    }

    void close_request(SeqId seq, const Tokens &history) override { caches_.note(seq, history); }

    void restart(SeqId seq, const Tokens &history, size_t /*n_kept*/) override {
        caches_.note(seq, history);
        caches_.watch(seq, false); // the next text may be there for another request
    }

    void observe(const Batch &batch) override {
        for_each_run(batch, [&](std::span<const Row> rows) { caches_.watch(rows[0].seq, true); });
    }

    void draft(const DraftRequest &request, Draft & /*draft*/) override {
        caches_.watch(request.seq, true);
        caches_.generating(request.seq, request.history.size());
    }

  private:
    Caches &caches_;
};

} // namespace speculative

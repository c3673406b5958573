#pragma once

#include "adapter.h"

#include "../include/speculative.h"

namespace adapter {

// The server's loop as the handle sees it. The server owns the target's memory, so whatever fails
// here costs only drafts: a sequence that is out of step begins again at its next draft.
class Steps {
  public:
    // `may_decode` lets the handle decode a lone slot's steps, which may then be trees.
    Steps(speculative_handle *handle, llama_context *target, size_t n_slots, bool may_decode);

    void begin(llama_seq_id seq, const task_params &task, const speculative_request &request);
    common_speculative_draft_params &draft_params(llama_seq_id seq, int32_t room);
    void draft(size_t n_busy_slots);
    // Returns false if the server is to decode its batch itself.
    bool decode(const common_batch &batch);
    void report(const common_batch &batch);
    llama_tokens sample(common_sampler *sampler, const std::vector<int> &rows,
                        const llama_tokens &guesses);
    void accept(llama_seq_id seq, size_t n_accepted);

  private:
    struct Slot {
        common_speculative_draft_params wanted{};
        int32_t most_guesses = 0; // that fit its context
        bool may_draft = false;
        bool may_branch = false;
        llama_pos n_known = -1;     // of its tokens, by the handle; -1 if out of step
        llama_pos verified_at = -1; // the position of a step whose draft awaits its accept
        bool is_replaying = false;  // from the server's checkpoint, for want of a rollback
    };

    // A step that the handle decodes. The server takes its guesses for a chain.
    struct Tree {
        llama_seq_id seq;
        std::vector<int32_t> parents;
        bool is_decoded = false;
        uint32_t last_right_row = 0;
    };

    bool catch_up(llama_seq_id seq);
    void draft_for(llama_seq_id seq, bool is_alone);
    bool note_replays(const common_batch &batch);
    void note_step(llama_seq_id seq, llama_pos position, size_t n_rows);

    speculative_handle *handle_;
    llama_context *target_;
    bool may_decode_;
    size_t most_guesses_;
    size_t most_busy_slots_;
    std::vector<Slot> slots_;
    std::optional<Tree> tree_;
};

} // namespace adapter

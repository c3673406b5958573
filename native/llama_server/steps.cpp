#include "steps.h"

#include "choices.h"

#include <algorithm>
#include <log.h>

namespace adapter {
namespace {

bool succeeds(speculative_status status) {
    if (status != SPECULATIVE_OK) {
        LOG_DBG("speculative: %s\n", speculative_last_error());
    }
    return status == SPECULATIVE_OK;
}

} // namespace

Steps::Steps(speculative_handle *handle, llama_context *target, size_t n_slots, bool may_decode)
    : handle_(handle), target_(target), may_decode_(may_decode),
      // The server aborts if the steps of all slots outgrow its batch.
      most_guesses_(std::min<size_t>(most_guesses(),
                                     std::max<size_t>(llama_n_batch(target) / n_slots, 1) - 1)),
      // Among three sequences, llama.cpp can move a recurrent state without its snapshots.
      most_busy_slots_(llama_n_rs_seq(target) > 0 ? 2 : n_slots), slots_(n_slots) {}

void Steps::begin(llama_seq_id seq, const task_params &task, const speculative_request &request) {
    // The server reports probabilities from the rows of a chain, and only those before sampling.
    const bool wants_odds = task.sampling.n_probs > 0;
    Slot &slot = slots_[seq] = {};
    slot.may_draft = succeeds(speculative_set_request(handle_, seq, &request)) &&
                     !(wants_odds && task.post_sampling_probs);
    slot.may_branch = !wants_odds && !task.sampling.backend_sampling;
}

// If a step fills the context, the server drops all but the first of its tokens.
common_speculative_draft_params &Steps::draft_params(llama_seq_id seq, int32_t room) {
    slots_[seq].most_guesses = std::max(room - 3, 0);
    return slots_[seq].wanted;
}

// An image's positions have no tokens. Only their number matters, so they go first.
bool Steps::catch_up(llama_seq_id seq) {
    Slot &slot = slots_[seq];
    const llama_tokens &text = *slot.wanted.prompt;
    if (slot.n_known != slot.wanted.pos0 && text.size() <= static_cast<size_t>(slot.wanted.pos0)) {
        llama_tokens tokens(slot.wanted.pos0 - text.size(), LLAMA_TOKEN_NULL);
        tokens.insert(tokens.end(), text.begin(), text.end());
        const bool has_begun =
            succeeds(speculative_begin(handle_, seq, tokens.data(), tokens.size()));
        slot.n_known = has_begun ? slot.wanted.pos0 : -1;
        slot.verified_at = -1;
    }
    return slot.n_known == slot.wanted.pos0;
}

void Steps::draft_for(llama_seq_id seq, bool is_alone) {
    const common_speculative_draft_params &wanted = slots_[seq].wanted;
    llama_tokens &guesses = *wanted.result;
    guesses.resize(
        std::min<size_t>(most_guesses_, std::min(wanted.n_max, slots_[seq].most_guesses)));
    uint32_t count = 0;
    if (is_alone && may_decode_ && slots_[seq].may_branch) {
        std::vector<int32_t> parents(guesses.size());
        if (succeeds(speculative_draft_tree(handle_, seq, wanted.id_last, guesses.data(),
                                            parents.data(), guesses.size(), &count))) {
            parents.resize(count);
            tree_ = {seq, std::move(parents)};
        }
    } else {
        succeeds(speculative_draft(handle_, seq, wanted.id_last, guesses.data(), guesses.size(),
                                   &count));
    }
    guesses.resize(count);
}

void Steps::draft(size_t n_busy_slots) {
    tree_.reset();
    for (llama_seq_id seq = 0; static_cast<size_t>(seq) < slots_.size(); ++seq) {
        if (std::exchange(slots_[seq].wanted.drafting, false) && slots_[seq].may_draft &&
            slots_[seq].most_guesses > 0 && n_busy_slots <= most_busy_slots_ && catch_up(seq)) {
            draft_for(seq, n_busy_slots == 1);
        }
    }
}

bool Steps::decode(const common_batch &batch) {
    if (tree_ && !tree_->is_decoded && batch.tokens.size() == tree_->parents.size() + 1 &&
        !batch.has_embd() && succeeds(speculative_decode_draft(handle_, tree_->seq))) {
        return tree_->is_decoded = true;
    }
    // A tree that was not decoded is still a chain of guesses, if a poor one.
    tree_.reset();
    return false;
}

// Returns whether the batch repeats a step that the handle has already had.
bool Steps::note_replays(const common_batch &batch) {
    bool has_replay = false;
    llama_seq_id last = -1;
    for (const common_batch::token &row : batch.tokens) {
        Slot &slot = slots_[row.seq_id];
        if (std::exchange(last, row.seq_id) != row.seq_id && slot.verified_at >= 0) {
            slot.is_replaying = row.pos[0] == slot.verified_at && row.id == slot.wanted.id_last;
            has_replay = has_replay || slot.is_replaying;
            if (!slot.is_replaying) { // its request was cancelled
                accept(row.seq_id, 0);
            }
        }
    }
    return has_replay;
}

void Steps::note_step(llama_seq_id seq, llama_pos position, size_t n_rows) {
    Slot &slot = slots_[seq];
    const bool is_step = slot.n_known == position && slot.wanted.pos0 == position;
    slot.n_known = is_step ? position + 1 : -1;
    slot.verified_at = is_step && n_rows > 1 ? position : -1;
}

void Steps::report(const common_batch &batch) {
    if (tree_) {
        note_step(tree_->seq, batch.tokens[0].pos[0], batch.tokens.size());
        return;
    }
    std::vector<int32_t> tokens, positions, seqs;
    std::vector<int8_t> outputs;
    for (const common_batch::token &row : batch.tokens) {
        // An image, or a sequence that the server has for another purpose than a slot.
        if (row.embd.data != nullptr || static_cast<size_t>(row.seq_id) >= slots_.size()) {
            return;
        }
        tokens.push_back(row.id);
        positions.push_back(row.pos[0]);
        seqs.push_back(row.seq_id);
        outputs.push_back(row.output ? 1 : 0);
    }
    const speculative_batch rows{sizeof rows,   static_cast<uint32_t>(tokens.size()),
                                 tokens.data(), positions.data(),
                                 seqs.data(),   outputs.data()};
    const bool is_taken =
        !note_replays(batch) && succeeds(speculative_process_batch(handle_, &rows));
    for (size_t first = 0, n_rows = 0; first < seqs.size(); first += n_rows) {
        n_rows = std::count(seqs.begin() + static_cast<ptrdiff_t>(first), seqs.end(), seqs[first]);
        if (is_taken) {
            note_step(seqs[first], positions[first], n_rows);
        } else {
            slots_[seqs[first]].n_known = -1;
        }
    }
}

llama_tokens Steps::sample(common_sampler *sampler, const std::vector<int> &rows,
                           const llama_tokens &guesses) {
    if (!tree_) {
        return common_sampler_sample_and_accept_n(sampler, target_, rows, guesses);
    }
    llama_tokens sampled;
    // A guess stands after its parent, so one pass follows the path.
    for (size_t guess = 0; guess <= guesses.size(); ++guess) {
        const auto row = static_cast<int32_t>(tree_->last_right_row);
        if (guess == tree_->last_right_row) {
            sampled.push_back(common_sampler_sample(sampler, target_, row));
            common_sampler_accept(sampler, sampled.back(), true);
        }
        if (guess < guesses.size() && tree_->parents[guess] + 1 == row &&
            guesses[guess] == sampled.back()) {
            tree_->last_right_row = guess + 1;
        }
    }
    return sampled;
}

void Steps::accept(llama_seq_id seq, size_t n_accepted) {
    Slot &slot = slots_[seq];
    if (tree_) {
        // This moves the right guesses into the slot's sequence, which nothing else can do.
        check(speculative_accept(handle_, seq, tree_->last_right_row));
    } else if (slot.verified_at >= 0) {
        // A replay ends with the token that was sampled in place of the first wrong guess.
        const size_t n_right = n_accepted - (slot.is_replaying && n_accepted > 0 ? 1 : 0);
        slot.n_known = succeeds(speculative_accept(handle_, seq, n_right)) ? slot.n_known : -1;
    } else {
        slot.n_known = -1;
    }
    slot.n_known += slot.n_known >= 0 ? static_cast<llama_pos>(n_accepted) : 0;
    slot.verified_at = -1;
    slot.is_replaying = false;
}

} // namespace adapter

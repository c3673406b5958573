#pragma once

#include "models.h"

#include <speculative.h>

// Calls a function of the ABI that returns a status, and gives whether it succeeded. It must
// succeed if `valid`, unless an argument was spoiled: then it must fail.
#define CALL(host, valid, function, ...) (host).judge(#function, function(__VA_ARGS__), valid)

using Tally = std::map<std::string, uint64_t>;

// What a host knows of one sequence.
struct Sequence {
    Tokens text;
    bool begun = false;
    // False once the host has lied about it or lost track of it; then it may give any logits.
    bool trusted = true;
    Tokens drafted;  // a token and its draft, which the host has yet to decode
    Tokens verified; // a decoded draft that waits for its accept
};

// One round's contexts and handle, as a careless host sees them.
struct Host {
    Host(uint32_t seed, Models &all_models, Tally &counts)
        : dice(seed), models(all_models), tally(counts) {}
    ~Host() {
        speculative_free(made);
        speculative_predictor_free(predictor);
        speculative_corpora_free(corpora);
    }

    Dice dice;
    Models &models;
    Tally &tally;
    bool tracing = false;
    uint64_t n_calls = 0;

    std::string target_name;
    std::string model_kind; // that the draft context is for, or empty
    llama_context_params params{};
    llama_context_ptr target;
    llama_context_ptr draft;
    speculative_handle *made = nullptr;
    speculative_predictor *predictor = nullptr;
    speculative_corpora *corpora = nullptr;
    std::map<std::string, std::vector<uint8_t>> indexes; // that the corpora borrow, by id
    speculative_status status = SPECULATIVE_OK;          // of the last call

    std::vector<Sequence> sequences;
    int32_t seq = 0;            // the sequence that the next action is about
    int32_t logits_of = -1;     // the sequence whose logits the driver must still have
    bool logits_vouched = true; // false after a begin that passed off other logits as current
    bool has_driven = false;    // since the last settle
    std::vector<Row> last_batch;
    std::vector<uint8_t> saved_state;

    Sequence &current() { return sequences[seq]; }
    size_t n_held(int32_t id) const;
    size_t n_outputs() const;
    // Whether the sequence is trusted and has no draft to accept.
    bool is_ready() { return current().trusted && current().verified.empty(); }
    // Whether no sequence can have a draft to accept.
    bool is_between_steps() const;
    void drop_drafts();
    void lose_track(int32_t id);

    // Arguments, each of which is now and then spoiled.
    bool spoil();
    speculative_handle *handle() { return pointer(made); }
    int32_t seq_id();
    const int32_t *tokens(const Tokens &values);
    const char *scope() { return dice.pick({"", "", "a", "b", "\xff"}); }
    speculative_request *request();

    template <typename T>
    T *pointer(T *value) {
        return spoil() ? nullptr : value;
    }

    template <typename Struct>
    Struct *sized(Struct &value) {
        value.struct_size = spoil() ? dice.below(8) : sizeof(Struct);
        return pointer(&value);
    }

    bool judge(const char *function, speculative_status result, bool valid);
    // Counts a call of a function that returns no status.
    void count(const char *function);
    // The target's logits at `row` must be plain's after `text`.
    void check_logits(int32_t id, const Tokens &text, int32_t row);

  private:
    bool is_crowded() const;

    bool spoiled_ = false;
    Tokens argument_;
    speculative_request request_{};
    Tokens prediction_;
};

// Something that a host does. Defining one is all it takes to have it done.
struct Action {
    Action(size_t weight, void (*run)(Host &));
    // Each action, as often as its weight.
    static std::vector<void (*)(Host &)> &all();
};

#define ACTION(name, weight)                                                                       \
    static void name(Host &host);                                                                  \
    static const Action name##_action(weight, name);                                               \
    static void name(Host &host)

// Picks models and makes their contexts and a handle. Returns false if they were refused.
bool set_up(Host &host);
void replace_corpora(Host &host);
// Begins the current sequence with the first `n_kept` tokens of its text.
void begin_with(Host &host, size_t n_kept);
// Does not return before a settle has succeeded.
void settle(Host &host);

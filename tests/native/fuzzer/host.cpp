#include "host.h"

#include "../check.h"

#include <algorithm>
#include <cmath>
#include <utility>

Action::Action(size_t weight, void (*run)(Host &)) {
    all().insert(all().end(), weight, run);
}

std::vector<void (*)(Host &)> &Action::all() {
    static std::vector<void (*)(Host &)> actions;
    return actions;
}

size_t Host::n_held(int32_t id) const {
    return llama_memory_seq_pos_max(llama_get_memory(target.get()), id) + 1;
}

size_t Host::n_outputs() const {
    const uint32_t n_batch = llama_n_batch(target.get());
    return params.n_outputs_max == 0 ? n_batch : std::min(params.n_outputs_max, n_batch);
}

bool Host::is_between_steps() const {
    return std::all_of(sequences.begin(), sequences.end(),
                       [](const Sequence &each) { return each.trusted && each.verified.empty(); });
}

void Host::drop_drafts() {
    for (Sequence &each : sequences) {
        each.drafted.clear();
    }
}

void Host::lose_track(int32_t id) {
    sequences[id].trusted = false;
    logits_of = -1;
}

bool Host::is_crowded() const {
    constexpr size_t kLongestText = 100;
    size_t n_cells = kLongestText;
    for (size_t id = 0; id < sequences.size(); ++id) {
        n_cells += std::max(n_held(id), sequences[id].text.size());
    }
    return n_cells > llama_n_ctx_seq(target.get());
}

bool Host::spoil() {
    const bool now = dice.one_in(50);
    spoiled_ = spoiled_ || now;
    return now;
}

int32_t Host::seq_id() {
    const auto past_the_last = static_cast<int32_t>(sequences.size());
    return spoil() ? dice.pick({-1, past_the_last, 256, INT32_MAX, INT32_MIN}) : seq;
}

const int32_t *Host::tokens(const Tokens &values) {
    if (values.empty()) {
        return nullptr;
    }
    // A fresh allocation of the exact size, so that reading past it is caught.
    argument_ = Tokens(values);
    if (spoil()) {
        argument_[dice.below(values.size())] = dice.pick({-2, kVocabulary, INT32_MAX, INT32_MIN});
    }
    return pointer(argument_.data());
}

speculative_request *Host::request() {
    request_.max_tokens = dice.pick({0U, 0U, 0U, 1U, 5U, 50U, UINT32_MAX});
    request_.temperature = spoil() ? dice.pick({NAN, INFINITY})
                                   : dice.pick({0.0F, 1.0F, 1.0F, 1.0F, -1.0F, 1e-38F, 3e38F});
    request_.seed = dice.below(4);
    request_.scope = dice.one_in(4) ? nullptr : scope();
    request_.flags = spoil() ? 1U << 31U : dice.pick({0, 0, 0, SPECULATIVE_REQUEST_PRIVATE});
    prediction_ = dice.text(dice.pick({0, 0, 3, 200}));
    request_.prediction = prediction_.data();
    request_.n_prediction = prediction_.size();
    const auto guide = [](void *, const int32_t *tokens, uint32_t n_tokens) {
        const int32_t answers[] = {-1, -1, -1, -2, 5, tokens[0], INT32_MAX, INT32_MIN};
        return answers[(static_cast<uint32_t>(tokens[n_tokens - 1]) + n_tokens) %
                       std::size(answers)];
    };
    request_.guide = dice.one_in(4) ? +guide : nullptr;
    return sized(request_);
}

void Host::count(const char *function) {
    ++tally[function];
    ++n_calls;
}

bool Host::judge(const char *function, speculative_status result, bool valid) {
    status = result;
    const bool spoiled = std::exchange(spoiled_, false);
    const bool ok = status == SPECULATIVE_OK;
    // A text with embeddings cannot be decoded again, which a recurrent state may need.
    const bool has_hole = std::any_of(sequences.begin(), sequences.end(), [](const Sequence &each) {
        return std::count(each.text.begin(), each.text.end(), -1) > 0;
    });
    const bool full = status == SPECULATIVE_ERROR_DECODE && target && (is_crowded() || has_hole);
    const bool right = ok ? !spoiled : spoiled || !valid || full;
    if (tracing || !right || status == SPECULATIVE_ERROR_INTERNAL) {
        std::fprintf(stderr, "%s, sequence %d of %zu tokens%s: %s\n", function, seq,
                     sequences.empty() ? 0 : current().text.size(), spoiled ? ", spoiled" : "",
                     ok ? "ok" : speculative_last_error());
    }
    CHECK(right && status != SPECULATIVE_ERROR_INTERNAL);
    CHECK(ok || *speculative_last_error() != '\0');
    count(function);
    tally[std::string("refused ") + function] += ok ? 0 : 1;
    if (status == SPECULATIVE_ERROR_DECODE) {
        for (size_t id = 0; id < sequences.size(); ++id) {
            lose_track(id);
        }
    }
    return ok;
}

void Host::check_logits(int32_t id, const Tokens &text, int32_t row) {
    constexpr float kRounding = 2e-3F;
    if (!sequences[id].trusted) {
        return;
    }
    CHECK(!text.empty());
    const float *ours = llama_get_logits_ith(target.get(), row);
    CHECK(ours != nullptr);
    const std::vector<float> &plain = models.plain_logits(target_name, id, text);
    for (int32_t token = 0; token < kVocabulary; ++token) {
        CHECK(std::abs(ours[token] - plain[token]) < kRounding);
    }
    ++tally["logits equal to plain's"];
}

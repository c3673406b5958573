#pragma once

// Some of these use the server's variables `slot`, `slots` and `batch`, which its calls do not
// pass.

#include "../adapter.h"

#include <algorithm>
#include <server-schema.h>

struct adapter_stopper {
    void operator()(common_speculative * /*token*/) const { adapter::stop(); }
};

namespace server_schema {
constexpr auto adapter_parse_request = adapter::parse_request;
}

#define common_init_from_params(params) adapter::load(params)
#define common_speculative_ptr std::unique_ptr<common_speculative, adapter_stopper>
#define common_speculative_n_max(...) adapter::most_guesses()
#define common_speculative_init(...) adapter::start()
#define eval_llama_cmpl_schema adapter_parse_request
#define common_speculative_begin(spec, seq, prompt) adapter::begin(seq, slot.task->params)
// With a draft, the server would leave out a step's audio.
#define common_speculative_get_draft_params(spec, seq)                                             \
    adapter::draft_params(seq, slot.audio_stream || !slot.inp_embd.empty()                         \
                                   ? 0                                                             \
                                   : slot.n_ctx - slot.prompt.n_tokens())
#define common_speculative_draft(spec)                                                             \
    adapter::draft(std::count_if(slots.begin(), slots.end(),                                       \
                                 [](const auto &each) { return each.is_processing(); }))
#define llama_process(context, type, staged) adapter::decode(context, type, staged, batch.view)
#define common_speculative_process(spec, batch) adapter::report(batch)
#define common_sampler_sample_and_accept_n adapter::sample
#define common_speculative_accept(spec, seq, count) adapter::accept(seq, count)
#define common_speculative_get_synth_probs(spec) adapter::synthetic_chances()

// The handle keeps its drafters' state in step by itself, and the server reports acceptance.
#define common_speculative_get_state(...) static_cast<void>(0)
#define common_speculative_set_state(...) static_cast<void>(0)
#define common_speculative_print_stats(...) static_cast<void>(0)
// The server takes it that whatever drafts has a model of its own.
#define llama_model_n_embd_inp(model) llama_model_n_embd_inp(model_tgt)

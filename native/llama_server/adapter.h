#pragma once

// What llama.cpp's server calls in place of its own functions: see redirections/. It has one model
// at a time, and calls these in turn.

#include <common.h>
#include <sampling.h>
#include <server-task.h>
#include <speculative.h>

namespace adapter {

// ---- Loading, in this order; all but the first again after a sleep ----

// Takes the choices about speculation out of `params`, so that the server makes no draft context.
common_params &take_choices(common_params &params);
int32_t most_guesses();
common_init_result_ptr load(common_params &params);
llama_context *make_context(llama_model *model, llama_context_params params);
// Gives a token that is not null, unless nothing is to be drafted.
common_speculative *start();
void stop();

// ---- Requests ----

task_params parse_request(const llama_vocab *vocab, const common_params &params,
                          const std::vector<llama_logit_bias> &end_biases, const json &request);
void begin(llama_seq_id seq, const task_params &task);

// ---- Steps ----

// The slot's context has `room` for so many more tokens; 0 if it is to get no draft.
common_speculative_draft_params &draft_params(llama_seq_id seq, int32_t room);
// So many slots will have rows in the batch, prompts included.
void draft(size_t n_busy_slots);
// `rows` are those of `batch`, which cannot be read.
int32_t decode(llama_context *context, llama_process_type type, llama_batch_ext *batch,
               const common_batch &rows);
bool report(const common_batch &batch);
llama_tokens sample(common_sampler *sampler, llama_context *context, const std::vector<int> &rows,
                    const llama_tokens &guesses);
void accept(llama_seq_id seq, size_t n_accepted);
const std::vector<double> &synthetic_chances();

} // namespace adapter

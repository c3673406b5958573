#pragma once

// Makes llama.cpp's objects as speculation wants them.

#include "speculative.h"

#include <llama-cpp.h>

namespace speculative {

// A context, and its model unless that belongs to another.
struct OwnedContext {
    llama_model_ptr model;
    llama_context_ptr context;
};

// Loads llama.cpp's backends, unless the host has.
void start_llama_cpp();

// Defaults that suit this machine, where llama.cpp's are those of a test.
llama_context_params usual_context_params();

// Attaches the kernel, and makes room for snapshots and branches as far as the batch allows.
// `needs` gets what was granted.
void prepare_context(llama_model *model, bool trees_are_asked_for, speculative_requirements &needs,
                     llama_context_params &params);

// Amends `needs.n_branch_seqs` for a loaded model.
uint32_t branches_worth_having(const llama_model *model, bool are_asked_for, uint32_t n_wanted);

// A context like the host's target, of its draft_path or else of the target's MTP layers.
OwnedContext make_draft(const speculative_host &host, bool is_mtp, const char *kernel);

} // namespace speculative

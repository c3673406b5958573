#pragma once

// This renames llama.h's declaration too.
#define llama_init_from_model adapter_make_context

// Generated from speculative.h by `python -m tools.abi generate`. Do not edit.
// clang-format off
#pragma once

#include "speculative.h"

#include <array>
#include <cstddef>

namespace speculative {

struct Declaration {
    const char *name;
    const char *text;
    uint32_t size;
};

inline constexpr std::array<Declaration, 104> declarations{{
    {"speculative_status", "typedef int32_t speculative_status;", 0},
    {"SPECULATIVE_OK", "#define SPECULATIVE_OK 0", 0},
    {"SPECULATIVE_ERROR_ARGUMENT", "#define SPECULATIVE_ERROR_ARGUMENT 1", 0},
    {"SPECULATIVE_ERROR_CALL_ORDER", "#define SPECULATIVE_ERROR_CALL_ORDER 2", 0},
    {"SPECULATIVE_ERROR_INCOMPATIBLE", "#define SPECULATIVE_ERROR_INCOMPATIBLE 3", 0},
    {"SPECULATIVE_ERROR_DECODE", "#define SPECULATIVE_ERROR_DECODE 4", 0},
    {"SPECULATIVE_ERROR_BUSY", "#define SPECULATIVE_ERROR_BUSY 5", 0},
    {"SPECULATIVE_ERROR_FILE", "#define SPECULATIVE_ERROR_FILE 6", 0},
    {"SPECULATIVE_ERROR_VERSION", "#define SPECULATIVE_ERROR_VERSION 7", 0},
    {"SPECULATIVE_ERROR_MEMORY", "#define SPECULATIVE_ERROR_MEMORY 8", 0},
    {"SPECULATIVE_ERROR_INTERNAL", "#define SPECULATIVE_ERROR_INTERNAL 9", 0},
    {"speculative_abi_version", "uint32_t speculative_abi_version(void);", 0},
    {"speculative_handshake", "speculative_status speculative_handshake(uint32_t, uint32_t);", 0},
    {"speculative_declaration", "const char *speculative_declaration(const char *);", 0},
    {"speculative_struct_size", "uint32_t speculative_struct_size(const char *);", 0},
    {"speculative_llama_commit", "const char *speculative_llama_commit(void);", 0},
    {"speculative_loaded_llama_commit", "const char *speculative_loaded_llama_commit(void);", 0},
    {"speculative_loaded_llama_path", "const char *speculative_loaded_llama_path(void);", 0},
    {"speculative_last_error", "const char *speculative_last_error(void);", 0},
    {"speculative_kind_name", "const char *speculative_kind_name(uint32_t);", 0},
    {"SPECULATIVE_OPTION_INTEGER", "#define SPECULATIVE_OPTION_INTEGER 0", 0},
    {"SPECULATIVE_OPTION_REAL", "#define SPECULATIVE_OPTION_REAL 1", 0},
    {"SPECULATIVE_OPTION_TEXT", "#define SPECULATIVE_OPTION_TEXT 2", 0},
    {"speculative_option_info", "typedef struct speculative_option_info { uint32_t struct_size; int32_t type; double minimum; double maximum; const char *key; const char *kinds; const char *choices; const char *default_value; } speculative_option_info;", sizeof(speculative_option_info)},
    {"speculative_option_count", "uint32_t speculative_option_count(void);", 0},
    {"speculative_option_describe", "speculative_status speculative_option_describe(uint32_t, speculative_option_info *);", 0},
    {"speculative_vocab_fingerprint", "speculative_status speculative_vocab_fingerprint(const struct llama_vocab *, uint64_t *);", 0},
    {"speculative_corpora", "typedef struct speculative_corpora speculative_corpora;", 0},
    {"speculative_corpora_init", "speculative_status speculative_corpora_init(const struct llama_vocab *, speculative_corpora **);", 0},
    {"speculative_corpora_add", "speculative_status speculative_corpora_add(speculative_corpora *, const char *, const uint8_t *, uint64_t);", 0},
    {"speculative_corpora_remove", "speculative_status speculative_corpora_remove(speculative_corpora *, const char *);", 0},
    {"speculative_corpus_info", "typedef struct speculative_corpus_info { uint64_t struct_size; uint64_t n_tokens; uint64_t n_documents; uint64_t n_bytes; const char *id; } speculative_corpus_info;", sizeof(speculative_corpus_info)},
    {"speculative_corpora_describe", "speculative_status speculative_corpora_describe(speculative_corpora *, uint32_t, speculative_corpus_info *);", 0},
    {"speculative_corpora_free", "void speculative_corpora_free(speculative_corpora *);", 0},
    {"speculative_config", "typedef struct speculative_config { uint32_t struct_size; uint32_t n_options; const char *kinds; const char * const *option_keys; const char * const *option_values; const char *kernel; } speculative_config;", sizeof(speculative_config)},
    {"SPECULATIVE_DRAFT_CONTEXT_NONE", "#define SPECULATIVE_DRAFT_CONTEXT_NONE 0", 0},
    {"SPECULATIVE_DRAFT_CONTEXT_DEFAULT", "#define SPECULATIVE_DRAFT_CONTEXT_DEFAULT 1", 0},
    {"SPECULATIVE_DRAFT_CONTEXT_MTP", "#define SPECULATIVE_DRAFT_CONTEXT_MTP 2", 0},
    {"speculative_requirements", "typedef struct speculative_requirements { uint32_t struct_size; int32_t draft_context; uint32_t n_rs_seq; uint32_t n_branch_seqs; const char *kernel; } speculative_requirements;", sizeof(speculative_requirements)},
    {"speculative_inspect", "speculative_status speculative_inspect(const speculative_config *, const char *, const char *, speculative_requirements *);", 0},
    {"speculative_attach_kernel", "speculative_status speculative_attach_kernel(struct llama_model *, const char *);", 0},
    {"speculative_inspect_model", "speculative_status speculative_inspect_model(const speculative_config *, const struct llama_model *, speculative_requirements *);", 0},
    {"speculative_prepare_context", "speculative_status speculative_prepare_context(const speculative_config *, struct llama_model *, speculative_requirements *, struct llama_context_params *);", 0},
    {"SPECULATIVE_HOST_CHECK_PROFILE", "#define SPECULATIVE_HOST_CHECK_PROFILE 1", 0},
    {"SPECULATIVE_HOST_STORE_PROFILE", "#define SPECULATIVE_HOST_STORE_PROFILE 2", 0},
    {"SPECULATIVE_HOST_DEFAULT_PRIOR", "#define SPECULATIVE_HOST_DEFAULT_PRIOR 4", 0},
    {"SPECULATIVE_HOST_MAKE_DRAFT", "#define SPECULATIVE_HOST_MAKE_DRAFT 8", 0},
    {"SPECULATIVE_HOST_OWN_ROLLBACK", "#define SPECULATIVE_HOST_OWN_ROLLBACK 16", 0},
    {"SPECULATIVE_HOST_MEASURE_AGAIN", "#define SPECULATIVE_HOST_MEASURE_AGAIN 32", 0},
    {"speculative_host", "typedef struct speculative_host { uint32_t struct_size; uint32_t n_outputs_max; struct llama_context *target; struct llama_context *draft; const char *profile; uint32_t n_branch_seqs; uint32_t reserved; speculative_corpora *corpora; uint64_t flags; const uint8_t *prior; uint64_t n_prior_bytes; const struct llama_model_params *model_params; const struct llama_context_params *context_params; const char *draft_path; const char *cache_folder; } speculative_host;", sizeof(speculative_host)},
    {"speculative_handle", "typedef struct speculative_handle speculative_handle;", 0},
    {"speculative_init", "speculative_status speculative_init(const speculative_config *, const speculative_host *, speculative_handle **);", 0},
    {"speculative_loading", "typedef struct speculative_loading { uint64_t struct_size; const char *model_path; const char *draft_path; uint32_t n_ctx; uint32_t n_threads; const struct llama_model_params *model_params; const struct llama_context_params *context_params; const char *profile; const char *cache_folder; } speculative_loading;", sizeof(speculative_loading)},
    {"speculative_loaded", "typedef struct speculative_loaded { uint64_t struct_size; speculative_handle *handle; struct llama_model *model; struct llama_context *context; const struct llama_vocab *vocab; speculative_corpora *corpora; } speculative_loaded;", sizeof(speculative_loaded)},
    {"speculative_load", "speculative_status speculative_load(const speculative_config *, const speculative_loading *, speculative_loaded *);", 0},
    {"speculative_configure", "speculative_status speculative_configure(speculative_handle *, const speculative_config *);", 0},
    {"speculative_flush", "speculative_status speculative_flush(speculative_handle *);", 0},
    {"speculative_free", "void speculative_free(speculative_handle *);", 0},
    {"SPECULATIVE_ROLLBACK_NONE", "#define SPECULATIVE_ROLLBACK_NONE 0", 0},
    {"SPECULATIVE_ROLLBACK_WHOLE", "#define SPECULATIVE_ROLLBACK_WHOLE 1", 0},
    {"SPECULATIVE_ROLLBACK_BOUNDED", "#define SPECULATIVE_ROLLBACK_BOUNDED 2", 0},
    {"SPECULATIVE_ROLLBACK_PARTIAL", "#define SPECULATIVE_ROLLBACK_PARTIAL 3", 0},
    {"speculative_info", "typedef struct speculative_info { uint32_t struct_size; int32_t target_rollback; int32_t draft_rollback; uint32_t max_draft; const char *kinds; const char *profile; uint64_t max_branches; const char *kernel; struct llama_context *draft; double kernel_share; const char *reasons; } speculative_info;", sizeof(speculative_info)},
    {"speculative_get_info", "speculative_status speculative_get_info(speculative_handle *, speculative_info *);", 0},
    {"speculative_begin", "speculative_status speculative_begin(speculative_handle *, int32_t, const int32_t *, uint32_t);", 0},
    {"SPECULATIVE_REQUEST_PRIVATE", "#define SPECULATIVE_REQUEST_PRIVATE 1", 0},
    {"SPECULATIVE_REQUEST_UNSAVED", "#define SPECULATIVE_REQUEST_UNSAVED 2", 0},
    {"SPECULATIVE_GUIDE_FREE", "#define SPECULATIVE_GUIDE_FREE -1", 0},
    {"SPECULATIVE_GUIDE_FORBIDDEN", "#define SPECULATIVE_GUIDE_FORBIDDEN -2", 0},
    {"speculative_request", "typedef struct speculative_request { uint32_t struct_size; uint32_t max_tokens; float temperature; uint32_t seed; const char *scope; uint32_t flags; uint32_t n_corpus_ids; const char * const *corpus_ids; const int32_t *prediction; uint64_t n_prediction; int32_t (*guide)(void *, const int32_t *, uint32_t); void *guide_data; } speculative_request;", sizeof(speculative_request)},
    {"speculative_set_request", "speculative_status speculative_set_request(speculative_handle *, int32_t, const speculative_request *);", 0},
    {"SPECULATIVE_EVAL_ALL_LOGITS", "#define SPECULATIVE_EVAL_ALL_LOGITS 1", 0},
    {"speculative_eval", "speculative_status speculative_eval(speculative_handle *, int32_t, const int32_t *, uint32_t, uint32_t);", 0},
    {"speculative_sample", "speculative_status speculative_sample(speculative_handle *, int32_t, struct llama_sampler *, int32_t *);", 0},
    {"speculative_logits_row", "speculative_status speculative_logits_row(speculative_handle *, int32_t, int32_t *);", 0},
    {"speculative_token_source", "speculative_status speculative_token_source(speculative_handle *, int32_t, const char **);", 0},
    {"speculative_suggest", "speculative_status speculative_suggest(speculative_handle *, int32_t, const int32_t *, uint32_t);", 0},
    {"speculative_settle", "speculative_status speculative_settle(speculative_handle *);", 0},
    {"speculative_draft", "speculative_status speculative_draft(speculative_handle *, int32_t, int32_t, int32_t *, uint32_t, uint32_t *);", 0},
    {"speculative_draft_tree", "speculative_status speculative_draft_tree(speculative_handle *, int32_t, int32_t, int32_t *, int32_t *, uint32_t, uint32_t *);", 0},
    {"speculative_decode_draft", "speculative_status speculative_decode_draft(speculative_handle *, int32_t);", 0},
    {"speculative_batch", "typedef struct speculative_batch { uint32_t struct_size; uint32_t n_tokens; const int32_t *tokens; const int32_t *positions; const int32_t *seq_ids; const int8_t *outputs; } speculative_batch;", sizeof(speculative_batch)},
    {"speculative_process_batch", "speculative_status speculative_process_batch(speculative_handle *, const speculative_batch *);", 0},
    {"speculative_accept", "speculative_status speculative_accept(speculative_handle *, int32_t, uint32_t);", 0},
    {"speculative_save_state", "speculative_status speculative_save_state(speculative_handle *, int32_t, const uint8_t **, uint64_t *);", 0},
    {"speculative_load_state", "speculative_status speculative_load_state(speculative_handle *, int32_t, const uint8_t *, uint64_t);", 0},
    {"speculative_forget", "speculative_status speculative_forget(speculative_handle *, const char *);", 0},
    {"speculative_get_history", "speculative_status speculative_get_history(speculative_handle *, const char *, const int32_t **, uint64_t *);", 0},
    {"speculative_stats", "typedef struct speculative_stats { uint64_t struct_size; uint64_t generated; uint64_t steps; uint64_t drafted; uint64_t accepted; uint64_t prompt_ns; uint64_t verify_ns; uint64_t draft_ns; uint64_t sample_ns; } speculative_stats;", sizeof(speculative_stats)},
    {"speculative_get_stats", "speculative_status speculative_get_stats(speculative_handle *, int32_t, speculative_stats *);", 0},
    {"speculative_predictor_host", "typedef struct speculative_predictor_host { uint32_t struct_size; uint32_t max_branches; const struct llama_vocab *vocab; const char *profile; speculative_corpora *corpora; } speculative_predictor_host;", sizeof(speculative_predictor_host)},
    {"speculative_predictor", "typedef struct speculative_predictor speculative_predictor;", 0},
    {"speculative_predictor_init", "speculative_status speculative_predictor_init(const speculative_config *, const speculative_predictor_host *, speculative_predictor **);", 0},
    {"speculative_predictor_free", "void speculative_predictor_free(speculative_predictor *);", 0},
    {"speculative_predictor_begin", "speculative_status speculative_predictor_begin(speculative_predictor *, const speculative_request *, const int32_t *, uint32_t);", 0},
    {"speculative_predictor_step", "speculative_status speculative_predictor_step(speculative_predictor *, const int32_t *, uint32_t, int32_t *, int32_t *, uint32_t, uint32_t *);", 0},
    {"speculative_predictor_get_stats", "speculative_status speculative_predictor_get_stats(speculative_predictor *, speculative_stats *);", 0},
    {"speculative_output", "typedef struct speculative_output speculative_output;", 0},
    {"SPECULATIVE_OUTPUT_PRIVATE", "#define SPECULATIVE_OUTPUT_PRIVATE 1", 0},
    {"speculative_output_init", "speculative_status speculative_output_init(const char *, uint32_t, speculative_output **);", 0},
    {"speculative_output_write", "speculative_status speculative_output_write(speculative_output *, const uint8_t *, uint64_t);", 0},
    {"speculative_output_write_counts", "speculative_status speculative_output_write_counts(speculative_output *, const int32_t *, uint64_t);", 0},
    {"speculative_output_commit", "speculative_status speculative_output_commit(speculative_output *);", 0},
    {"speculative_output_free", "void speculative_output_free(speculative_output *);", 0},
}};

template <typename Struct> inline constexpr size_t kOldestSize = sizeof(Struct);
template <> inline constexpr size_t kOldestSize<speculative_config> = offsetof(speculative_config, kernel);
template <> inline constexpr size_t kOldestSize<speculative_requirements> = offsetof(speculative_requirements, n_branch_seqs);
template <> inline constexpr size_t kOldestSize<speculative_host> = offsetof(speculative_host, n_branch_seqs);
template <> inline constexpr size_t kOldestSize<speculative_info> = offsetof(speculative_info, max_branches);
template <> inline constexpr size_t kOldestSize<speculative_request> = offsetof(speculative_request, temperature);

} // namespace speculative

"""Generated from speculative.h by `python -m tools.abi generate`. Do not edit."""
# ruff: noqa: E501
# fmt: off

SPECULATIVE_ABI_MAJOR = 1
SPECULATIVE_ABI_MINOR = 6
SPECULATIVE_OK = 0
SPECULATIVE_ERROR_ARGUMENT = 1
SPECULATIVE_ERROR_CALL_ORDER = 2
SPECULATIVE_ERROR_INCOMPATIBLE = 3
SPECULATIVE_ERROR_DECODE = 4
SPECULATIVE_ERROR_BUSY = 5
SPECULATIVE_ERROR_FILE = 6
SPECULATIVE_ERROR_VERSION = 7
SPECULATIVE_ERROR_MEMORY = 8
SPECULATIVE_ERROR_INTERNAL = 9
SPECULATIVE_OPTION_INTEGER = 0
SPECULATIVE_OPTION_REAL = 1
SPECULATIVE_OPTION_TEXT = 2
SPECULATIVE_DRAFT_CONTEXT_NONE = 0
SPECULATIVE_DRAFT_CONTEXT_DEFAULT = 1
SPECULATIVE_DRAFT_CONTEXT_MTP = 2
SPECULATIVE_HOST_CHECK_PROFILE = 1
SPECULATIVE_HOST_STORE_PROFILE = 2
SPECULATIVE_HOST_DEFAULT_PRIOR = 4
SPECULATIVE_HOST_MAKE_DRAFT = 8
SPECULATIVE_HOST_OWN_ROLLBACK = 16
SPECULATIVE_HOST_MEASURE_AGAIN = 32
SPECULATIVE_ROLLBACK_NONE = 0
SPECULATIVE_ROLLBACK_WHOLE = 1
SPECULATIVE_ROLLBACK_BOUNDED = 2
SPECULATIVE_ROLLBACK_PARTIAL = 3
SPECULATIVE_REQUEST_PRIVATE = 1
SPECULATIVE_REQUEST_UNSAVED = 2
SPECULATIVE_GUIDE_FREE = -1
SPECULATIVE_GUIDE_FORBIDDEN = -2
SPECULATIVE_EVAL_ALL_LOGITS = 1
SPECULATIVE_OUTPUT_PRIVATE = 1

# Each name's kind, first version and C text.
DECLARATIONS: dict[str, tuple[str, tuple[int, int], str]] = {
    "speculative_status": ("type", (1, 0), "typedef int32_t speculative_status;"),
    "SPECULATIVE_OK": ("constant", (1, 0), "#define SPECULATIVE_OK 0"),
    "SPECULATIVE_ERROR_ARGUMENT": ("constant", (1, 0), "#define SPECULATIVE_ERROR_ARGUMENT 1"),
    "SPECULATIVE_ERROR_CALL_ORDER": ("constant", (1, 0), "#define SPECULATIVE_ERROR_CALL_ORDER 2"),
    "SPECULATIVE_ERROR_INCOMPATIBLE": ("constant", (1, 0), "#define SPECULATIVE_ERROR_INCOMPATIBLE 3"),
    "SPECULATIVE_ERROR_DECODE": ("constant", (1, 0), "#define SPECULATIVE_ERROR_DECODE 4"),
    "SPECULATIVE_ERROR_BUSY": ("constant", (1, 0), "#define SPECULATIVE_ERROR_BUSY 5"),
    "SPECULATIVE_ERROR_FILE": ("constant", (1, 0), "#define SPECULATIVE_ERROR_FILE 6"),
    "SPECULATIVE_ERROR_VERSION": ("constant", (1, 0), "#define SPECULATIVE_ERROR_VERSION 7"),
    "SPECULATIVE_ERROR_MEMORY": ("constant", (1, 0), "#define SPECULATIVE_ERROR_MEMORY 8"),
    "SPECULATIVE_ERROR_INTERNAL": ("constant", (1, 0), "#define SPECULATIVE_ERROR_INTERNAL 9"),
    "speculative_abi_version": ("function", (1, 0), "uint32_t speculative_abi_version(void);"),
    "speculative_handshake": ("function", (1, 0), "speculative_status speculative_handshake(uint32_t, uint32_t);"),
    "speculative_declaration": ("function", (1, 0), "const char *speculative_declaration(const char *);"),
    "speculative_struct_size": ("function", (1, 0), "uint32_t speculative_struct_size(const char *);"),
    "speculative_llama_commit": ("function", (1, 0), "const char *speculative_llama_commit(void);"),
    "speculative_loaded_llama_commit": ("function", (1, 0), "const char *speculative_loaded_llama_commit(void);"),
    "speculative_loaded_llama_path": ("function", (1, 0), "const char *speculative_loaded_llama_path(void);"),
    "speculative_last_error": ("function", (1, 0), "const char *speculative_last_error(void);"),
    "speculative_kind_name": ("function", (1, 0), "const char *speculative_kind_name(uint32_t);"),
    "SPECULATIVE_OPTION_INTEGER": ("constant", (1, 0), "#define SPECULATIVE_OPTION_INTEGER 0"),
    "SPECULATIVE_OPTION_REAL": ("constant", (1, 0), "#define SPECULATIVE_OPTION_REAL 1"),
    "SPECULATIVE_OPTION_TEXT": ("constant", (1, 0), "#define SPECULATIVE_OPTION_TEXT 2"),
    "speculative_option_info": ("struct", (1, 0), "typedef struct speculative_option_info { uint32_t struct_size; int32_t type; double minimum; double maximum; const char *key; const char *kinds; const char *choices; const char *default_value; } speculative_option_info;"),
    "speculative_option_count": ("function", (1, 0), "uint32_t speculative_option_count(void);"),
    "speculative_option_describe": ("function", (1, 0), "speculative_status speculative_option_describe(uint32_t, speculative_option_info *);"),
    "speculative_vocab_fingerprint": ("function", (1, 2), "speculative_status speculative_vocab_fingerprint(const struct llama_vocab *, uint64_t *);"),
    "speculative_corpora": ("type", (1, 2), "typedef struct speculative_corpora speculative_corpora;"),
    "speculative_corpora_init": ("function", (1, 2), "speculative_status speculative_corpora_init(const struct llama_vocab *, speculative_corpora **);"),
    "speculative_corpora_add": ("function", (1, 2), "speculative_status speculative_corpora_add(speculative_corpora *, const char *, const uint8_t *, uint64_t);"),
    "speculative_corpora_remove": ("function", (1, 2), "speculative_status speculative_corpora_remove(speculative_corpora *, const char *);"),
    "speculative_corpus_info": ("struct", (1, 2), "typedef struct speculative_corpus_info { uint64_t struct_size; uint64_t n_tokens; uint64_t n_documents; uint64_t n_bytes; const char *id; } speculative_corpus_info;"),
    "speculative_corpora_describe": ("function", (1, 2), "speculative_status speculative_corpora_describe(speculative_corpora *, uint32_t, speculative_corpus_info *);"),
    "speculative_corpora_free": ("function", (1, 2), "void speculative_corpora_free(speculative_corpora *);"),
    "speculative_config": ("struct", (1, 0), "typedef struct speculative_config { uint32_t struct_size; uint32_t n_options; const char *kinds; const char * const *option_keys; const char * const *option_values; const char *kernel; } speculative_config;"),
    "SPECULATIVE_DRAFT_CONTEXT_NONE": ("constant", (1, 0), "#define SPECULATIVE_DRAFT_CONTEXT_NONE 0"),
    "SPECULATIVE_DRAFT_CONTEXT_DEFAULT": ("constant", (1, 0), "#define SPECULATIVE_DRAFT_CONTEXT_DEFAULT 1"),
    "SPECULATIVE_DRAFT_CONTEXT_MTP": ("constant", (1, 0), "#define SPECULATIVE_DRAFT_CONTEXT_MTP 2"),
    "speculative_requirements": ("struct", (1, 0), "typedef struct speculative_requirements { uint32_t struct_size; int32_t draft_context; uint32_t n_rs_seq; uint32_t n_branch_seqs; const char *kernel; } speculative_requirements;"),
    "speculative_inspect": ("function", (1, 0), "speculative_status speculative_inspect(const speculative_config *, const char *, const char *, speculative_requirements *);"),
    "speculative_attach_kernel": ("function", (1, 3), "speculative_status speculative_attach_kernel(struct llama_model *, const char *);"),
    "speculative_inspect_model": ("function", (1, 2), "speculative_status speculative_inspect_model(const speculative_config *, const struct llama_model *, speculative_requirements *);"),
    "speculative_prepare_context": ("function", (1, 5), "speculative_status speculative_prepare_context(const speculative_config *, struct llama_model *, speculative_requirements *, struct llama_context_params *);"),
    "SPECULATIVE_HOST_CHECK_PROFILE": ("constant", (1, 5), "#define SPECULATIVE_HOST_CHECK_PROFILE 1"),
    "SPECULATIVE_HOST_STORE_PROFILE": ("constant", (1, 5), "#define SPECULATIVE_HOST_STORE_PROFILE 2"),
    "SPECULATIVE_HOST_DEFAULT_PRIOR": ("constant", (1, 5), "#define SPECULATIVE_HOST_DEFAULT_PRIOR 4"),
    "SPECULATIVE_HOST_MAKE_DRAFT": ("constant", (1, 5), "#define SPECULATIVE_HOST_MAKE_DRAFT 8"),
    "SPECULATIVE_HOST_OWN_ROLLBACK": ("constant", (1, 5), "#define SPECULATIVE_HOST_OWN_ROLLBACK 16"),
    "SPECULATIVE_HOST_MEASURE_AGAIN": ("constant", (1, 6), "#define SPECULATIVE_HOST_MEASURE_AGAIN 32"),
    "speculative_host": ("struct", (1, 0), "typedef struct speculative_host { uint32_t struct_size; uint32_t n_outputs_max; struct llama_context *target; struct llama_context *draft; const char *profile; uint32_t n_branch_seqs; uint32_t reserved; speculative_corpora *corpora; uint64_t flags; const uint8_t *prior; uint64_t n_prior_bytes; const struct llama_model_params *model_params; const struct llama_context_params *context_params; const char *draft_path; const char *cache_folder; } speculative_host;"),
    "speculative_handle": ("type", (1, 0), "typedef struct speculative_handle speculative_handle;"),
    "speculative_init": ("function", (1, 0), "speculative_status speculative_init(const speculative_config *, const speculative_host *, speculative_handle **);"),
    "speculative_loading": ("struct", (1, 5), "typedef struct speculative_loading { uint64_t struct_size; const char *model_path; const char *draft_path; uint32_t n_ctx; uint32_t n_threads; const struct llama_model_params *model_params; const struct llama_context_params *context_params; const char *profile; const char *cache_folder; } speculative_loading;"),
    "speculative_loaded": ("struct", (1, 5), "typedef struct speculative_loaded { uint64_t struct_size; speculative_handle *handle; struct llama_model *model; struct llama_context *context; const struct llama_vocab *vocab; speculative_corpora *corpora; } speculative_loaded;"),
    "speculative_load": ("function", (1, 5), "speculative_status speculative_load(const speculative_config *, const speculative_loading *, speculative_loaded *);"),
    "speculative_configure": ("function", (1, 1), "speculative_status speculative_configure(speculative_handle *, const speculative_config *);"),
    "speculative_flush": ("function", (1, 4), "speculative_status speculative_flush(speculative_handle *);"),
    "speculative_free": ("function", (1, 0), "void speculative_free(speculative_handle *);"),
    "SPECULATIVE_ROLLBACK_NONE": ("constant", (1, 0), "#define SPECULATIVE_ROLLBACK_NONE 0"),
    "SPECULATIVE_ROLLBACK_WHOLE": ("constant", (1, 0), "#define SPECULATIVE_ROLLBACK_WHOLE 1"),
    "SPECULATIVE_ROLLBACK_BOUNDED": ("constant", (1, 0), "#define SPECULATIVE_ROLLBACK_BOUNDED 2"),
    "SPECULATIVE_ROLLBACK_PARTIAL": ("constant", (1, 0), "#define SPECULATIVE_ROLLBACK_PARTIAL 3"),
    "speculative_info": ("struct", (1, 0), "typedef struct speculative_info { uint32_t struct_size; int32_t target_rollback; int32_t draft_rollback; uint32_t max_draft; const char *kinds; const char *profile; uint64_t max_branches; const char *kernel; struct llama_context *draft; double kernel_share; const char *reasons; } speculative_info;"),
    "speculative_get_info": ("function", (1, 0), "speculative_status speculative_get_info(speculative_handle *, speculative_info *);"),
    "speculative_begin": ("function", (1, 0), "speculative_status speculative_begin(speculative_handle *, int32_t, const int32_t *, uint32_t);"),
    "SPECULATIVE_REQUEST_PRIVATE": ("constant", (1, 2), "#define SPECULATIVE_REQUEST_PRIVATE 1"),
    "SPECULATIVE_REQUEST_UNSAVED": ("constant", (1, 5), "#define SPECULATIVE_REQUEST_UNSAVED 2"),
    "SPECULATIVE_GUIDE_FREE": ("constant", (1, 5), "#define SPECULATIVE_GUIDE_FREE -1"),
    "SPECULATIVE_GUIDE_FORBIDDEN": ("constant", (1, 5), "#define SPECULATIVE_GUIDE_FORBIDDEN -2"),
    "speculative_request": ("struct", (1, 0), "typedef struct speculative_request { uint32_t struct_size; uint32_t max_tokens; float temperature; uint32_t seed; const char *scope; uint32_t flags; uint32_t n_corpus_ids; const char * const *corpus_ids; const int32_t *prediction; uint64_t n_prediction; int32_t (*guide)(void *, const int32_t *, uint32_t); void *guide_data; } speculative_request;"),
    "speculative_set_request": ("function", (1, 0), "speculative_status speculative_set_request(speculative_handle *, int32_t, const speculative_request *);"),
    "SPECULATIVE_EVAL_ALL_LOGITS": ("constant", (1, 0), "#define SPECULATIVE_EVAL_ALL_LOGITS 1"),
    "speculative_eval": ("function", (1, 0), "speculative_status speculative_eval(speculative_handle *, int32_t, const int32_t *, uint32_t, uint32_t);"),
    "speculative_sample": ("function", (1, 0), "speculative_status speculative_sample(speculative_handle *, int32_t, struct llama_sampler *, int32_t *);"),
    "speculative_logits_row": ("function", (1, 0), "speculative_status speculative_logits_row(speculative_handle *, int32_t, int32_t *);"),
    "speculative_token_source": ("function", (1, 2), "speculative_status speculative_token_source(speculative_handle *, int32_t, const char **);"),
    "speculative_suggest": ("function", (1, 0), "speculative_status speculative_suggest(speculative_handle *, int32_t, const int32_t *, uint32_t);"),
    "speculative_settle": ("function", (1, 0), "speculative_status speculative_settle(speculative_handle *);"),
    "speculative_draft": ("function", (1, 0), "speculative_status speculative_draft(speculative_handle *, int32_t, int32_t, int32_t *, uint32_t, uint32_t *);"),
    "speculative_draft_tree": ("function", (1, 5), "speculative_status speculative_draft_tree(speculative_handle *, int32_t, int32_t, int32_t *, int32_t *, uint32_t, uint32_t *);"),
    "speculative_decode_draft": ("function", (1, 5), "speculative_status speculative_decode_draft(speculative_handle *, int32_t);"),
    "speculative_batch": ("struct", (1, 0), "typedef struct speculative_batch { uint32_t struct_size; uint32_t n_tokens; const int32_t *tokens; const int32_t *positions; const int32_t *seq_ids; const int8_t *outputs; } speculative_batch;"),
    "speculative_process_batch": ("function", (1, 0), "speculative_status speculative_process_batch(speculative_handle *, const speculative_batch *);"),
    "speculative_accept": ("function", (1, 0), "speculative_status speculative_accept(speculative_handle *, int32_t, uint32_t);"),
    "speculative_save_state": ("function", (1, 1), "speculative_status speculative_save_state(speculative_handle *, int32_t, const uint8_t **, uint64_t *);"),
    "speculative_load_state": ("function", (1, 1), "speculative_status speculative_load_state(speculative_handle *, int32_t, const uint8_t *, uint64_t);"),
    "speculative_forget": ("function", (1, 2), "speculative_status speculative_forget(speculative_handle *, const char *);"),
    "speculative_get_history": ("function", (1, 2), "speculative_status speculative_get_history(speculative_handle *, const char *, const int32_t **, uint64_t *);"),
    "speculative_stats": ("struct", (1, 0), "typedef struct speculative_stats { uint64_t struct_size; uint64_t generated; uint64_t steps; uint64_t drafted; uint64_t accepted; uint64_t prompt_ns; uint64_t verify_ns; uint64_t draft_ns; uint64_t sample_ns; } speculative_stats;"),
    "speculative_get_stats": ("function", (1, 0), "speculative_status speculative_get_stats(speculative_handle *, int32_t, speculative_stats *);"),
    "speculative_predictor_host": ("struct", (1, 2), "typedef struct speculative_predictor_host { uint32_t struct_size; uint32_t max_branches; const struct llama_vocab *vocab; const char *profile; speculative_corpora *corpora; } speculative_predictor_host;"),
    "speculative_predictor": ("type", (1, 2), "typedef struct speculative_predictor speculative_predictor;"),
    "speculative_predictor_init": ("function", (1, 2), "speculative_status speculative_predictor_init(const speculative_config *, const speculative_predictor_host *, speculative_predictor **);"),
    "speculative_predictor_free": ("function", (1, 2), "void speculative_predictor_free(speculative_predictor *);"),
    "speculative_predictor_begin": ("function", (1, 2), "speculative_status speculative_predictor_begin(speculative_predictor *, const speculative_request *, const int32_t *, uint32_t);"),
    "speculative_predictor_step": ("function", (1, 2), "speculative_status speculative_predictor_step(speculative_predictor *, const int32_t *, uint32_t, int32_t *, int32_t *, uint32_t, uint32_t *);"),
    "speculative_predictor_get_stats": ("function", (1, 2), "speculative_status speculative_predictor_get_stats(speculative_predictor *, speculative_stats *);"),
    "speculative_output": ("type", (1, 5), "typedef struct speculative_output speculative_output;"),
    "SPECULATIVE_OUTPUT_PRIVATE": ("constant", (1, 5), "#define SPECULATIVE_OUTPUT_PRIVATE 1"),
    "speculative_output_init": ("function", (1, 5), "speculative_status speculative_output_init(const char *, uint32_t, speculative_output **);"),
    "speculative_output_write": ("function", (1, 5), "speculative_status speculative_output_write(speculative_output *, const uint8_t *, uint64_t);"),
    "speculative_output_write_counts": ("function", (1, 5), "speculative_status speculative_output_write_counts(speculative_output *, const int32_t *, uint64_t);"),
    "speculative_output_commit": ("function", (1, 5), "speculative_status speculative_output_commit(speculative_output *);"),
    "speculative_output_free": ("function", (1, 5), "void speculative_output_free(speculative_output *);"),
}

CDEF = "\n".join(text for _, _, text in DECLARATIONS.values())

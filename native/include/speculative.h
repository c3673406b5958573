/*
 * libspeculative: speculative decoding for llama.cpp behind one stable C ABI.
 *
 * speculative_load gives a handle and llama.cpp's own objects. Its driver takes the place of
 * llama_decode and llama_sampler_sample in an ordinary loop:
 *
 *     speculative_eval(spec, 0, prompt, n_prompt, 0);
 *     while (speculative_sample(spec, 0, sampler, &token) == SPECULATIVE_OK && !done(token))
 *         speculative_eval(spec, 0, &token, 1, 0);
 *
 * A host that owns its loop calls speculative_draft, speculative_process_batch and
 * speculative_accept around its own llama_decode instead.
 *
 * These rules hold for every declaration that does not state otherwise:
 *
 *   Ownership  Arguments are borrowed for the call. Strings that we return are UTF-8 and static.
 *   Nulls      A pointer must not be null, except an array whose count is 0.
 *   Errors     A call that returns a status other than SPECULATIVE_OK has left a message for
 *              speculative_last_error, has written no output, and leaves the handle usable.
 *   Threads    Separate handles are independent. A call on a handle that is in use, by another
 *              thread or by the call that runs a sampler's callback, gets SPECULATIVE_ERROR_BUSY.
 *   Structs    The caller zeroes a struct and sets struct_size to its sizeof. Structs only grow
 *              at the end, and fields past struct_size are neither read nor written.
 *   Units      Counts and positions are in tokens.
 *
 * "Since" names the first ABI version that has a declaration.
 */
#ifndef SPECULATIVE_H
#define SPECULATIVE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__) && !defined(_WIN32)
#define SPECULATIVE_API __attribute__((visibility("default")))
#else
#define SPECULATIVE_API
#endif

struct llama_context;
struct llama_context_params;
struct llama_model;
struct llama_model_params;
struct llama_sampler;
struct llama_vocab;

/* ---- Versions and errors ---- */

/* A minor version only adds; a major version may remove. Since 1.0. */
#define SPECULATIVE_ABI_MAJOR 1
#define SPECULATIVE_ABI_MINOR 6

/* The outcome of a call. The numbers are frozen. Since 1.0. */
typedef int32_t speculative_status;
#define SPECULATIVE_OK 0
/* A null, an id or count out of range, or an unknown kind or option. */
#define SPECULATIVE_ERROR_ARGUMENT 1
/* The call does not fit the state of the sequence, such as an accept with no draft. */
#define SPECULATIVE_ERROR_CALL_ORDER 2
/* The models, contexts and kinds cannot work together. */
#define SPECULATIVE_ERROR_INCOMPATIBLE 3
/* llama.cpp could not decode a batch, as when the context is full. */
#define SPECULATIVE_ERROR_DECODE 4
/* The handle is in use. */
#define SPECULATIVE_ERROR_BUSY 5
/* A file is missing, unreadable, damaged or could not be written. */
#define SPECULATIVE_ERROR_FILE 6
/* The caller's ABI or the loaded llama.cpp is not one that this library can serve. */
#define SPECULATIVE_ERROR_VERSION 7
/* Memory ran out. */
#define SPECULATIVE_ERROR_MEMORY 8
/* llama.cpp or this library threw an exception; the message is the exception's. */
#define SPECULATIVE_ERROR_INTERNAL 9

/* The library's ABI version as major * 65536 + minor. Call it first. Since 1.0. */
SPECULATIVE_API uint32_t speculative_abi_version(void);

/*
 * Gives SPECULATIVE_ERROR_VERSION unless the library has this major version, at least this minor
 * version, and has loaded the llama.cpp that it was built for. A caller that links to the library
 * passes the two constants above; one that looks symbols up may settle for less. Since 1.0.
 */
SPECULATIVE_API speculative_status speculative_handshake(uint32_t major, uint32_t oldest_minor);

/*
 * The function, type or constant `name` as the library was built with it: one line of C, without
 * comments or parameter names. Null if it has none, or `name` is null. Since 1.0.
 */
SPECULATIVE_API const char *speculative_declaration(const char *name);

/* The size in bytes of the library's struct `name`, or 0 for any other name. Since 1.0. */
SPECULATIVE_API uint32_t speculative_struct_size(const char *name);

/* The llama.cpp commit that the library was built for. Since 1.0. */
SPECULATIVE_API const char *speculative_llama_commit(void);

/* The commit that the loaded llama.cpp reports, which may be "unknown". Since 1.0. */
SPECULATIVE_API const char *speculative_loaded_llama_commit(void);

/* The libllama that the library is bound to, in the system's encoding; "" on Windows. Since 1.0. */
SPECULATIVE_API const char *speculative_loaded_llama_path(void);

/*
 * The message of this thread's last failed call, or "". The library owns it, and it lives until
 * the thread's next failed call. Since 1.0.
 */
SPECULATIVE_API const char *speculative_last_error(void);

/* ---- Kinds and options ---- */

/* The name of the kind at `index`, or null past the last. Since 1.0. */
SPECULATIVE_API const char *speculative_kind_name(uint32_t index);

/* The types of option values. Since 1.0. */
#define SPECULATIVE_OPTION_INTEGER 0
#define SPECULATIVE_OPTION_REAL 1
#define SPECULATIVE_OPTION_TEXT 2

/* What an option accepts. Since 1.0. */
typedef struct speculative_option_info {
    uint32_t struct_size;
    int32_t type;   /* SPECULATIVE_OPTION_* */
    double minimum; /* of a number, inclusive */
    double maximum; /* of a number, inclusive */
    const char *key;
    const char *kinds;         /* the kinds that read it, separated by commas */
    const char *choices;       /* of a text, separated by commas; "" allows any */
    const char *default_value; /* "" where it depends on the kind, or there is none */
} speculative_option_info;

/* The number of options. Since 1.0. */
SPECULATIVE_API uint32_t speculative_option_count(void);

/* Describes the option at `index`. Since 1.0. */
SPECULATIVE_API speculative_status speculative_option_describe(uint32_t index,
                                                               speculative_option_info *info);

/* ---- Corpora ---- */

/* Gives a hash of the texts of all tokens, which a corpus index carries. Since 1.2. */
SPECULATIVE_API speculative_status speculative_vocab_fingerprint(const struct llama_vocab *vocab,
                                                                 uint64_t *fingerprint);

/*
 * Indexes of text to draft from, by id, which any number of handles may share. Any thread may call
 * its functions at any time, also while those handles generate: none gives SPECULATIVE_ERROR_BUSY.
 * Since 1.2.
 */
typedef struct speculative_corpora speculative_corpora;

/* Makes an empty set of corpora for a vocabulary, which the caller frees. Since 1.2. */
SPECULATIVE_API speculative_status speculative_corpora_init(const struct llama_vocab *vocab,
                                                            speculative_corpora **corpora);

/*
 * Loads the contents of a file from `speculative corpus build`, under an id of 1 to 255 bytes that
 * is not in use. The bytes are borrowed until the id is removed, so map the file. A damaged index
 * gets SPECULATIVE_ERROR_FILE, and another vocabulary's SPECULATIVE_ERROR_INCOMPATIBLE. At most
 * 256 are loaded at a time. The first call installs a handler of SIGBUS, under which a mapped index
 * that has been cut short reads as zeros; it passes on any other. Since 1.2.
 */
SPECULATIVE_API speculative_status speculative_corpora_add(speculative_corpora *corpora,
                                                           const char *id, const uint8_t *index,
                                                           uint64_t n_bytes);

/* Unloads a corpus. Once this returns, its bytes are no longer read. Since 1.2. */
SPECULATIVE_API speculative_status speculative_corpora_remove(speculative_corpora *corpora,
                                                              const char *id);

/* A loaded corpus. Since 1.2. */
typedef struct speculative_corpus_info {
    uint64_t struct_size;
    uint64_t n_tokens;
    uint64_t n_documents;
    uint64_t n_bytes;
    const char *id; /* null past the last corpus; lives until this thread's next such call */
} speculative_corpus_info;

/* Describes the corpus at `index`, counting from the oldest. Since 1.2. */
SPECULATIVE_API speculative_status speculative_corpora_describe(speculative_corpora *corpora,
                                                                uint32_t index,
                                                                speculative_corpus_info *info);

/*
 * Removes every corpus and frees the set; null is ignored. No other call on it may be running or
 * follow. Handles that were given it go on without corpora. Since 1.2.
 */
SPECULATIVE_API void speculative_corpora_free(speculative_corpora *corpora);

/* ---- Setting up ---- */

/* How to speculate. Since 1.0. */
typedef struct speculative_config {
    uint32_t struct_size;
    uint32_t n_options;
    const char *kinds;                /* names separated by commas; null means "auto" */
    const char *const *option_keys;   /* n_options of them */
    const char *const *option_values; /* numbers are written as in C, whatever the locale */
    /* The verification kernel to choose for a model file: "auto" or null, "none", "avx2",
     * "avx-vnni" or "avx512-vnni". Since 1.3. */
    const char *kernel;
} speculative_config;

/* Which draft context speculative_init needs. Since 1.0. */
#define SPECULATIVE_DRAFT_CONTEXT_NONE 0
/* An ordinary context of the draft model. */
#define SPECULATIVE_DRAFT_CONTEXT_DEFAULT 1
/* A LLAMA_CONTEXT_TYPE_MTP context of the draft model or, without one, of the target model. The
 * model that it is made from must be loaded with load_mtp. */
#define SPECULATIVE_DRAFT_CONTEXT_MTP 2

/* How the host should make its contexts. Since 1.0. */
typedef struct speculative_requirements {
    uint32_t struct_size;
    int32_t draft_context; /* SPECULATIVE_DRAFT_CONTEXT_*; its ctx_other is the target context */
    uint32_t n_rs_seq;     /* for the target context; keep it below n_ubatch - 1 */
    /* Sequence ids for token trees, once speculative_inspect_model has amended it. Add them to the
     * target's n_seq_max, keep that within n_ubatch, and if any, set kv_unified. Since 1.2. */
    uint32_t n_branch_seqs;
    /* For speculative_attach_kernel, or "" where llama.cpp's own kernels should stay. Unless it is
     * "", load the target with use_extra_bufts set to false. Since 1.3. */
    const char *kernel;
} speculative_requirements;

/*
 * Checks `config` against the metadata of the GGUF files, before anything is loaded, and says how
 * to load them. Paths are UTF-8; `draft_path` is null where there is no draft model. Since 1.0.
 */
SPECULATIVE_API speculative_status speculative_inspect(const speculative_config *config,
                                                       const char *target_path,
                                                       const char *draft_path,
                                                       speculative_requirements *requirements);

/*
 * Has the verification kernel compute this model's quantised products and its attention on the CPU,
 * in every context, until the model is freed. Other models are not affected. The model was loaded
 * with use_extra_bufts set to false, and is not decoding. `name` is what speculative_inspect gave,
 * or "auto" or null for the best that the processor runs, if any; "" and "none" change nothing.
 * Call it before speculative_inspect_model. Since 1.3.
 */
SPECULATIVE_API speculative_status speculative_attach_kernel(struct llama_model *model,
                                                             const char *name);

/*
 * Amends what speculative_inspect gave, once the target model is loaded: n_branch_seqs becomes 0
 * unless its memory can hold trees and they would pay on its hardware, or tree_branches is given.
 * Since 1.2.
 */
SPECULATIVE_API speculative_status
speculative_inspect_model(const speculative_config *config, const struct llama_model *target,
                          speculative_requirements *requirements);

/*
 * Does all that the requirements ask between loading the target model and making its context: it
 * attaches the kernel, and amends `params` for snapshots and trees as far as their batch allows.
 * `requirements` are those of speculative_inspect, and get what was granted. Since 1.5.
 */
SPECULATIVE_API speculative_status speculative_prepare_context(
    const speculative_config *config, struct llama_model *target,
    speculative_requirements *requirements, struct llama_context_params *params);

/* A flag of speculative_host: its profile is checked against the driver's real steps, as a measured
 * one is, and replaced if it is wrong. Runs then need not repeat step for step. Since 1.5. */
#define SPECULATIVE_HOST_CHECK_PROFILE 1

/* A flag of speculative_host: costs are measured once for these contexts on this machine, and kept
 * in the cache folder for 30 days or until they prove wrong. Since 1.5. */
#define SPECULATIVE_HOST_STORE_PROFILE 2

/* A flag of speculative_host: without a prior of the host's, auto has the library's own. Its tokens
 * are kept in the cache folder. Since 1.5. */
#define SPECULATIVE_HOST_DEFAULT_PRIOR 4

/* A flag of speculative_host: the handle makes and owns a draft context like the target's, of
 * draft_path or else of the target's MTP layers. Since 1.5. */
#define SPECULATIVE_HOST_MAKE_DRAFT 8

/* A flag of speculative_host, for a loop that it owns: it takes tokens out of the target's memory
 * itself, so speculative_begin and speculative_accept remove none. There is no driver. Since 1.5.
 */
#define SPECULATIVE_HOST_OWN_ROLLBACK 16

/* A flag of speculative_host, with SPECULATIVE_HOST_STORE_PROFILE: stored costs are not read, and
 * those that are measured replace them. Since 1.6. */
#define SPECULATIVE_HOST_MEASURE_AGAIN 32

/* The host's side of a handle. The contexts are the host's and must outlive it. Since 1.0. */
typedef struct speculative_host {
    uint32_t struct_size;
    uint32_t n_outputs_max; /* a limit below the target context's own, or 0 */
    struct llama_context *target;
    struct llama_context *draft; /* or null; only the handle may use it from here on */
    const char *profile;         /* from speculative_get_info, or null to measure one if needed */
    /* How many of the target's sequence ids, from the last down, are the driver's own, for the
     * branches of token trees. At most 31. Since 1.2. */
    uint32_t n_branch_seqs;
    uint32_t reserved; /* 0. Since 1.2. */
    /* For the kinds auto and suffix, or null. It may be freed before the handle. Since 1.2. */
    speculative_corpora *corpora;
    uint64_t flags; /* SPECULATIVE_HOST_*, or 0. Since 1.5. */
    /* A corpus index of text that is no user's, which auto drafts from in every scope; or null. It
     * is borrowed until the handle is freed. Since 1.5. */
    const uint8_t *prior;
    uint64_t n_prior_bytes; /* Since 1.5. */
    /* How the target was made. Storing a profile and making a draft context need both; otherwise
     * they may be null. Since 1.5. */
    const struct llama_model_params *model_params;
    const struct llama_context_params *context_params; /* Since 1.5. */
    const char *draft_path;                            /* UTF-8, or null. Since 1.5. */
    const char *cache_folder; /* UTF-8; null for the user's, "" for none. Since 1.5. */
} speculative_host;

/* Speculation for every sequence of one target context. Since 1.0. */
typedef struct speculative_handle speculative_handle;

/*
 * Makes a handle, which the caller frees. It tests how both contexts roll back, and may measure
 * batch costs, for a second or for as long as 40 plain tokens take. Both decode, and then put back
 * what the target had cached and its last row of logits. Since 1.0.
 */
SPECULATIVE_API speculative_status speculative_init(const speculative_config *config,
                                                    const speculative_host *host,
                                                    speculative_handle **handle);

/* What speculative_load is to load. All but model_path may be 0 or null. Since 1.5. */
typedef struct speculative_loading {
    uint64_t struct_size;
    const char *model_path; /* UTF-8 */
    const char *draft_path; /* of a draft model or head */
    uint32_t n_ctx;         /* 0 for that of context_params, or 4096 */
    uint32_t n_threads;     /* 0 for those of context_params, or about the machine's cores */
    const struct llama_model_params *model_params;     /* in place of llama.cpp's defaults */
    const struct llama_context_params *context_params; /* likewise */
    const char *profile;      /* batch costs that stand; null for stored ones */
    const char *cache_folder; /* as in speculative_host */
} speculative_loading;

/* What it gives. The handle owns the rest, and speculative_free frees all. Since 1.5. */
typedef struct speculative_loaded {
    uint64_t struct_size;
    speculative_handle *handle;
    struct llama_model *model;
    struct llama_context *context; /* its last sequence ids may be the driver's own */
    const struct llama_vocab *vocab;
    speculative_corpora *corpora; /* empty at first */
} speculative_loaded;

/*
 * Starts llama.cpp, and loads a model for the best speed: with the kernel, snapshots, trees, a
 * draft context, the prior and stored costs. A null `config` is "auto". Since 1.5.
 */
SPECULATIVE_API speculative_status speculative_load(const speculative_config *config,
                                                    const speculative_loading *loading,
                                                    speculative_loaded *loaded);

/*
 * Switches kinds and options between requests. A draft context stays with the handle, and kinds
 * that do not take one leave it idle. It may decode, as speculative_init does. Since 1.1.
 */
SPECULATIVE_API speculative_status speculative_configure(speculative_handle *handle,
                                                         const speculative_config *config);

/*
 * Writes out what the options ask to be saved: it settles, and adds the text that sequences have
 * seen since the last flush to the file lookup_cache_dynamic. That is atomic and durable, and keeps
 * what other processes have added. After a failure, the next flush tries again. Since 1.4.
 */
SPECULATIVE_API speculative_status speculative_flush(speculative_handle *handle);

/*
 * Frees a handle; null is ignored. No other call on it may be running or follow. It flushes, but
 * cannot report a failure. A host that goes on using the target context calls speculative_settle
 * first. Since 1.0.
 */
SPECULATIVE_API void speculative_free(speculative_handle *handle);

/* How a context's memory takes tokens back. Since 1.0. */
#define SPECULATIVE_ROLLBACK_NONE 0
/* Only whole sequences: a checkpoint is restored and the accepted tokens are decoded again. */
#define SPECULATIVE_ROLLBACK_WHOLE 1
/* Up to n_rs_seq tokens of the last batch. */
#define SPECULATIVE_ROLLBACK_BOUNDED 2
/* Any tail. */
#define SPECULATIVE_ROLLBACK_PARTIAL 3

/* What a handle found. Its strings live until the handle's next call. Since 1.0. */
typedef struct speculative_info {
    uint32_t struct_size;
    int32_t target_rollback;     /* SPECULATIVE_ROLLBACK_* */
    int32_t draft_rollback;      /* SPECULATIVE_ROLLBACK_NONE without a draft context */
    uint32_t max_draft;          /* no draft is longer */
    const char *kinds;           /* the kinds in use, with "auto" followed by what it chose */
    const char *profile;         /* batch costs to store, or "" if none were measured well */
    uint64_t max_branches;       /* of one of the driver's drafts; 1 without trees. Since 1.2. */
    const char *kernel;          /* attached to the target's model, or "". Since 1.3. */
    struct llama_context *draft; /* or null; only the handle may decode on it. Since 1.5. */
    /* Of the target's multiplied weights, the part that the kernel takes, from 0 to 1. Since 1.6.
     */
    double kernel_share;
    /* What holds the speed back, for people to read. Each line has a subject such as "kernel", a
     * colon and the cause, and then, if something would help, a semicolon and that. Since 1.6. */
    const char *reasons;
} speculative_info;

/* Fills `info`. Since 1.0. */
SPECULATIVE_API speculative_status speculative_get_info(speculative_handle *handle,
                                                        speculative_info *info);

/*
 * Starts a request on a sequence whose first `n_tokens` the target has already decoded (often
 * none). Removes what the target holds after them and drops any outstanding draft. Call it again
 * whenever the host changes the sequence's memory itself. A token of -1 stands for a position that
 * was filled by an embedding. Since 1.0.
 */
SPECULATIVE_API speculative_status speculative_begin(speculative_handle *handle, int32_t seq_id,
                                                     const int32_t *tokens, uint32_t n_tokens);

/* A flag of speculative_request: it learns from no other request, and none from it. Since 1.2. */
#define SPECULATIVE_REQUEST_PRIVATE 1

/* A flag of speculative_request: its text is not added to lookup_cache_dynamic. Since 1.5. */
#define SPECULATIVE_REQUEST_UNSAVED 2

/* What a request's guide returns if several tokens may come next, and if the last of those that it
 * was given may not come at all. Since 1.5. */
#define SPECULATIVE_GUIDE_FREE (-1)
#define SPECULATIVE_GUIDE_FORBIDDEN (-2)

/* What the host knows about the tokens that it is about to generate. Since 1.0. */
typedef struct speculative_request {
    uint32_t struct_size;
    uint32_t max_tokens; /* nothing is drafted past this many more tokens; 0 for no limit */
    /* The sampler's, for draft_sampling=probabilistic in the driver. Leave it 0 unless the sampler
     * ends in llama_sampler_init_dist: drafts are then matched exactly. Since 1.1. */
    float temperature;
    /* For the draws of probabilistic drafting; LLAMA_DEFAULT_SEED for a random one. Since 1.1. */
    uint32_t seed;
    /* A request drafts from what earlier ones of the same scope have taught, and from no
     * others. Null is the scope "". Since 1.2. */
    const char *scope;
    uint32_t flags;        /* SPECULATIVE_REQUEST_*, or 0. Since 1.2. */
    uint32_t n_corpus_ids; /* Since 1.2. */
    /* The corpora to draft from, which must be loaded; null for all. Since 1.2. */
    const char *const *corpus_ids;
    /* The answer that is expected, which auto and suffix draft from for this request alone and
     * follow across edits; or null. It is copied. Since 1.5. */
    const int32_t *prediction;
    uint64_t n_prediction; /* Since 1.5. */
    /* Asked by auto and suffix about each guess, for a request under a grammar; or null. It gets
     * guide_data, and the token of a step followed by the guesses that lead to this one. It returns
     * the token that must come after them, or a SPECULATIVE_GUIDE_* value. It runs on the thread
     * that drafts, and cannot use the handle. A wrong answer costs only speed. Since 1.5. */
    int32_t (*guide)(void *data, const int32_t *tokens, uint32_t n_tokens);
    void *guide_data; /* Since 1.5. */
} speculative_request;

/* Describes a sequence's request, until the next such call. It is optional. Since 1.0. */
SPECULATIVE_API speculative_status speculative_set_request(speculative_handle *handle,
                                                           int32_t seq_id,
                                                           const speculative_request *request);

/* ---- The driver ---- */

/* A flag of speculative_eval: keep the logits of every token of its last batch. Since 1.0. */
#define SPECULATIVE_EVAL_ALL_LOGITS 1

/*
 * Appends tokens to a sequence. One token right after speculative_sample is a step of generation:
 * it costs nothing if it was already verified, and otherwise is decoded together with a new
 * draft. Anything else is decoded as it is, in batches of n_batch. Since 1.0.
 */
SPECULATIVE_API speculative_status speculative_eval(speculative_handle *handle, int32_t seq_id,
                                                    const int32_t *tokens, uint32_t n_tokens,
                                                    uint32_t flags);

/*
 * Has the host's sampler pick, and accept, the token that follows the sequence, which must be
 * the one that the target decoded last. It does not append the token. Since 1.0.
 */
SPECULATIVE_API speculative_status speculative_sample(speculative_handle *handle, int32_t seq_id,
                                                      struct llama_sampler *sampler,
                                                      int32_t *token);

/*
 * The index, for llama_get_logits_ith, of the logits that speculative_sample would use. Since 1.0.
 */
SPECULATIVE_API speculative_status speculative_logits_row(speculative_handle *handle,
                                                          int32_t seq_id, int32_t *row);

/*
 * Who had drafted the token that speculative_sample last gave: "" for nobody, "suggestion", the
 * name of a kind, or under the planner a source such as "text", "history", "corpus" or "model".
 * Since 1.2.
 */
SPECULATIVE_API speculative_status speculative_token_source(speculative_handle *handle,
                                                            int32_t seq_id, const char **source);

/*
 * Has the driver's next draft for a sequence be these tokens, clamped like any other, in place of
 * the kinds' own. They are the guess at what follows the token of that step. Since 1.0.
 */
SPECULATIVE_API speculative_status speculative_suggest(speculative_handle *handle, int32_t seq_id,
                                                       const int32_t *tokens, uint32_t n_tokens);

/*
 * Rolls back what the driver verified and the host has not appended, so that the target's memory
 * and last logits are as plain decoding would have left them. Call it before using the target
 * context directly. Since 1.0.
 */
SPECULATIVE_API speculative_status speculative_settle(speculative_handle *handle);

/* ---- Loops that the host owns ---- */

/*
 * Guesses up to `capacity` tokens that follow `last_token`, which was sampled and not yet decoded.
 * The host then decodes `last_token` and the whole draft in one batch, with logits for each. An
 * empty draft is normal and needs no accept. Since 1.0.
 */
SPECULATIVE_API speculative_status speculative_draft(speculative_handle *handle, int32_t seq_id,
                                                     int32_t last_token, int32_t *draft,
                                                     uint32_t capacity, uint32_t *n_draft);

/*
 * Like speculative_draft, for a sequence that will have its batch to itself, so that the draft may
 * be a tree. `parents` gets the index of the guess that each one follows, or -1 for `last_token`; a
 * parent stands before its children. It may measure costs again, which overwrites the target's
 * logits. Since 1.5.
 */
SPECULATIVE_API speculative_status speculative_draft_tree(speculative_handle *handle,
                                                          int32_t seq_id, int32_t last_token,
                                                          int32_t *draft, int32_t *parents,
                                                          uint32_t capacity, uint32_t *n_draft);

/*
 * Decodes that token and its draft on the target, in place of the host's decode and report. Row 0
 * has the token's logits, and row i + 1 those of guess i. Unless the draft is empty, the next call
 * is speculative_accept, with the row of the last right guess or 0. Since 1.5.
 */
SPECULATIVE_API speculative_status speculative_decode_draft(speculative_handle *handle,
                                                            int32_t seq_id);

/* A batch that the target has decoded. Each sequence's tokens stand together. Since 1.0. */
typedef struct speculative_batch {
    uint32_t struct_size;
    uint32_t n_tokens;
    const int32_t *tokens;
    const int32_t *positions;
    const int32_t *seq_ids;
    const int8_t *outputs; /* not 0 where the batch asked for logits */
} speculative_batch;

/* Reports a batch, of a prompt or of drafts, right after the host decoded it. Since 1.0. */
SPECULATIVE_API speculative_status speculative_process_batch(speculative_handle *handle,
                                                             const speculative_batch *batch);

/*
 * Keeps the first `n_accepted` tokens of the outstanding draft and rolls the rest back in both
 * contexts. That may decode, so sample every sequence of the batch before accepting. Since 1.0.
 */
SPECULATIVE_API speculative_status speculative_accept(speculative_handle *handle, int32_t seq_id,
                                                      uint32_t n_accepted);

/* ---- Saved state ---- */

/*
 * Gives what a sequence's drafters know beyond its tokens, to store beside the target's own state.
 * It settles first. The bytes live until the handle's next call. Since 1.1.
 */
SPECULATIVE_API speculative_status speculative_save_state(speculative_handle *handle,
                                                          int32_t seq_id, const uint8_t **state,
                                                          uint64_t *n_bytes);

/*
 * Restores that state, to any sequence, after the host has restored the target's and has called
 * speculative_begin with the same tokens. It is optional: without it, drafts are worse at first.
 * Since 1.1.
 */
SPECULATIVE_API speculative_status speculative_load_state(speculative_handle *handle,
                                                          int32_t seq_id, const uint8_t *state,
                                                          uint64_t n_bytes);

/* ---- History ---- */

/*
 * Drops what the requests of a scope have taught, or with null those of every scope, and their
 * text that has not been flushed. It settles first. Since 1.2.
 */
SPECULATIVE_API speculative_status speculative_forget(speculative_handle *handle,
                                                      const char *scope);

/*
 * Gives a scope's earlier outputs, oldest first. Each starts with the last tokens of its prompt and
 * ends with -1. It settles first. The tokens live until the handle's next call. Since 1.2.
 */
SPECULATIVE_API speculative_status speculative_get_history(speculative_handle *handle,
                                                           const char *scope,
                                                           const int32_t **tokens,
                                                           uint64_t *n_tokens);

/* ---- Statistics ---- */

/* A sequence's counts since speculative_init. Times are in nanoseconds. Since 1.0. */
typedef struct speculative_stats {
    uint64_t struct_size;
    uint64_t generated; /* tokens sampled */
    uint64_t steps;     /* batches that they were sampled from */
    uint64_t drafted;   /* draft tokens that the target scored */
    uint64_t accepted;  /* draft tokens that were kept */
    uint64_t prompt_ns; /* the target decoding prompts */
    uint64_t verify_ns; /* the target decoding steps */
    uint64_t draft_ns;  /* drafting, planning and rolling back */
    uint64_t sample_ns; /* the host's sampler */
} speculative_stats;

/* Fills `stats`. Since 1.0. */
SPECULATIVE_API speculative_status speculative_get_stats(speculative_handle *handle, int32_t seq_id,
                                                         speculative_stats *stats);

/* ---- Drafting without a model ---- */

/* The host's side of a predictor. Since 1.2. */
typedef struct speculative_predictor_host {
    uint32_t struct_size;
    uint32_t max_branches;           /* of a draft; 0 or 1 for chains */
    const struct llama_vocab *vocab; /* it must outlive the predictor */
    const char *profile;          /* batch costs to plan for, or null for a tenth of a step a row */
    speculative_corpora *corpora; /* as in speculative_host */
} speculative_predictor_host;

/*
 * The kinds that need no model, on one text that the host supplies: to measure them on recorded
 * text, or to draft for a model that runs elsewhere. The rules for handles apply to it. Since 1.2.
 */
typedef struct speculative_predictor speculative_predictor;

/* Makes a predictor, which the caller frees. Since 1.2. */
SPECULATIVE_API speculative_status
speculative_predictor_init(const speculative_config *config, const speculative_predictor_host *host,
                           speculative_predictor **predictor);

/* Frees a predictor; null is ignored. Since 1.2. */
SPECULATIVE_API void speculative_predictor_free(speculative_predictor *predictor);

/* Starts a request with this prompt. Its max_tokens and sampling are not read. Since 1.2. */
SPECULATIVE_API speculative_status speculative_predictor_begin(speculative_predictor *predictor,
                                                               const speculative_request *request,
                                                               const int32_t *tokens,
                                                               uint32_t n_tokens);

/*
 * Appends the tokens of one step, which are the last draft's right guesses and one more, and
 * guesses up to `capacity` that follow. `parents` gets the index of the guess that each one
 * follows, or -1 for the end of the text; a parent stands before its children. Since 1.2.
 */
SPECULATIVE_API speculative_status speculative_predictor_step(speculative_predictor *predictor,
                                                              const int32_t *tokens,
                                                              uint32_t n_tokens, int32_t *draft,
                                                              int32_t *parents, uint32_t capacity,
                                                              uint32_t *n_draft);

/* Fills `stats`. A draft is counted when the next step has judged it. Since 1.2. */
SPECULATIVE_API speculative_status speculative_predictor_get_stats(speculative_predictor *predictor,
                                                                   speculative_stats *stats);

/* ---- Writing files ---- */

/*
 * New contents for a file, such as a corpus index or a lookup cache, which take its place in one
 * step. It holds the lock that speculative_flush takes. The rules for handles apply. Since 1.5.
 */
typedef struct speculative_output speculative_output;

/* A flag of speculative_output_init: a new file is readable by its owner alone. Since 1.5. */
#define SPECULATIVE_OUTPUT_PRIVATE 1

/*
 * Makes an output for a UTF-8 path, which the caller frees. It waits up to a minute for the lock. A
 * symbolic link is followed, and an existing file keeps its permissions. Since 1.5.
 */
SPECULATIVE_API speculative_status speculative_output_init(const char *path, uint32_t flags,
                                                           speculative_output **output);

/* Appends bytes. Since 1.5. */
SPECULATIVE_API speculative_status speculative_output_write(speculative_output *output,
                                                            const uint8_t *bytes, uint64_t n_bytes);

/*
 * Appends records of a lookup cache. A row has six numbers: an n-gram filled up to four tokens with
 * -1, a token that followed it, and how often. An n-gram's rows stand together in one call.
 * Since 1.5.
 */
SPECULATIVE_API speculative_status speculative_output_write_counts(speculative_output *output,
                                                                   const int32_t *rows,
                                                                   uint64_t n_rows);

/* Replaces the file durably. Whatever the result, only freeing may follow. Since 1.5. */
SPECULATIVE_API speculative_status speculative_output_commit(speculative_output *output);

/* Frees an output; null is ignored. Without a commit, the file stays as it was. Since 1.5. */
SPECULATIVE_API void speculative_output_free(speculative_output *output);

#ifdef __cplusplus
}
#endif

#endif /* SPECULATIVE_H */

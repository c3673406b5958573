/*
 * libspeculative-check: what the libspeculative beside it needs. It links to no llama.cpp, so it
 * loads where the system's loader would refuse libspeculative before its handshake could run.
 * These two functions never change.
 */
#ifndef SPECULATIVE_CHECK_H
#define SPECULATIVE_CHECK_H

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A static JSON object with "abi" such as "1.5", "llama_cpp_commit", and "libraries", the names
 * under which libspeculative looks for llama.cpp.
 */
const char *speculative_needs(void);

/*
 * Null if libspeculative can bind to the libllama at `path`, or with a null path to the one that
 * the system's loader finds. Otherwise a UTF-8 message with the cause and the remedy, which lives
 * until this thread's next call. It loads that libllama, and leaves it loaded if it fits.
 */
const char *speculative_check_llama(const char *path);

#ifdef __cplusplus
}
#endif

#endif /* SPECULATIVE_CHECK_H */

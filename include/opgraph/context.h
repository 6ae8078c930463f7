/* A context owns what sessions share: the allocator, the thread pool, and custom ops and rules.
 * Wherever a context is asked for, NULL means the process's default one, which has all the default
 * options. */
#ifndef OPGRAPH_CONTEXT_H
#define OPGRAPH_CONTEXT_H

#include "opgraph/status.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct og_context og_context;

typedef struct og_context_options {
    size_t struct_size;
    /* Threads that work on a run, the caller's included. The default is the number of CPUs that
     * the affinity mask and the cgroup quota allow. */
    int threads;
    /* Give both or neither. `allocate` returns 64-byte aligned memory, or NULL; `release` gets the
     * size that was asked for. Any thread that calls opgraph may call them. */
    void *(*allocate)(void *allocator_state, size_t size);
    void (*release)(void *allocator_state, void *memory, size_t size);
    void *allocator_state;
} og_context_options;

/* `options` may be NULL. Any number of threads may use a context at once. */
OG_API OG_NODISCARD og_status og_context_create(const og_context_options *options,
                                                og_context **out_context, og_error *err);

/* Everything made with the context must have been destroyed. */
OG_API void og_context_destroy(og_context *context);

#ifdef __cplusplus
}
#endif

#endif

/* A context owns what sessions share: the allocator, the thread pool, the limits, the log, and
 * custom ops and rules. Wherever a context is asked for, NULL means the process's default one,
 * which has all the default options. */
#ifndef OPGRAPH_CONTEXT_H
#define OPGRAPH_CONTEXT_H

#include "opgraph/status.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct og_context og_context;

/* What a model may ask of the process. Past one of these a call fails with OG_UNSUPPORTED or, for
 * the last, OG_NO_MEMORY, and names it. One that is 0 is taken from the environment variable
 * OG_LIMITS, as in "nodes=5M,memory_bytes=2G", or else has the default. */
typedef struct og_limits {
    size_t struct_size;
    /* Of a model that is loaded. The first two can only be lowered. */
    size_t rank;           /* 12, of each tensor whose rank is known by then */
    size_t nesting;        /* 40 levels of subgraphs */
    size_t nodes;          /* 2,000,000, those of subgraphs included */
    size_t function_bytes; /* 256 MiB, for ONNX's functions once they are expanded */
    size_t sparse_bytes;   /* 1 GiB, for all sparse tensors once they are dense */
    /* Of computing constants, when a session is opened, a plan compiled or a graph exported. */
    size_t folded_bytes; /* 4 GiB, for a result with more elements than any of its operands */
    size_t folding_work; /* 2^40 in one pass: the elements read and written, and products' FLOPs */
    /* All that is held of the context's allocator at a time. The default is no limit. */
    size_t memory_bytes;
} og_limits;

typedef enum og_log_level {
    OG_LOG_WARNING = 1, /* results may not be what was meant, or come slowly */
    OG_LOG_INFO = 2
} og_log_level;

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
    /* Optional: the caller's own threads, in place of opgraph's. It must call `work(job, i)` once
     * for each i below `count`, which is `threads`, and return when those calls have. They may run
     * on any threads, the present one too, together or in turn: none waits for another. */
    void (*run_parallel)(void *parallel_state, int count, void (*work)(void *job, int index),
                         void *job);
    void *parallel_state;
    /* Optional. Gets a line of text on any thread that calls opgraph, and must not call it back.
     * Warnings of a load or a save come here unless that has a `warn` of its own. */
    void (*log)(void *log_state, og_log_level level, const char *message);
    void *log_state;
    const og_limits *limits; /* copied; may be NULL */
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

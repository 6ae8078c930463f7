/* Engines compute a graph's ops. "cpu" and "reference" are built in, and a caller or a plugin
 * (plugin.h) can add others, which then share graphs with them.
 *
 * Any thread may make these calls at any time. What they hand out lives as long as the context. */
#ifndef OPGRAPH_ENGINE_H
#define OPGRAPH_ENGINE_H

#include "opgraph/node.h"
#include "opgraph/session.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A setting of an engine. og_session_options.knobs sets it under the name "<engine>.<knob>". */
typedef struct og_knob {
    size_t struct_size;
    const char *name, *description;
    og_attr_kind kind; /* a bool, an int, a float or a string */
    og_attr_value default_value;
    bool has_range; /* of a number: from `least` to `most` */
    og_attr_value least, most;
    const char *const *choices; /* of a string, ending in NULL; may be NULL */
} og_knob;

typedef struct og_engine_info {
    size_t struct_size;
    const char *name, *description;
    size_t knob_count;
    const og_knob *const *knobs;
} og_engine_info;

/* "cpu" is first and "reference" last. False if `index` is out of range. */
OG_API bool og_engine_get_info(og_context *context, size_t index, og_engine_info *out_info);

/* Lists the names of the engines that can run any of the graph's ops: the graph's preferred one,
 * and then by the estimated cost of the graph if it were the session's engine. Stores the first
 * `capacity`, and returns how many there are. */
OG_API size_t og_graph_rank_engines(const og_graph *graph, const char **out_names, size_t capacity);

/* The value of "<engine>.<knob>" in a session. False if it has no such engine, or that no such
 * knob. */
OG_API bool og_session_get_knob(const og_session *session, const char *name,
                                og_attr_value *out_value);

/* Ops for an engine to compute in one call. It lives as long as the kernel that is made of it. */
typedef struct og_engine_group {
    size_t struct_size;
    /* In order. All but the first are elementwise, and the last one's outputs are the group's. */
    size_t node_count;
    const og_node *const *nodes;
    /* All the first node's ports, and then the others' that are fed from outside the group. An
     * absent one is NULL. Shapes are fixed. */
    size_t input_count, output_count;
    const og_value *const *inputs, *const *outputs;
    const og_attr_value *knobs; /* in the order of the engine's */
    /* While compiling: zeroed memory, aligned to 8 bytes, that is freed with the kernel, or NULL.
     */
    void *(*allocate)(const struct og_engine_group *group, size_t size);
} og_engine_group;

/* What an engine gets for one execution of a kernel. */
typedef struct og_engine_call {
    size_t struct_size;
    const og_engine_group *group;
    const void *kernel;
    /* Dense, row-major and aligned for their types. No output overlaps another tensor. */
    const void *const *inputs;
    void *const *outputs;
    void *scratch; /* aligned to 64 bytes */
    /* Runs tasks 0 to count - 1 on the context's threads, and waits for them. */
    void (*run_tasks)(const struct og_engine_call *call, int64_t count,
                      void (*task)(const void *job, int64_t index, int thread), const void *job);
} og_engine_call;

/* An engine of the caller's. Its callbacks read nodes through node.h, attr.h and value.h, and
 * several threads may be in them at once. One that fails returns the status, and writes the cause
 * to `err->message`. */
typedef struct og_custom_engine {
    size_t struct_size;
    const char *name; /* letters, digits, "_" and "-", as in the names of its knobs */
    const char *description;
    size_t knob_count;
    const og_knob *const *knobs;
    void *state;

    /* What the op would cost, where the reference engine's is 1 and the CPU engine's 0.01; INFINITY
     * if it is unsupported. Ranks and dimensions may be unknown. */
    double (*cost)(void *state, const og_node *node);

    /* Optional. Whether an op that it supports may join a group that holds all its readers. */
    bool (*fuses)(void *state, const og_node *const *nodes, size_t node_count,
                  const og_node *producer);

    /* Optional. Prepares whatever `execute` needs, and says how much scratch memory that takes. */
    og_status (*compile)(void *state, const og_engine_group *group, const void **out_kernel,
                         size_t *out_scratch_bytes, og_error *err);

    og_status (*execute)(void *state, const og_engine_call *call, og_error *err);
} og_custom_engine;

/* Adds an engine for the sessions that are opened from now on. All that `engine` points to is
 * copied, except `state`. A name that is taken is OG_INVALID_ARGUMENT. */
OG_API OG_NODISCARD og_status og_register_engine(og_context *context,
                                                 const og_custom_engine *engine, og_error *err);

#ifdef __cplusplus
}
#endif

#endif

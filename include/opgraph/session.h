/* A session is a loaded model, with the plans compiled for it so far. Any number of threads may
 * use one at once, each through an og_run of its own (run.h).
 *
 * The calls that open one copy their options, which may be NULL. Only `trace` and its state are
 * used afterwards, until the session is closed. */
#ifndef OPGRAPH_SESSION_H
#define OPGRAPH_SESSION_H

#include "opgraph/attr.h"
#include "opgraph/file.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct og_session og_session;

/* How firmly a session asks for its engine, which gets every op that it supports. */
typedef enum og_engine_demand {
    OG_ENGINE_NAMED = 0,     /* it must exist, and may leave ops to the built-in engines */
    OG_ENGINE_PREFERRED = 1, /* the same, but if it does not exist, it is as if none were named */
    OG_ENGINE_REQUIRED = 2   /* compiling fails if it has to leave an op to another */
} og_engine_demand;

typedef struct og_session_options {
    size_t struct_size;
    /* "cpu" leaves to the reference engine only what it has no kernel for. "reference" runs the
     * graph as it was written, slowly, with sums in double precision. The default is the graph's
     * preferred engine, or else for each op the one that is cheapest (engine.h). */
    const char *engine;
    /* A plan is compiled for each set of input shapes, and this many are kept. The default is 32.
     */
    size_t max_plans;
    /* Rewrite rules and optimisations to switch off, with commas between: "winograd,gelu". */
    const char *disabled;
    /* For the calls that load a model. May be NULL. */
    const og_load_options *load;
    og_engine_demand engine_demand;
    /* Values for knobs of the session's engines, under such names as "cpu.winograd". */
    size_t knob_count;
    const og_attr *knobs;
    /* Optional. Called while compiling, on that thread, each time a rewrite rule fires; and as the
     * rule "growing-cache", with the reason why a plan cannot serve a range of lengths. */
    void (*trace)(void *trace_state, const char *rule, const char *message);
    void *trace_state;
    /* OG_BF16 lets matrix products, convolutions and attention round their float32 operands to
     * bfloat16. They still sum in float32. The default is OG_F32. */
    og_dtype precision;
} og_session_options;

/* An input or an output of a model, as far as it is known before a run. One that has no name, or
 * shares it with another tensor, goes by its uid in decimal. */
typedef struct og_port {
    size_t struct_size;
    const char *name;
    og_dtype dtype;
    int rank;                     /* -1 if unknown */
    const int64_t *dims;          /* -1 where a dimension is not fixed */
    const char *const *dim_names; /* NULL where a dimension has no name */
    bool has_default;             /* an input that need not be bound */
    bool is_variable;             /* an input that a run may write */
    uint64_t uid;
    const int64_t *strides; /* as og_value_info has them; a run takes any others too */
} og_port;

/* Loads a model. The file is mapped, not read: it must not be overwritten in place while the
 * session is open. External data is looked up beside `path`. */
OG_API OG_NODISCARD og_status og_session_open(og_context *context, const char *path,
                                              const og_session_options *options,
                                              og_session **out_session, og_error *err);

/* Loads a model that has no external data. `bytes` is borrowed until the session is closed. */
OG_API OG_NODISCARD og_status og_session_open_memory(og_context *context, const void *bytes,
                                                     size_t size, const og_session_options *options,
                                                     og_session **out_session, og_error *err);

/* Takes the graph as it is now, which must be valid, and its context. The graph can then be changed
 * or destroyed. */
OG_API OG_NODISCARD og_status og_session_open_graph(const og_graph *graph,
                                                    const og_session_options *options,
                                                    og_session **out_session, og_error *err);

/* The session's runs must have been destroyed. */
OG_API void og_session_close(og_session *session);

/* Frees the plans that no run is holding, and the packed weights that only those used. A run holds
 * its last plans and its workspace until it is destroyed. Any thread may call it, at any time. */
OG_API void og_session_trim(og_session *session);

OG_API size_t og_session_input_count(const og_session *session);
OG_API size_t og_session_output_count(const og_session *session);

/* The result lives as long as the session. NULL if `index` is out of range. */
OG_API const og_port *og_session_input(const og_session *session, size_t index);
OG_API const og_port *og_session_output(const og_session *session, size_t index);

#ifdef __cplusplus
}
#endif

#endif

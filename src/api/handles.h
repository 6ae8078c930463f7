/* The insides of the public handles, and what their files share. */
#ifndef OG_API_HANDLES_H
#define OG_API_HANDLES_H

#include "base/abi.h"
#include "graph/editor.h"
#include "opgraph/file.h"
#include "opgraph/report.h"
#include "plan/execute.h"

typedef struct og_ports {
    og_port *items;
    size_t count;
    og_map by_name, by_uid;
} og_ports;

struct og_session {
    og_arena arena;
    og_graph *graph; /* its own; compiling never changes it */
    og_program program;
    bool has_program;
    og_ports inputs, outputs;
    og_model_report report;
};

/* Fills in the engines of `options`. `given` has been through og_read_struct. */
OG_NODISCARD og_status og_choose_engines(const og_graph *graph, const og_session_options *given,
                                         og_program_options *options, og_error *err);

typedef struct og_run_input {
    bool is_bound;
    og_block copy;     /* of a scalar passed by value, or of one of the run's own outputs */
    void *device_data; /* while `copy` stands in for a tensor that is on the device */
    /* A sequence's copy. The last one that was executed stays, as outputs may share its tensors. */
    og_arena bound_sequence, used_sequence;
} og_run_input;

/* The memory of a bound input or, counting on from those, output. */
typedef struct og_tenancy {
    og_reach reach;
    size_t port;
    const struct og_tenancy *rival; /* one that it overlaps; NULL if there is none */
} og_tenancy;

typedef struct og_progress {
    og_watcher watcher; /* first, so that the one leads to the other */
    void (*tell)(void *state, size_t done, size_t total);
    void *state;
} og_progress;

struct og_run {
    og_session *session;
    og_runner runner;
    og_run_input *input_states;
    og_binding *inputs, *buffers;
    og_result *results;
    og_tensor *outputs;
    bool has_outputs, has_planned_outputs; /* either are in `outputs` */
    bool has_device_inputs;                /* or has had */
    bool has_checked_overlaps;             /* of the present bindings */
    og_tenancy *tenancies;                 /* room for finding those */
    og_arena report;
    og_progress progress;
    const struct og_stopwatch *stopwatch; /* while a profile is being reported */
    og_run *next_idle;                    /* in a pool */
};

/* Refuses a written variable that overlaps an input, and finds the outputs' buffers that kernels
 * can write to directly. */
OG_NODISCARD og_status og_check_overlaps(og_run *run, og_error *err);

OG_NODISCARD og_status og_expect_dtype(og_dtype expected, og_dtype given, og_error *err);

/* Copies a caller's sequence for an input. It is adopted once the run's outputs are void. */
OG_NODISCARD og_status og_bind_sequence(og_run *run, size_t index, const og_tensor *given,
                                        og_error *err);
void og_adopt_sequence(og_run_input *input);

/* Sets one of the run's outputs from its result. */
OG_NODISCARD og_status og_describe_result(og_run *run, size_t index, og_error *err);

/* An address to bind where a run is only to be prepared, and the elements are not at hand. */
void *og_stand_in(void);

/* A file or, if `path` is NULL, bytes. Unless those are copied, they must outlive the graph. */
typedef struct og_model_source {
    const char *path;
    og_bytes bytes;
    bool is_copied;
    og_format format;               /* 0 to have it told from the content */
    const og_load_options *options; /* a caller's; may be NULL */
} og_model_source;

OG_NODISCARD og_status og_load_model(og_context *context, const og_model_source *source,
                                     og_graph **out_graph, og_error *err);

/* Lists the graph's ports. Once there is a program, what that knows of the outputs can be added. */
OG_NODISCARD og_status og_describe_ports(og_session *session, og_error *err);
OG_NODISCARD og_status og_refine_outputs(og_session *session, og_error *err);

/* Whether its rank and every length are known. */
bool og_port_is_fixed(const og_port *port);

/* NULL if there is none. */
const og_port *og_find_port(const og_ports *ports, const char *name);
const og_port *og_find_port_by_uid(const og_ports *ports, uint64_t uid);

OG_NODISCARD og_status og_report_model(og_session *session, og_error *err);

/* Adds the time that a step took to its group's. */
void og_add_step_time(const struct og_stopwatch *stopwatch, const og_step *step,
                      og_group_report *report);

/* Describes the plans that the run holds. */
OG_NODISCARD og_status og_report_plans(og_run *run, const og_plan_report **out_report,
                                       og_error *err);

#endif

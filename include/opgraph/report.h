/* What a model holds, and what the compiler made of it. */
#ifndef OPGRAPH_REPORT_H
#define OPGRAPH_REPORT_H

#include "opgraph/run.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct og_tally {
    const char *name;
    size_t count;
} og_tally;

/* The model as it was loaded, without the insides of subgraphs. */
typedef struct og_model_report {
    size_t struct_size;
    size_t node_count;
    size_t op_kind_count;
    const og_tally *op_kinds; /* the most frequent first */
    uint64_t parameter_count; /* the elements of all weights */
    uint64_t parameter_bytes;
} og_model_report;

/* An input or an output of one of the model's ops. */
typedef struct og_source_port {
    const og_node *node;
    size_t index;
} og_source_port;

/* A fused group: ops that one kernel call computes, with the conversions of type and layout that
 * are made just for that call. */
typedef struct og_group_report {
    size_t struct_size;
    const char *ops;  /* their kinds in order, such as "Conv+Add+Relu" */
    const char *name; /* of the model's node that the group's main op came from; may be "" */
    const char *engine;
    const char *kernel;
    og_dtype dtype; /* the first output's type and shape */
    int rank;
    const int64_t *dims;
    double flops; /* two per multiply-add of a matrix product or convolution; other ops count 0 */
    const char *calls; /* the kernel among the conversions, as in "elementwise+direct-conv+copy" */
    /* The model's ops that it stands for, in their order. They are the session's copies, with the
     * same ids, names and uids. An op that takes several groups is in each, and a mere copy has
     * none. */
    size_t source_count;
    const og_node *const *sources;
    /* The ports at which tensors enter and leave those ops. */
    size_t input_count, output_count;
    const og_source_port *inputs, *outputs;
    const char *refusal; /* why it is not fused with what reads its result */
    double bytes;        /* that its calls read and write, without their scratch memory */
    /* Only from og_run_profile: its median time in an execution, and how often it ran in the last.
     */
    double milliseconds;
    size_t repeats;
    const char *main_op; /* the kind of the first op that `kernel` computes */
    size_t task_count;   /* the parts into which `kernel` is cut for the threads */
    /* If the session's engine is a GPU's, and has left the group to another: why. Else NULL. */
    const char *host_reason;
} og_group_report;

typedef struct og_plan_report {
    size_t struct_size;
    const char *isa; /* "avx512", "avx2", "neon" or "portable" */
    int threads;
    size_t stage_count;
    size_t partition_count;
    size_t workspace_bytes;
    double flops;
    size_t group_count;
    const og_group_report *const *groups; /* in order of execution */
    size_t rule_count;
    const og_tally *rules;         /* the rewrite rules that fired, and how often */
    size_t device_workspace_bytes; /* on a GPU; else 0 */
} og_plan_report;

/* The result lives as long as the session. */
OG_API const og_model_report *og_session_report(const og_session *session);

/* Describes the plans for the bound inputs. A model in which values decide shapes is executed to
 * find them, without writing to variables, but to the bound outputs, and with any custom ops'
 * effects. The result is valid until the run is next prepared, executed or reported on. */
OG_API OG_NODISCARD og_status og_run_report(og_run *run, const og_plan_report **out_report,
                                            og_error *err);

/* Executes the run so many times, at least once, and gives that report with each group's time. What
 * happens between two groups counts for the second, so the times add up to an execution's. Each
 * execution writes variables as og_run_execute does. */
OG_API OG_NODISCARD og_status og_run_profile(og_run *run, size_t executions,
                                             const og_plan_report **out_report, og_error *err);

/* Has executions call `progress`, on their thread, after each kernel: `done` of a plan's `total`.
 * Each stage and each loop's body is a plan. Of the calls on that run, `progress` may make only
 * og_run_cancel. NULL ends that. */
OG_API void og_run_set_progress(og_run *run,
                                void (*progress)(void *state, size_t done, size_t total),
                                void *state);

#ifdef __cplusplus
}
#endif

#endif

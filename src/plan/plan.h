/* Programs, stages and plans.
 *
 * A program is a model made ready to compile. Its first stage is the whole graph. Compiling a stage
 * for one set of input shapes gives a plan: a flat list of calls over one workspace. Where values
 * that only a run can know decide shapes, the plan stops short, and holds the rest of the graph as
 * the next stage, whose plans are keyed by those values too. It also stops at dynamic ops, which
 * run between the two. The body of one, such as a Loop's, is a stage as well. */
#ifndef OG_PLAN_PLAN_H
#define OG_PLAN_PLAN_H

#include "ir/binding.h"
#include "passes/rule.h"
#include "plan/engine.h"
#include "plan/store.h"

#include <pthread.h>

typedef struct og_stage {
    const og_graph *graph;
    og_key key;          /* stands for all the rest; unset in the first stage */
    const bool *decides; /* by input: whether its value decides shapes; NULL if none does */
    const int *results;  /* by output: which output of the model, or of the body, it is */
    bool is_in_body;
    const struct og_growth *growth; /* NULL unless it is for a range of lengths (growth.h) */
} og_stage;

/* A plan's ports are its inputs, then its interludes' outputs, and then its own outputs. */
enum { OG_NO_PORT = -1 };

/* A dynamic op, which runs after a plan's steps. */
typedef struct og_interlude {
    const og_node *node;
    const int *operands; /* ports: of its own inputs, and of the captures that are not constant */
    int operand_count;
    og_stage body; /* its graph is NULL if there is none */
} og_interlude;

typedef enum og_buffer_kind {
    OG_BUFFER_WORKSPACE,
    OG_BUFFER_INPUT,
    OG_BUFFER_OUTPUT,
    OG_BUFFER_CONSTANT
} og_buffer_kind;

typedef struct og_buffer {
    og_buffer_kind kind;
    og_memory_space memory; /* only one in the workspace can be on a device */
    int port;               /* of an input or an output */
    const og_value *owner;  /* the value that fills it */
    /* For a constant that an engine wants under other strides: those, and where it has its own. */
    const int64_t *strides;
    const struct og_place *rearranged_from;
    size_t bytes;
    size_t offset;              /* in the workspace */
    size_t last_step;           /* that touches it */
    bool is_live;               /* while the workspace is being laid out */
    struct og_tenant *tenants;  /* of an input: the values that lie in it */
    struct og_traffic *traffic; /* only while conversions are being gathered */
} og_buffer;

/* Where a value's elements lie. */
typedef struct og_place {
    og_buffer *buffer;
    og_view view;
    struct og_place *copy; /* the same value in another layout */
} og_place;

/* An operand's address is `offset` bytes from one of a run's bases: the two workspaces, the plan's
 * inputs, and then its outputs. Constants and absent operands have none, and are at `fixed`. */
enum { OG_NO_BASE = -1, OG_WORKSPACE_BASE, OG_DEVICE_BASE, OG_FIRST_PORT_BASE };

typedef struct og_address {
    int base;
    union {
        int64_t offset;
        const void *fixed;
    };
} og_address;

/* A fused group is one step, the host, with those around it that convert its operands before it and
 * its result after it. */
typedef enum og_step_role { OG_STEP_HOSTS, OG_STEP_LEADS, OG_STEP_TRAILS } og_step_role;

typedef struct og_step {
    og_call call;
    og_address *addresses; /* one for each of the group's operands */
    const og_engine *engine;
    og_group *group;
    const og_node *origin; /* whose name the step goes by; may be NULL */
    bool writes_variable;
    og_step_role role;
} og_step;

typedef struct og_plan {
    og_arena arena;
    og_key key;
    atomic_size_t holders;
    struct og_plan *parent;        /* held, since it owns this plan's stage */
    struct og_plan *newer, *older; /* in the cache */

    struct og_prologue *prologue; /* NULL unless it is for a range of lengths */
    bool is_refused;              /* such a one could not be made, and this only says so */

    og_graph *graph;
    OG_ARRAY(og_step) steps;
    int most_operands;
    /* The workspace holds the tensors, the scratch, and then each thread's scratch. */
    size_t workspace_bytes, scratch_offset, thread_scratch_offset, thread_scratch_stride;
    OG_ARRAY(og_stored *) constants;
    /* The same for the device, which has no threads' scratch. */
    size_t device_bytes, device_scratch_offset;
    OG_ARRAY(og_stored *) uploads;
    bool *is_used_on_host; /* by base: whether a step on the host has an operand there */
    size_t *rules_fired;   /* by number in the program's rulebook */
    const char **refusals; /* by index of a group's last node: why it joined no other group */
    const int64_t **output_strides; /* dense in some order of the axes */

    const int *results; /* by output: which output of the model it is, or -1 */
    OG_ARRAY(og_interlude) interludes;
    size_t interlude_outputs;
    og_stage next;    /* its graph is NULL if there is none */
    int *next_inputs; /* by input of the next stage: its port */
} og_plan;

typedef struct og_fused_group {
    const og_step *first, *host, *end;
} og_fused_group;

/* The plan's fused group that starts at `first`. */
static inline og_fused_group og_fused_group_at(const og_plan *plan, const og_step *first) {
    og_fused_group group = {first, first};
    while (group.host->role == OG_STEP_LEADS)
        group.host++;
    group.end = group.host + 1;
    while (group.end < plan->steps.items + plan->steps.count && group.end->role == OG_STEP_TRAILS)
        group.end++;
    return group;
}

typedef struct og_program_options {
    /* Best first where costs tie. The first does the copies, and the last supports everything. */
    const og_engine *engines[OG_MAX_ENGINES];
    int engine_count;
    const og_engine *favourite; /* gets all that it supports, whatever that costs; may be NULL */
    bool needs_favourite;       /* no other engine may do more than copy */
    /* Otherwise there are no rules and no strided views: each op runs as it was written. */
    bool optimize;
    const og_context *context; /* whose rules apply */
    og_isa isa;
    og_dtype precision;
    og_pool *pool;
    size_t max_plans;
    og_tracer tracer;
    /* As in og_session_options, and read only by og_program_init. */
    const char *disabled;
    const og_attr *knobs;
    size_t knob_count;
} og_program_options;

/* An input that a Concat lengthens into an output. */
typedef struct og_cache {
    const og_node *join;
    int past, present, axis;
} og_cache;

typedef struct og_program {
    og_program_options options;
    const og_graph *source;
    og_arena arena;
    og_stage first_stage;
    OG_ARRAY(const og_engine *) partitions; /* each one's engine */
    og_rulebook rules;
    og_attr_value *knobs[OG_MAX_ENGINES]; /* by engine */
    /* By output: whether plans may choose its order of axes. May be NULL. Set before any plan. */
    const bool *has_free_layout;
    atomic_ullong draws; /* how many calls of random kernels its runs have made */
    OG_ARRAY(og_cache) caches;
    atomic_llong first_length; /* that they had in a run */
    atomic_bool has_grown;
    og_device *device; /* the favourite's, if that has device memory */

    atomic_size_t later_stages; /* the most that a runner has had, those of bodies included */

    pthread_mutex_t mutex; /* guards all below, the arena, and the freeing of plans */
    og_store store;
    og_map uploads; /* of og_stored, whose data is on the device */
    og_map plans;
    og_plan *newest, *oldest;
} og_program;

/* Simplifies and partitions a copy of `source`, which is sorted and must outlive the program. The
 * program must not move, and must be released even if this fails. */
OG_NODISCARD og_status og_program_init(og_program *program, const og_graph *source,
                                       const og_program_options *options, og_error *err);
void og_program_release(og_program *program);

/* The value of "<engine>.<knob>"; NULL if there is none. `out_knob` may be NULL. */
og_attr_value *og_find_knob(const og_program *program, const char *name, const og_knob **out_knob);

/* Stands for the elements of an input that is constant. */
og_key og_constant_input_key(const og_binding *input, size_t index);

/* Stands for all that a plan of `stage` assumes about its inputs. */
og_key og_plan_key(const og_stage *stage, const og_binding *inputs);

/* Finds or compiles a plan for a stage that `parent` holds, or for the first if that is NULL.
 * The caller holds it until og_program_drop_plan. Any thread may call these.
 * `cancel` may be NULL. */
OG_NODISCARD og_status og_program_get_plan(og_program *program, og_plan *parent,
                                           const og_stage *stage, const og_binding *inputs,
                                           const atomic_bool *cancel, og_plan **out_plan,
                                           og_error *err);
void og_program_drop_plan(og_program *program, og_plan *plan);

/* Frees the plans that only the cache holds. */
void og_program_trim(og_program *program);

/* Makes room in the cache for a runner that has so many stages after the first. */
void og_program_note_stages(og_program *program, size_t later_stages);

#endif

/* The engine interface: all that an engine and the planner know of each other.
 *
 * An engine is asked four questions, each knowing more than the last: what a node would cost,
 * before shapes are known; whether it takes the node with these shapes, and fused with which
 * others; in which layouts; and at last for the call that computes the group. */
#ifndef OG_PLAN_ENGINE_H
#define OG_PLAN_ENGINE_H

#include "base/cpu.h"
#include "base/pool.h"
#include "ir/graph.h"
#include "opgraph/gpu.h"

enum {
    OG_ENGINE_VERSION = 1,
    OG_MAX_GROUP_NODES = 64,
    OG_BUILT_IN_ENGINES = 2,
    OG_MAX_ENGINES = 16
};

/* Where a buffer lives. Devices are numbered from 1. */
typedef int og_memory_space;
enum { OG_HOST_MEMORY = 0 };

/* How a call reads an input. */
typedef enum og_access {
    OG_ACCESS_ALIGNED,
    OG_ACCESS_ANY_ALIGNMENT, /* so a weight can stay in the mapped file, wherever it starts */
    OG_ACCESS_NONE           /* a constant that compiling has used up */
} og_access;

/* A tensor that a group reads or writes. */
typedef struct og_operand {
    const og_value *value; /* NULL if absent */
    const og_use *use;     /* of an input: the port that it feeds */
    int64_t strides[OG_MAX_RANK];
    /* For each axis, 0 if its length is the type's. Otherwise the type gives a capacity, and the
     * length is og_call_args.extents[n - 1]. Only engines that set `takes_extents` see those. */
    uint8_t extents[OG_MAX_RANK];
    bool shrinks; /* whether the strides outside such an axis are in proportion to its length */
    og_memory_space memory;
    int64_t offset; /* in elements, from the start of its buffer */
    og_access access;
    bool is_placed; /* of an output: changing the strides that were proposed costs a copy */
    const struct og_place *place; /* the planner's */
} og_operand;

/* Nodes that one call computes. All but the first are elementwise and have the shape of the last,
 * whose first output is the group's; any others are the first node's. The inputs are all the first
 * node's ports, and then the other nodes' ports that are fed from outside.
 *
 * A group without nodes is a copy of its one input to its one output. */
typedef struct og_group {
    const og_node *nodes[OG_MAX_GROUP_NODES];
    int node_count;
    og_operand *inputs, *outputs; /* in one array, the inputs first */
    int input_count, output_count;
} og_group;

/* What a call gets from the run. */
typedef struct og_call_args {
    void *const
        *operands; /* the group's inputs, then its outputs; no output overlaps another operand */
    char *scratch;
    char *thread_scratch; /* thread i's starts i * thread_scratch_stride further */
    size_t thread_scratch_stride;
    const int64_t *extents;
    void *device_workspace; /* for a device's calls, whose scratch lies in it */
    og_pool *pool;
    const atomic_bool *cancel;
    atomic_ullong *draws; /* for random kernels */
} og_call_args;

/* A compiled group. It is immutable, and many threads may run it at once. */
typedef struct og_call {
    /* Allocates nothing. Fails only on bad data; the planner adds the node's name. */
    og_status (*run)(const void *params, const og_call_args *args, og_error *err);
    const void *params;
    const char *kernel;
    size_t scratch_bytes, thread_scratch_bytes;
    int64_t task_count; /* that threads share in its main part; 0 counts as 1 */
    /* Weights whose trip from memory is most of its time, for og_pool_expect; or NULL. */
    const void *streamed;
    size_t streamed_bytes;
    /* Optional. Called as the plan goes, even if compiling the call failed. */
    void (*release)(const void *params);
} og_call;

/* How to make a derived constant, such as packed weights, from one input. */
typedef struct og_derivation {
    og_key key; /* the transform, its version, and all that `fill` reads from `params` */
    size_t bytes;
    /* `source` is the operand's first element, at any alignment; `result` is uninitialised. */
    void (*fill)(const void *params, const void *source, void *result);
    const void *params;
} og_derivation;

/* A buffer on a device starts a multiple of this into its allocation. So many bytes at the start of
 * a run's workspace there are the engine's own, and are zero at first. */
enum { OG_DEVICE_ALIGNMENT = 256 };

/* A session's device, whose work is done in the order in which it is queued. Its addresses can be
 * told from the host's, and added to. Any thread may call these. */
typedef struct og_device {
    og_status (*allocate)(struct og_device *self, size_t bytes, void **out_memory, og_error *err);
    void (*release)(struct og_device *self, void *memory);
    /* Queues a copy. Either end may be on the host. */
    og_status (*copy)(struct og_device *self, void *to, const void *from, size_t bytes,
                      og_error *err);
    /* Waits for all that is queued. If a call in `workspace` has met bad data, that is the error,
     * and `*out_step` is its og_compiler.step. Both may be NULL. */
    og_status (*finish)(struct og_device *self, void *workspace, size_t *out_step, og_error *err);
    void (*close)(struct og_device *self);
} og_device;

/* What the planner offers an engine that compiles a group. */
typedef struct og_compiler {
    og_arena *arena; /* lives as long as the plan */
    og_isa isa;
    og_dtype precision; /* OG_BF16 if the operands of float32 products may be rounded to that */
    og_pool *pool;
    const struct og_engine *engine;
    const og_attr_value *knobs; /* the session's values of the engine's knobs */
    /* Finds the result in the model's store, or makes it. It lives as long as the plan. */
    og_status (*derive)(const struct og_compiler *self, const og_operand *constant,
                        const og_derivation *derivation, const void **out_result, og_error *err);
    og_device *device; /* the session's; may be NULL */
    size_t step;       /* the group's number in its plan */
} og_compiler;

/* Consecutive calls on a device. `run` queues them one after another. */
typedef struct og_sequence {
    /* The first call's `params`. With the workspace, it decides all that the calls do. NULL if they
     * are not worth remembering. */
    const void *identity;
    og_device *device;
    const void *workspace;
    og_status (*run)(const struct og_sequence *self, og_error *err);
} og_sequence;

typedef struct og_engine {
    size_t struct_size;
    int version;
    const char *name, *description;
    og_memory_space memory;
    bool takes_extents;        /* in Append and FusedAttention */
    bool takes_ops_as_written; /* so the built-in rules leave its partitions alone */
    const og_knob *const *knobs;
    size_t knob_count;

    /* Relative to the reference engine's 1; INFINITY if unsupported. Shapes may be unknown. */
    double (*cost)(const struct og_engine *self, const og_node *node);

    /* From here on, types are static. A composite that is refused is expanded, and a primitive
     * that is refused goes to the reference engine. But first, one on 16-bit floats whose cost is
     * finite is offered again in float32, between Casts. */
    bool (*accepts)(const struct og_engine *self, const og_node *node);

    /* Optional. Whether an accepted node may join a group, so far without operands, that holds all
     * its readers. */
    bool (*fuses)(const struct og_engine *self, const og_group *group, const og_node *producer);

    /* The inputs come with the strides that they have, and the outputs with those that would suit
     * their readers. The engine changes those that it cannot work with: for an input that costs a
     * copy. Changed strides must be dense in some order of the axes. Not called for copies. */
    void (*choose_layouts)(og_group *group);

    /* May set its inputs' `access`. The group outlives the call. */
    og_status (*compile)(const og_compiler *compiler, og_group *group, og_call *out_call,
                         og_error *err);

    /* The rest is for an engine with device memory. Its calls' operands all lie on the device: the
     * planner uploads the constants, and moves tensors to and from the host. */

    /* Takes over consecutive calls: to record and replay them, say. */
    og_status (*run_sequence)(const og_sequence *sequence, og_error *err);
    /* Fails, with the reason, unless that device can be had. */
    og_status (*find_device)(const struct og_engine *self, int index,
                             char name[OG_DEVICE_NAME_SIZE], og_error *err);
    og_status (*open)(const struct og_engine *self, const og_attr_value *knobs,
                      og_device **out_device, og_error *err);
    /* Why it does not accept a node; NULL if it does. */
    const char *(*refusal)(const og_node *node);
    const char *unwanted_rules; /* as in og_session_options.disabled */
} og_engine;

static inline const og_type *og_operand_type(const og_operand *operand) {
    return operand->value->type;
}

static inline void og_operand_make_dense(og_operand *operand) {
    if (operand->value != NULL)
        og_dense_strides(operand->value->type->rank, operand->value->type->dims, operand->strides);
}

static inline void og_choose_dense_layouts(og_group *group) {
    for (int i = 0; i < group->input_count + group->output_count; i++)
        og_operand_make_dense(&group->inputs[i]);
}

/* Checks a value of the knob's kind against its constraint. */
OG_NODISCARD og_status og_check_knob_value(const og_knob *knob, og_attr_value value, og_error *err);

#endif

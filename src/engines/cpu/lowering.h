/* A lowering turns one kind of group into a call: it chooses layouts, and splits the work into
 * tasks for the kernels. The split depends on the threads only where it changes no bit. */
#ifndef OG_ENGINES_CPU_LOWERING_H
#define OG_ENGINES_CPU_LOWERING_H

#include "engines/cpu/kernels.h"
#include "ops/ops.h"
#include "ops/params.h"
#include "plan/engine.h"

typedef struct og_lowering {
    bool takes_any_type; /* otherwise only float32 */
    bool takes_tail;     /* whether elementwise nodes may follow it in its group */
    bool takes_several_outputs;
    bool flushes; /* whether denormal numbers count as zeros in it, and in its tail */
    /* Optional, for a lowering that takes a tail only after some nodes. */
    bool (*accepts_tail)(const og_node *node);
    /* Optional. Sees only nodes of the right types, whose inputs have elements. */
    bool (*accepts)(const og_node *node);
    void (*choose_layouts)(og_group *group);
    og_status (*compile)(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err);
} og_lowering;

extern const og_lowering og_lower_top_k, og_lower_append;
extern const og_lowering og_lower_copy, og_lower_elementwise, og_lower_matmul, og_lower_conv;
extern const og_lowering og_lower_depthwise, og_lower_pool, og_lower_attention, og_lower_row_norm;
extern const og_lowering og_lower_group_norm, og_lower_softmax, og_lower_reduce, og_lower_gather;
extern const og_lowering og_lower_resize, og_lower_custom, og_lower_conv_weights, og_lower_winners;
extern const og_lowering og_lower_max_pool_backward, og_lower_norm_backward, og_lower_recurrence;
extern const og_lowering og_lower_scatter, og_lower_gather_elements, og_lower_scatter_elements;
extern const og_lowering og_lower_lines, og_lower_sampling, og_lower_stripes;
extern const og_lowering og_lower_narrow_matmul, og_lower_coded_matmul, og_lower_narrow_conv;
extern const og_lowering og_lower_byte_depthwise, og_lower_byte_pool;

/* Positions in og_engine.knobs. */
enum { OG_CPU_WINOGRAD, OG_CPU_PAIRS, OG_CPU_FORCE_PAIRS, OG_CPU_FLUSH, OG_CPU_DOTS };

/* What each task of a call gets as its `job`. */
typedef struct og_job {
    const void *params;
    const og_call_args *args;
    const void *shared; /* whatever else the call found out before it started them */
} og_job;

static inline void og_run_tasks(const void *params, const og_call_args *args, const void *shared,
                                int64_t count, og_task *task) {
    og_pool_run(args->pool, count, task, &(og_job){params, args, shared}, args->cancel);
}

/* The pool looks between tasks. A task looks too if it may go over its operands many times. Once
 * this is true it stays so, and the run has no results. */
static inline bool og_must_stop(const og_call_args *args) {
    return atomic_load_explicit(args->cancel, memory_order_relaxed);
}

/* For tasks that may write the same elements. */
static inline void og_run_tasks_in_order(const void *params, const og_call_args *args,
                                         int64_t count, og_task *task) {
    for (int64_t index = 0; index < count && !og_must_stop(args); index++)
        task(&(og_job){params, args}, index, 0);
}

/* For a call that is just one batch of tasks: its params start with this, and it runs by
 * og_run_batch. */
typedef struct og_batch {
    og_task *task;
    int64_t count;
} og_batch;

og_status og_run_batch(const void *params, const og_call_args *args, og_error *err);

static inline void *og_thread_scratch(const og_call_args *args, int thread) {
    return args->thread_scratch + (size_t)thread * args->thread_scratch_stride;
}

/* Sets aside part of the call's scratch, and returns its offset. */
static inline size_t og_reserve_scratch(size_t *scratch_bytes, int64_t floats) {
    const size_t offset = *scratch_bytes;
    *scratch_bytes += og_aligned_size((size_t)floats * sizeof(float));
    return offset;
}

/* For a part of the call that has the threads' scratch to itself while it runs. */
static inline void og_share_thread_scratch(og_call *call, const og_call *part) {
    if (call->thread_scratch_bytes < part->thread_scratch_bytes)
        call->thread_scratch_bytes = part->thread_scratch_bytes;
}

/* How many items of `cost` each, counted in floats moved, make a task worth handing out. */
static inline int64_t og_items_per_task(int64_t cost) {
    enum { TASK_COST = 8192 };
    return og_ceil_div(TASK_COST, og_max(cost, 1));
}

/* Enough tasks for the threads to end at about the same time, whatever their count. */
static inline int64_t og_tasks_wanted(const og_compiler *compiler) {
    const int64_t threads = og_pool_threads(compiler->pool);
    return threads > 2 ? 4 * threads : threads;
}

/* Items [first, end) are part `index` of `count` items in `parts` parts, as even as they get. */
typedef struct og_range {
    int64_t first, end;
} og_range;

static inline og_range og_part(int64_t count, int64_t parts, int64_t index) {
    const int64_t size = count / parts, larger = count % parts;
    const int64_t first = index * size + og_min(index, larger);
    return (og_range){first, first + size + (index < larger)};
}

/* Whether the value is a float32 constant of one finite element. */
bool og_read_scalar(const og_value *value, float *out);

/* Stands for a spatial axis that a tensor lacks. */
#define OG_POINT_WINDOW                                                                            \
    ((og_window_axis){.input = 1, .output = 1, .kernel = 1, .stride = 1, .dilation = 1})

/* The kernel positions that fall inside the input, for a window that begins at `start`. */
static inline og_range og_taps_inside(const og_window_axis *axis, int64_t start) {
    const int64_t before = og_max(-start, 0), within = og_max(axis->input - start, 0);
    const bool is_dense = axis->dilation == 1; /* dividing is slow */
    const int64_t end =
        og_min(is_dense ? within : og_ceil_div(within, axis->dilation), axis->kernel);
    return (og_range){og_min(is_dense ? before : og_ceil_div(before, axis->dilation), end), end};
}

/* Layouts. Each leaves the operand alone if it already fits. */

/* Gives `axis` the stride 1. */
void og_require_innermost(og_operand *operand, int axis);

/* Dense, with the axes in `order`. */
void og_require_order(og_operand *operand, const int *order);

/* Axis 1 has the stride 1, and the axes after it can be walked as one. */
void og_require_channels_last(og_operand *operand);

#endif

/* Gather, GatherND and ScatterND, of any type: each slice is copied from or to where a tuple of
 * indices says. Gather's tuples have one index, and every outer position goes through all of them.
 */
#include "engines/cpu/indexing.h"

typedef struct gather {
    og_transfer transfer;
    const og_type *data;
    const int64_t *strides;
    og_tuples tuples;
    bool shares_tuples;
    int64_t outer_slices; /* for each outer position */
    int64_t slices, task_count;
    int64_t size, slice_bytes;
} gather;

static gather describe(const og_group *group) {
    const og_node *node = group->nodes[0];
    const og_type *data = og_input_type(node, 0), *indices = og_input_type(node, 1);
    gather g = {.transfer = og_transfer_of(node),
                .data = data,
                .strides = group->inputs->strides,
                .shares_tuples = node->op == &og_op_gather,
                .size = (int64_t)og_dtype_size(data->dtype)};
    const int first_axis = g.shares_tuples                ? og_axis_of(node)
                           : node->op == &og_op_gather_nd ? (int)og_attr_int(node, "batch_dims")
                                                          : 0;
    const int length = g.shares_tuples ? 1 : (int)indices->dims[indices->rank - 1];
    const int inner = first_axis + length;
    const int64_t outers = og_product(data->dims, first_axis);
    g.tuples = (og_tuples){indices->dtype, first_axis, length, og_type_count(indices) / length};
    g.slice_bytes = g.size * og_product(data->dims + inner, data->rank - inner);
    g.slices = g.tuples.count * (g.shares_tuples ? outers : 1);
    g.outer_slices = g.slices / outers;
    g.task_count = og_ceil_div(g.slices, og_items_per_task(8 + g.slice_bytes / 4));
    return g;
}

static void choose_layouts(og_group *group) {
    const gather g = describe(group);
    const int inner = g.tuples.first_axis + g.tuples.length;
    const bool can_stay =
        g.transfer == OG_GATHER &&
        og_is_dense(g.data->rank - inner, g.data->dims + inner, g.strides + inner);
    for (og_operand *operand = group->inputs + can_stay; operand <= group->outputs; operand++)
        og_operand_make_dense(operand);
}

static void run_task(const void *context, int64_t task, int thread) {
    (void)thread;
    const og_job *job = context;
    const gather g = *(const gather *)job->params; /* stores could otherwise change it */
    void *const *operands = job->args->operands;
    const void *indices = operands[1];
    char *picked = operands[g.transfer == OG_GATHER ? 0 : 3], *listed = operands[2];
    const og_range slices = og_part(g.slices, g.task_count, task);
    const int first_axis = g.tuples.first_axis;
    for (int64_t slice = slices.first; slice < slices.end;) {
        const int64_t outer = slice / g.outer_slices;
        const int64_t start = og_offset_at(first_axis, g.data->dims, g.strides, outer);
        int64_t position = (g.shares_tuples ? slice % g.outer_slices : slice) * g.tuples.length;
        for (; slice < og_min(slices.end, (outer + 1) * g.outer_slices); slice++) {
            int64_t offset = start;
            for (int axis = first_axis; axis < first_axis + g.tuples.length; axis++)
                offset += g.strides[axis] *
                          og_from_front(og_index_of(g.tuples.dtype, indices, position++),
                                        g.data->dims[axis]);
            og_transfer_bytes(g.transfer, picked + offset * g.size, listed + slice * g.slice_bytes,
                              g.slice_bytes);
        }
    }
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    const gather *g = params;
    OG_TRY(og_check_tuples(&g->tuples, args->operands[1], g->data, err));
    if (g->transfer == OG_GATHER) {
        og_run_tasks(g, args, NULL, g->task_count, run_task);
    } else { /* updates of one slice must keep their order */
        memcpy(args->operands[3], args->operands[0], og_type_bytes(g->data));
        og_run_tasks_in_order(g, args, g->task_count, run_task);
    }
    return OG_OK;
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    gather *g = OG_NEW(compiler->arena, gather, 1);
    if (g == NULL)
        return og_fail_no_memory(err);
    *g = describe(group);
    group->inputs->access = OG_ACCESS_ANY_ALIGNMENT;
    *call = g->transfer == OG_GATHER ? (og_call){run, g, "gather", .task_count = g->task_count}
                                     : (og_call){run, g, "scatter"};
    return OG_OK;
}

const og_lowering og_lower_gather = {
    .takes_any_type = true, .choose_layouts = choose_layouts, .compile = compile};

const og_lowering og_lower_scatter = {.takes_any_type = true,
                                      .accepts = og_accepts_scatter,
                                      .choose_layouts = choose_layouts,
                                      .compile = compile};

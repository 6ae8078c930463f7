/* Groups of only elementwise nodes. */
#include "engines/cpu/tail.h"

typedef struct elementwise {
    og_batch batch;
    og_tail tail;
    int64_t runs, row_parts, column_parts;
} elementwise;

/* The innermost axis in `order` that is longer than 1; -1 if there is none. */
static int innermost_axis(const og_type *type, const int *order) {
    for (int i = type->rank - 1; i >= 0; i--)
        if (type->dims[order[i]] > 1)
            return order[i];
    return -1;
}

/* The first input that is not broadcast, if possible not a constant; NULL if there is none. */
static const og_operand *leading_input(const og_group *group) {
    const og_operand *leader = NULL;
    for (const og_operand *input = group->inputs; input < group->outputs; input++)
        if (input->value != NULL &&
            og_same_shape(og_operand_type(input), og_operand_type(group->outputs)) &&
            (leader == NULL || (og_is_constant(leader->value) && !og_is_constant(input->value))))
            leader = input;
    return leader;
}

static void choose_layouts(og_group *group) {
    og_operand *output = group->outputs;
    const og_type *type = og_operand_type(output);
    const og_operand *leader = output->is_placed ? NULL : leading_input(group);
    int order[OG_MAX_RANK];
    og_stride_order(type->rank, type->dims, (leader != NULL ? leader : output)->strides, order);
    const int axis = innermost_axis(type, order);
    if (axis < 0)
        return;
    if (leader != NULL || output->strides[axis] != 1)
        og_require_order(output, order);
    og_tail_choose_layouts(group, axis);
}

static void run_task(const void *context, int64_t index, int thread) {
    (void)thread;
    const og_job *job = context;
    const elementwise *e = job->params;
    const int64_t length = og_tail_run_length(&e->tail);
    const og_range columns = og_part(e->tail.columns, e->column_parts, index % e->column_parts);
    const og_range rows = og_part(e->runs * length, e->row_parts, index / e->column_parts);
    og_tail_tile tile;
    for (int64_t row = rows.first, count; row < rows.end; row += count) {
        count = og_min(rows.end - row, length - row % length);
        og_tail_locate(&e->tail, job->args, row, columns.first, &tile);
        og_tail_apply(&e->tail, &tile, count, columns.end - columns.first);
    }
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    elementwise *e = OG_NEW(compiler->arena, elementwise, 1);
    if (e == NULL)
        return og_fail_no_memory(err);
    const og_loops loops = og_loops_in_memory(group->outputs);
    OG_TRY(og_tail_compile(compiler, group, &loops, (og_tail_options){.merges_columns = true},
                           &e->tail, err));
    e->runs = og_product(e->tail.dims, e->tail.rank - 1);
    e->column_parts = og_ceil_div(e->tail.columns, og_items_per_task(1));
    e->row_parts =
        og_ceil_div(e->runs * og_tail_run_length(&e->tail), og_items_per_task(e->tail.columns));
    e->batch = (og_batch){run_task, e->row_parts * e->column_parts};
    *call = (og_call){og_run_batch, e, "elementwise"};
    return OG_OK;
}

const og_lowering og_lower_elementwise = {.choose_layouts = choose_layouts, .compile = compile};

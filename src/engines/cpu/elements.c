/* GatherElements and ScatterElements, a row of the indices at a time. */
#include "engines/cpu/indexing.h"

typedef struct elements {
    og_transfer transfer;
    const og_type *data, *indices;
    og_tuples tuples;
    /* The data's, in bytes. That of the indexed axis is kept apart, and is 0 here. */
    int64_t strides[OG_MAX_RANK], indexed_stride;
    int64_t size, rows, task_count;
    bool rows_are_apart;
} elements;

static void choose_layouts(og_group *group) {
    const bool gathers = og_transfer_of(group->nodes[0]) == OG_GATHER;
    for (og_operand *operand = group->inputs + gathers; operand <= group->outputs; operand++)
        og_operand_make_dense(operand);
}

static void run_task(const void *context, int64_t task, int thread) {
    (void)thread;
    const og_job *job = context;
    const elements e = *(const elements *)job->params; /* stores could otherwise change it */
    void *const *operands = job->args->operands;
    const void *indices = operands[1];
    const int last = e.indices->rank - 1;
    const int64_t columns = e.indices->dims[last], length = e.data->dims[e.tuples.first_axis];
    const og_range rows = og_part(e.rows, e.task_count, task);
    char *listed = operands[2];
    for (int64_t row = rows.first; row < rows.end; row++) {
        char *start = (char *)operands[e.transfer == OG_GATHER ? 0 : 3] +
                      og_offset_at(last, e.indices->dims, e.strides, row);
        for (int64_t column = 0, i = row * columns; column < columns; column++, i++) {
            const int64_t index = og_from_front(og_index_of(e.tuples.dtype, indices, i), length);
            og_transfer_bytes(e.transfer,
                              start + column * e.strides[last] + index * e.indexed_stride,
                              listed + i * e.size, e.size);
        }
    }
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    const elements *e = params;
    OG_TRY(og_check_tuples(&e->tuples, args->operands[1], e->data, err));
    if (e->transfer != OG_GATHER)
        memcpy(args->operands[3], args->operands[0], og_type_bytes(e->data));
    if (e->rows_are_apart)
        og_run_tasks(e, args, NULL, e->task_count, run_task);
    else
        og_run_tasks_in_order(e, args, e->task_count, run_task);
    return OG_OK;
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    elements *e = OG_NEW(compiler->arena, elements, 1);
    if (e == NULL)
        return og_fail_no_memory(err);
    const og_node *node = group->nodes[0];
    const og_type *data = og_input_type(node, 0), *indices = og_input_type(node, 1);
    const int along = og_axis_of(node);
    const int64_t columns = indices->dims[indices->rank - 1];
    *e = (elements){.transfer = og_transfer_of(node),
                    .data = data,
                    .indices = indices,
                    .tuples = {indices->dtype, along, 1, og_type_count(indices)},
                    .size = (int64_t)og_dtype_size(data->dtype),
                    .rows = og_type_count(indices) / columns};
    const og_operand *picked = e->transfer == OG_GATHER ? group->inputs : group->outputs;
    for (int axis = 0; axis < data->rank; axis++)
        *(axis == along ? &e->indexed_stride : &e->strides[axis]) = picked->strides[axis] * e->size;
    /* Updates of one element must keep their order, and only along the last axis do they share a
     * row. */
    e->rows_are_apart = e->transfer == OG_GATHER || along == data->rank - 1;
    e->task_count = og_ceil_div(e->rows, og_items_per_task(4 * columns));
    *call = (og_call){run, e, e->transfer == OG_GATHER ? "gather" : "scatter",
                      .task_count = e->rows_are_apart ? e->task_count : 1};
    return OG_OK;
}

const og_lowering og_lower_gather_elements = {
    .takes_any_type = true, .choose_layouts = choose_layouts, .compile = compile};

const og_lowering og_lower_scatter_elements = {.takes_any_type = true,
                                               .accepts = og_accepts_scatter,
                                               .choose_layouts = choose_layouts,
                                               .compile = compile};

/* Append. The old elements are copied only if the result is not where they are. */
#include "engines/cpu/extent.h"
#include "engines/cpu/lowering.h"

#include <string.h>

enum { PAST, ADDED, PRESENT, OPERANDS };

typedef struct append {
    const og_group *group;
    og_extent extents[OPERANDS];
    int axis;
    bool is_in_place;
} append;

typedef struct layout {
    og_type past;
    int64_t strides[OPERANDS][OG_MAX_RANK];
    int64_t parts;
} layout;

static bool accepts(const og_node *node) {
    return !og_dtype_is_packed(og_output_type(node, 0)->dtype);
}

static void choose_layouts(og_group *group) {
    og_operand_make_dense(group->outputs);
    group->outputs->is_placed = true;
    if (og_attr_int(group->nodes[0], "in_place"))
        memcpy(group->outputs->strides, group->inputs[PAST].strides,
               sizeof group->outputs->strides);
}

static char *element_at(const og_call_args *args, const layout *l, int operand, int axis,
                        int64_t position) {
    return (char *)args->operands[operand] +
           position * l->strides[operand][axis] * (int64_t)og_dtype_size(l->past.dtype);
}

static void copy_past(const void *context, int64_t index, int thread) {
    (void)thread;
    const og_job *job = context;
    const int axis = ((const append *)job->params)->axis;
    const layout *l = job->shared;
    og_type part = l->past;
    const og_range range = og_part(part.dims[axis], l->parts, index);
    part.dims[axis] = range.end - range.first;
    og_copy_tensor(&part, element_at(job->args, l, PRESENT, axis, range.first), l->strides[PRESENT],
                   element_at(job->args, l, PAST, axis, range.first), l->strides[PAST]);
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    (void)err;
    const append *a = params;
    const og_operand *operands = a->group->inputs;
    layout l = {*og_operand_type(&operands[PAST])};
    for (int i = 0; i < OPERANDS; i++) {
        memcpy(l.strides[i], operands[i].strides, sizeof l.strides[i]);
        og_shrink_strides(&a->extents[i], args, l.past.rank, l.strides[i]);
    }
    const int64_t length = l.past.dims[a->axis] = args->extents[a->extents[PAST].number - 1];
    l.parts = og_ceil_div(length, og_items_per_task(og_type_count(&l.past) / length));
    if (!a->is_in_place)
        og_run_tasks(a, args, &l, l.parts, copy_past);
    og_copy_tensor(og_operand_type(&operands[ADDED]),
                   element_at(args, &l, PRESENT, a->axis, length), l.strides[PRESENT],
                   args->operands[ADDED], l.strides[ADDED]);
    return OG_OK;
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    append *a = OG_NEW(compiler->arena, append, 1);
    if (a == NULL)
        return og_fail_no_memory(err);
    *a = (append){group, .axis = og_axis_of(group->nodes[0]),
                  .is_in_place = og_attr_int(group->nodes[0], "in_place")};
    for (int i = 0; i < OPERANDS; i++)
        a->extents[i] = og_extent_of(&group->inputs[i]);
    *call = (og_call){run, a, "append"};
    return OG_OK;
}

const og_lowering og_lower_append = {.takes_any_type = true,
                                     .accepts = accepts,
                                     .choose_layouts = choose_layouts,
                                     .compile = compile};

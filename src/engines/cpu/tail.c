#include "engines/cpu/tail_draft.h"

#include "engines/cpu/translate.h"

#include <math.h>
#include <string.h>

og_loops og_loops_over(const og_type *type, const int *order) {
    og_loops loops = {.count = (int)og_max(type->rank, 1), .axes = {-1}, .dims = {1}};
    for (int i = 0; i < type->rank; i++) {
        loops.axes[i] = order[i];
        loops.dims[i] = type->dims[order[i]];
        loops.steps[i] = 1;
    }
    return loops;
}

og_loops og_loops_in_memory(const og_operand *output) {
    const og_type *type = og_operand_type(output);
    int order[OG_MAX_RANK];
    og_stride_order(type->rank, type->dims, output->strides, order);
    og_loops loops = og_loops_over(type, order);
    while (loops.count > 1 && loops.dims[loops.count - 1] == 1)
        loops.count--;
    return loops;
}

void og_tail_choose_layouts(og_group *group, int column_axis) {
    const int rank = og_operand_type(group->outputs)->rank;
    for (og_operand *input = group->inputs; input < group->outputs; input++) {
        if (input->value == NULL || !og_is_elementwise(input->use->node))
            continue;
        const int axis = column_axis - (rank - og_operand_type(input)->rank);
        if (axis >= 0 && input->strides[axis] != 0)
            og_require_innermost(input, axis);
    }
}

int64_t og_strides_along(const og_tail_draft *d, const og_operand *operand, int64_t *strides) {
    const og_type *type = og_operand_type(operand);
    int64_t by_axis[OG_MAX_RANK], start = 0;
    og_broadcast_strides(type->rank, type->dims, operand->strides,
                         og_operand_type(d->group->outputs)->rank, by_axis);
    for (int i = 0; i < d->loops->count; i++) {
        const int64_t stride = d->loops->axes[i] < 0 ? 0 : by_axis[d->loops->axes[i]];
        strides[i] = stride * d->loops->steps[i];
        start += stride * d->loops->starts[i];
    }
    return start;
}

int og_add_tail_operand(og_tail_draft *d, const og_operand *operand) {
    const int slot = d->tail->operand_count++;
    const og_dtype dtype = og_operand_type(operand)->dtype;
    d->operands[slot] = (og_tail_operand){.port = (int)(operand - d->group->inputs),
                                          .dtype = dtype,
                                          .step = og_tile_step(dtype),
                                          .start = og_strides_along(d, operand, d->strides[slot])};
    return slot;
}

/* It has no strides, so that it keeps no axes from merging. */
static void add_stage(og_tail_draft *d) {
    const int slot = d->tail->operand_count++;
    d->operands[slot] = (og_tail_operand){.dtype = OG_F32, .step = sizeof(float)};
    d->tail->is_staged = true;
}

static int add_bias(og_tail_draft *d, int port) {
    const int slot = d->tail->operand_count++, column = d->loops->count - 1;
    d->operands[slot] = (og_tail_operand){
        .port = port, .dtype = OG_F32, .step = sizeof(float), .start = d->loops->starts[column]};
    memset(d->strides[slot], 0, sizeof d->strides[slot]);
    d->strides[slot][column] = 1;
    return slot;
}

const og_operand *og_outer_input(const og_group *group, const og_node *node, int port) {
    for (const og_operand *input = group->inputs; input < group->outputs; input++)
        if (input->use == &node->inputs[port])
            return input;
    return NULL;
}

int og_position_in(const og_group *group, const og_node *node) {
    int position = group->node_count - 1;
    while (position >= 0 && group->nodes[position] != node)
        position--;
    return position;
}

static bool finish_add(og_tail_draft *d, const og_node *add, const og_value *result) {
    const og_operand *addend = og_outer_input(d->group, add, og_input(add, 0) == result);
    const int column = d->loops->count - 1;
    int64_t strides[OG_MAX_RANK];
    if (addend == NULL || d->tail->finish.addend_count == OG_MAX_ADDENDS || d->tail->finish.clamps)
        return false;
    og_strides_along(d, addend, strides);
    if (strides[column] == 0 && d->loops->dims[column] > 1)
        return false;
    og_add_tail_operand(d, addend);
    d->tail->finish.addend_count++;
    return true;
}

bool og_read_bound(const og_node *clip, int port, float *bound) {
    const og_value *value = og_input(clip, port);
    if (value == NULL)
        return true;
    if (value->data == NULL || og_type_count(value->type) != 1)
        return false;
    *bound = (float)og_load_double(value->data, OG_F32, 0);
    return !isnan(*bound);
}

static bool finish_clamp(og_finish *finish, const og_node *node) {
    float low = node->op == &og_op_relu ? 0 : -INFINITY, high = INFINITY;
    if (finish->clamps || !og_read_bound(node, 1, &low) || !og_read_bound(node, 2, &high))
        return false;
    finish->clamps = true;
    finish->low = low;
    finish->high = high;
    return true;
}

/* Takes as many nodes into the kernel's registers as follow one another there. */
static void fill_finish(og_tail_draft *d) {
    for (;;) {
        const og_node *next = og_sole_reader(d->result);
        const int position = og_position_in(d->group, next);
        if (next == NULL || position < 0)
            return;
        const bool is_clamp = next->op == &og_op_relu || next->op == &og_op_clip;
        if (!(next->op == &og_op_add && finish_add(d, next, d->result)) &&
            !(is_clamp && finish_clamp(&d->tail->finish, next)))
            return;
        d->is_done[position] = true;
        d->result = next->outputs[0];
    }
}

/* If they leave nothing for a program, they write to the output themselves. */
static og_status add_scalings(og_tail_draft *d, int bias, og_arena *arena, og_error *err) {
    og_tail *tail = d->tail;
    og_scaling scalings[OG_MAX_SCALINGS];
    tail->scaling_count = og_find_scalings(d, bias, scalings);
    if (d->result == d->group->outputs->value) {
        const int count = tail->operand_count;
        tail->operand_count = 0;
        og_add_tail_operand(d, d->group->outputs);
        tail->operand_count = count;
        tail->is_staged = false;
    }
    tail->scalings = og_arena_copy(arena, scalings, (size_t)tail->scaling_count, sizeof *scalings);
    return tail->scalings != NULL ? OG_OK : og_fail_no_memory(err);
}

/* Makes operands of what the remaining nodes read, and translates them. */
static og_status add_program(og_tail_draft *d, og_arena *arena, og_error *err) {
    const og_group *group = d->group;
    int count = 0;
    og_program_input inputs[OG_MAX_TILE_OPERANDS];
    for (const og_operand *input = group->inputs; input < group->outputs; input++)
        if (input->value != NULL && !d->is_done[og_position_in(group, input->use->node)])
            inputs[count++] = (og_program_input){input->value, og_add_tail_operand(d, input)};
    const og_node *nodes[OG_MAX_GROUP_NODES];
    og_program_source source = {.nodes = nodes, .inputs = inputs};
    for (int i = 0; i < group->node_count; i++)
        if (!d->is_done[i])
            nodes[source.node_count++] = group->nodes[i];
    if (d->result != NULL)
        inputs[count++] = (og_program_input){d->result, 0};
    source.input_count = count;
    source.output_slot = d->tail->is_staged ? og_add_tail_operand(d, group->outputs) : 0;
    og_tail *tail = d->tail;
    OG_TRY(og_translate_nodes(&source, arena, &tail->code, &tail->length, err));
    tail->run_program = tail->length == 1 && og_is_activation(tail->code)
                            ? tail->kernels->run_activation
                            : og_interpreter_for(tail->kernels, tail->code, tail->length);
    return OG_OK;
}

static void arrange_rows(og_tail_draft *d, bool merges_columns) {
    og_tail *tail = d->tail;
    int count = d->loops->count;
    memcpy(tail->dims, d->loops->dims, sizeof tail->dims);
    if (merges_columns && tail->dims[count - 1] > 1)
        count = og_coalesce(count, tail->dims, tail->operand_count, d->strides);
    tail->columns = tail->dims[count - 1];
    for (int i = 0; i < tail->operand_count; i++)
        d->operands[i].column_stride = d->strides[i][count - 1] != 0 || (i == 0 && tail->is_staged);
    tail->rank = og_coalesce(count - 1, tail->dims, tail->operand_count, d->strides);
    for (int i = 0; i < tail->finish.addend_count; i++)
        tail->finish.addend_strides[i] = d->strides[1 + i][tail->rank - 1];
}

og_status og_tail_compile(const og_compiler *compiler, const og_group *group, const og_loops *loops,
                          og_tail_options options, og_tail *tail, og_error *err) {
    *tail = (og_tail){.kernels = og_kernels_for(compiler->isa),
                      .finish = {.low = -INFINITY, .high = INFINITY}};
    og_tail_draft d = {.group = group, .loops = loops, .tail = tail};
    d.is_done[0] = !og_is_elementwise(group->nodes[0]);
    d.result = d.is_done[0] ? group->nodes[0]->outputs[0] : NULL;
    const bool is_narrow = og_operand_type(group->outputs)->dtype != OG_F32;
    if (d.result != NULL && group->node_count > 1 && (is_narrow || options.always_stages))
        add_stage(&d);
    else
        og_add_tail_operand(&d, group->outputs);
    const int bias = options.bias_port != 0 ? add_bias(&d, options.bias_port) : 0;
    if (options.takes_sums) {
        OG_TRY(add_scalings(&d, bias, compiler->arena, err));
    } else if (options.has_finish) {
        tail->finish.addend_count = bias != 0;
        fill_finish(&d);
    }
    OG_TRY(add_program(&d, compiler->arena, err));
    arrange_rows(&d, options.merges_columns);

    const size_t count = (size_t)tail->operand_count;
    tail->operands = og_arena_copy(compiler->arena, d.operands, count, sizeof d.operands[0]);
    tail->strides = og_arena_copy(compiler->arena, d.strides, count, sizeof d.strides[0]);
    return tail->operands && tail->strides ? OG_OK : og_fail_no_memory(err);
}

void og_tail_reserve_stage(og_tail *tail, og_call *call, int64_t rows, int64_t columns) {
    if (!tail->is_staged)
        return;
    tail->stage_stride = columns;
    tail->stage_offset = og_reserve_scratch(&call->thread_scratch_bytes, rows * columns);
}

void og_tail_locate(const og_tail *tail, const og_call_args *args, int64_t row, int64_t column,
                    og_tail_tile *tile) {
    for (int i = 0; i == 0 || i < tail->operand_count; i++) { /* the result is always there */
        const og_tail_operand *operand = &tail->operands[i];
        tile->operands[i] =
            (og_tile_operand){args->operands[operand->port], tail->strides[i][tail->rank - 1],
                              operand->column_stride, operand->dtype};
        og_tile_advance(&tile->operands[i], operand->step,
                        operand->start +
                            og_offset_at(tail->rank, tail->dims, tail->strides[i], row));
    }
    tile->finish = tail->finish;
    og_tail_move(tail, tile, 0, column);
}

void og_tail_run_rows(const og_tail *tail, const og_job *job, int thread, og_range rows,
                      og_rows_kernel *kernel) {
    const int64_t length = og_tail_run_length(tail);
    og_tail_tile at;
    for (int64_t row = rows.first, count; row < rows.end; row += count) {
        count = og_min(rows.end - row, length - row % length);
        og_tail_locate(tail, job->args, row, 0, &at);
        og_tail_stage(tail, job->args, thread, 0, &at);
        kernel(job, (og_range){row, row + count}, at.operands[0].data, at.operands[0].row_stride);
        og_tail_apply(tail, &at, count, tail->columns);
    }
}

static void run_rows_task(const void *context, int64_t index, int thread) {
    const og_job *job = context;
    const og_rows_call *rows = job->params;
    og_tail_run_rows(&rows->tail, job, thread, og_part(rows->count, rows->batch.count, index),
                     rows->kernel);
}

og_status og_rows_compile(const og_compiler *compiler, const og_group *group, const og_loops *loops,
                          og_rows_kernel *kernel, int64_t row_cost, og_rows_call *rows,
                          og_call *call, og_error *err) {
    OG_TRY(og_tail_compile(compiler, group, loops, (og_tail_options){0}, &rows->tail, err));
    rows->kernel = kernel;
    rows->count = og_product(rows->tail.dims, rows->tail.rank);
    rows->batch = (og_batch){run_rows_task, og_ceil_div(rows->count, og_items_per_task(row_cost))};
    call->run = og_run_batch;
    call->params = rows;
    og_tail_reserve_stage(&rows->tail, call, og_ceil_div(rows->count, rows->batch.count),
                          rows->tail.columns);
    return OG_OK;
}

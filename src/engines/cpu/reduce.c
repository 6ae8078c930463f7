/* Sums, means, maxima and minima over any axes. The input is laid out as [outer, reduced, inner],
 * and the output keeps its order of the axes. A sum, such as a channels-first batch norm's, may
 * also read [reduced, outer, reduced]. */
#include "engines/cpu/tail.h"

typedef struct reduce {
    og_batch batch;
    og_tail tail; /* over the output in its own order, and always staged */
    og_reduction reduction;
    double factor;
    int64_t layers, outer, length, inner; /* the layers are reduced too */
    int64_t outer_parts, inner_width;
    int output_port;
} reduce;

enum { SHORTEST_LAYERED_ROW = 32 };

static og_reduction reduction_of(const og_node *node) {
    return node->op == &og_op_reduce_max   ? OG_REDUCE_MAX
           : node->op == &og_op_reduce_min ? OG_REDUCE_MIN
                                           : OG_REDUCE_SUM;
}

static bool is_reduced(unsigned axes, int axis) {
    return axes >> axis & 1;
}

/* False if, in this order, other axes lie between the reduced ones. */
static bool split_sizes(const og_type *type, unsigned axes, const int *order, bool has_layers,
                        reduce *out) {
    out->layers = out->outer = out->length = out->inner = 1;
    int i = 0;
    for (; has_layers && i < type->rank && is_reduced(axes, order[i]); i++)
        out->layers *= type->dims[order[i]];
    for (; i < type->rank; i++) {
        const int64_t dim = type->dims[order[i]];
        if (is_reduced(axes, order[i]) && out->inner > 1 && dim > 1)
            return false;
        *(is_reduced(axes, order[i]) ? &out->length
          : out->length > 1          ? &out->inner
                                     : &out->outer) *= dim;
    }
    return true;
}

/* The input's own order if that will do, and otherwise one with the reduced axes last. */
static void choose_order(const og_group *group, int *order, reduce *sizes) {
    const og_type *type = og_operand_type(group->inputs);
    const unsigned axes = og_reduced_axes(group->nodes[0]);
    og_stride_order(type->rank, type->dims, group->inputs->strides, order);
    if (split_sizes(type, axes, order, false, sizes))
        return;
    if (reduction_of(group->nodes[0]) == OG_REDUCE_SUM &&
        split_sizes(type, axes, order, true, sizes) && sizes->inner == 1 &&
        sizes->length >= SHORTEST_LAYERED_ROW)
        return;
    for (int pass = 0, count = 0; pass < 2; pass++)
        for (int axis = 0; axis < type->rank; axis++)
            if (is_reduced(axes, axis) == pass)
                order[count++] = axis;
    split_sizes(type, axes, order, false, sizes);
}

static void choose_layouts(og_group *group) {
    const og_type *type = og_operand_type(group->inputs);
    const unsigned axes = og_reduced_axes(group->nodes[0]);
    int order[OG_MAX_RANK];
    choose_order(group, order, &(reduce){0});
    og_require_order(group->inputs, order);

    int64_t dims[OG_MAX_RANK], strides[OG_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        dims[axis] = is_reduced(axes, axis) ? 1 : type->dims[axis];
    og_ordered_strides(type->rank, dims, order, strides);
    const bool keeps_dims = og_operand_type(group->outputs)->rank == type->rank;
    for (int axis = 0, count = 0; axis < type->rank; axis++)
        if (keeps_dims || !is_reduced(axes, axis))
            group->outputs->strides[count++] = strides[axis];
    const og_loops loops = og_loops_in_memory(group->outputs);
    og_tail_choose_layouts(group, loops.axes[loops.count - 1]);
}

static double reduce_rows(const reduce *r, const float *x) {
    double result = r->tail.kernels->reduce_row(r->reduction, r->length, x);
    for (int64_t layer = 1; layer < r->layers; layer++)
        result +=
            r->tail.kernels->reduce_row(r->reduction, r->length, x + layer * r->outer * r->length);
    return result;
}

/* Applies the tail to a stretch of the output, whose results are in the stage. */
static void finish(const reduce *r, const og_call_args *args, og_range span, float *results) {
    const int64_t width = r->tail.columns, length = og_tail_run_length(&r->tail);
    og_tail_tile at;
    for (int64_t next = span.first; next < span.end;) {
        const int64_t row = next / width, left = span.end - next;
        const int64_t columns = og_min(width - next % width, left);
        const int64_t rows = columns < width ? 1 : og_min(left / width, length - row % length);
        og_tail_locate(&r->tail, args, row, next % width, &at);
        at.operands[0].data = results + (next - span.first);
        at.operands[0].row_stride = width;
        og_tail_apply(&r->tail, &at, rows, columns);
        next += rows * columns;
    }
}

/* A task has several outer positions only if it has all the inner ones, so its results adjoin. */
static void run_task(const void *context, int64_t index, int thread) {
    const og_job *job = context;
    const reduce *r = job->params;
    const og_range outer = og_part(r->outer, r->outer_parts, index % r->outer_parts);
    const int64_t column = index / r->outer_parts * r->inner_width;
    const int64_t width = og_min(r->inner_width, r->inner - column);
    const int64_t first = outer.first * r->inner + column;
    float *results = r->tail.is_staged ? og_tail_stage_of(&r->tail, job->args, thread)
                                       : (float *)job->args->operands[r->output_port] + first;
    const og_box box = {{1, 1, r->length}, {0, 0, r->inner}};
    for (int64_t i = outer.first; i < outer.end; i++) {
        const float *x = (const float *)job->args->operands[0] + i * r->length * r->inner + column;
        float *y = results + (i - outer.first) * r->inner;
        if (r->inner == 1)
            *y = (float)(reduce_rows(r, x) * r->factor);
        else
            r->tail.kernels->reduce_box(r->reduction, &box, width, x, (float)r->factor, y);
    }
    if (r->tail.is_staged)
        finish(r, job->args, (og_range){first, first + (outer.end - outer.first) * width}, results);
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    enum { NARROWEST = 64 };
    reduce *r = OG_NEW(compiler->arena, reduce, 1);
    if (r == NULL)
        return og_fail_no_memory(err);
    const og_op_def *op = group->nodes[0]->op;
    int order[OG_MAX_RANK];
    choose_order(group, order, r);
    const og_loops loops = og_loops_in_memory(group->outputs);
    const og_tail_options options = {.merges_columns = true, .always_stages = true};
    OG_TRY(og_tail_compile(compiler, group, &loops, options, &r->tail, err));
    r->reduction = reduction_of(group->nodes[0]);
    r->factor = op == &og_op_reduce_mean ? 1 / (double)(r->layers * r->length) : 1;
    r->inner_width = og_round_up(og_items_per_task(r->length), NARROWEST);
    r->outer_parts = og_ceil_div(r->outer, og_items_per_task(r->layers * r->length * r->inner));
    r->output_port = group->input_count;
    r->batch = (og_batch){run_task, r->outer_parts * og_ceil_div(r->inner, r->inner_width)};
    *call = (og_call){og_run_batch, r, "reduce"};
    og_tail_reserve_stage(&r->tail, call, og_ceil_div(r->outer, r->outer_parts),
                          og_min(r->inner, r->inner_width));
    return OG_OK;
}

const og_lowering og_lower_reduce = {
    .takes_tail = true, .choose_layouts = choose_layouts, .compile = compile};

/* Ops that work on one row at a time: layer norm, RMS norm and softmax. */
#include "engines/cpu/tail.h"

#include <math.h>

typedef struct rows {
    og_rows_call call;
    int rank;
    int64_t dims[OG_MAX_RANK], strides[OG_MAX_RANK]; /* of the input's rows */
    void (*compute)(const struct rows *self, void *const *operands, const float *x, float *y);
    bool centres, has_bias;
    float epsilon;
} rows;

static void compute_rows(const og_job *job, og_range range, float *y, int64_t y_stride) {
    const rows *r = job->params;
    void *const *operands = job->args->operands;
    for (int64_t row = range.first; row < range.end; row++)
        r->compute(r, operands,
                   (const float *)operands[0] + og_offset_at(r->rank, r->dims, r->strides, row),
                   y + (row - range.first) * y_stride);
}

/* A row is axes [first, end). Takes `r` with only what `compute` needs. */
static og_status compile_rows(const og_compiler *compiler, const og_group *group, int first,
                              int end, rows *r, og_call *call, og_error *err) {
    const og_type *type = og_operand_type(group->inputs);
    int order[OG_MAX_RANK];
    og_stride_order(type->rank, type->dims, group->outputs->strides, order);
    og_loops loops = {0};
    for (int i = 0; i < type->rank; i++) {
        if (order[i] >= first && order[i] < end)
            continue;
        r->dims[loops.count] = type->dims[order[i]];
        r->strides[loops.count] = group->inputs->strides[order[i]];
        og_add_loop(&loops, order[i], type->dims[order[i]]);
    }
    r->rank = og_coalesce(loops.count, r->dims, 1, &r->strides);
    const int64_t length = og_product(type->dims + first, end - first);
    og_add_loop(&loops, og_column_axis(type, first, end), length);
    return og_rows_compile(compiler, group, &loops, compute_rows, 2 * length, &r->call, call, err);
}

static bool norm_accepts_tail(const og_node *node) {
    return og_row_is_one_axis(og_input_type(node, 0), og_axis_of(node));
}

/* The gain and the bias must be whole rows. */
static bool accepts_norm(const og_node *node) {
    const og_type *x = og_input_type(node, 0);
    const int axis = og_axis_of(node);
    og_type row = *x;
    for (int i = 0; i < axis; i++)
        row.dims[i] = 1;
    for (int i = 1; i < node->input_count; i++)
        if (og_input(node, i) != NULL &&
            (!og_broadcasts_to(og_input_type(node, i), &row) ||
             og_type_count(og_input_type(node, i)) != og_type_count(&row)))
            return false;
    return true;
}

static void require_dense_from(og_operand *operand, int axis) {
    const og_type *type = og_operand_type(operand);
    if (!og_is_dense(type->rank - axis, type->dims + axis, operand->strides + axis))
        og_operand_make_dense(operand);
}

static void choose_norm_layouts(og_group *group) {
    const int axis = og_axis_of(group->nodes[0]);
    require_dense_from(group->inputs, axis);
    for (int i = 1; i < group->nodes[0]->input_count; i++)
        og_operand_make_dense(&group->inputs[i]);
    require_dense_from(group->outputs, group->outputs->is_placed ? axis : 0);
    const og_type *type = og_operand_type(group->inputs);
    og_tail_choose_layouts(group, og_column_axis(type, axis, type->rank));
}

static void normalise(const rows *r, void *const *operands, const float *x, float *y) {
    r->call.tail.kernels->norm(r->call.tail.columns, x, r->centres, r->epsilon, operands[1],
                               r->has_bias ? operands[2] : NULL, y);
}

static og_status compile_norm(const og_compiler *compiler, og_group *group, og_call *call,
                              og_error *err) {
    const og_node *node = group->nodes[0];
    rows *r = OG_NEW(compiler->arena, rows, 1);
    if (r == NULL)
        return og_fail_no_memory(err);
    r->compute = normalise;
    r->centres = node->op == &og_op_layer_norm;
    r->has_bias = og_input(node, 2) != NULL;
    r->epsilon = (float)og_attr_float(node, "epsilon");
    call->kernel = r->centres ? "layer-norm" : "rms-norm";
    return compile_rows(compiler, group, og_axis_of(node), og_input_type(node, 0)->rank, r, call,
                        err);
}

const og_lowering og_lower_row_norm = {.takes_tail = true,
                                       .accepts_tail = norm_accepts_tail,
                                       .accepts = accepts_norm,
                                       .choose_layouts = choose_norm_layouts,
                                       .compile = compile_norm};

static void choose_softmax_layouts(og_group *group) {
    const int axis = og_axis_of(group->nodes[0]);
    og_require_innermost(group->inputs, axis);
    og_require_innermost(group->outputs, axis);
    og_tail_choose_layouts(group, axis);
}

static void softmax(const rows *r, void *const *operands, const float *x, float *y) {
    (void)operands;
    float largest = -INFINITY;
    const float sum =
        r->call.tail.kernels->softmax(r->call.tail.columns, x, 1, NULL, 0, false, &largest, y);
    r->call.tail.kernels->scale(r->call.tail.columns, 1 / sum, y);
}

static og_status compile_softmax(const og_compiler *compiler, og_group *group, og_call *call,
                                 og_error *err) {
    const int axis = og_axis_of(group->nodes[0]);
    rows *r = OG_NEW(compiler->arena, rows, 1);
    if (r == NULL)
        return og_fail_no_memory(err);
    r->compute = softmax;
    call->kernel = "softmax";
    return compile_rows(compiler, group, axis, axis + 1, r, call, err);
}

const og_lowering og_lower_softmax = {
    .takes_tail = true, .choose_layouts = choose_softmax_layouts, .compile = compile_softmax};

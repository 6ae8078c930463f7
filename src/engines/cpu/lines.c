/* Ops that go along one axis, element by element: ArgMax, ArgMin, CumSum, and reductions of
 * integers and bools. */
#include "engines/cpu/lowering.h"

#include <math.h>

typedef struct lines {
    og_batch batch;
    const og_kernels *kernels;
    void (*compute)(const struct lines *self, const void *x, void *y);
    int output_port, rank;
    int64_t count, length, dims[OG_MAX_RANK];
    int64_t strides[2][OG_MAX_RANK]; /* of the input's lines and the output's, in bytes */
    og_dtype dtype;
    og_reduction sought;
    bool goes_backwards, is_exclusive;
} lines;

static bool is_search(const og_node *node) {
    return node->op == &og_op_arg_max || node->op == &og_op_arg_min;
}

static int sole_reduced_axis(const og_node *node) {
    const unsigned axes = og_reduced_axes(node);
    return __builtin_popcount(axes) == 1 ? __builtin_ctz(axes) : -1;
}

/* -1 unless it is one axis, which is known. */
static int axis_of(const og_node *node) {
    if (is_search(node))
        return og_axis_of(node);
    if (node->op != &og_op_cum_sum)
        return sole_reduced_axis(node);
    const og_value *given = og_input(node, 1);
    int axis;
    return given->data != NULL &&
                   og_resolve_axis(og_load_int(given->data, given->type->dtype, 0),
                                   og_input_type(node, 0)->rank, &axis, NULL) == OG_OK
               ? axis
               : -1;
}

static bool accepts(const og_node *node) {
    const og_dtypes floats =
        is_search(node) || node->op == &og_op_cum_sum ? OG_DTYPE_BIT(OG_F32) : 0;
    const og_dtypes dtypes = floats | OG_DTYPES_INDEX | OG_DTYPES_BOOL;
    return og_dtype_in(og_input_type(node, 0)->dtype, dtypes) && axis_of(node) >= 0;
}

static void choose_layouts(og_group *group) {
    og_require_innermost(group->inputs, axis_of(group->nodes[0]));
    if (group->nodes[0]->op == &og_op_cum_sum)
        og_require_innermost(group->outputs, axis_of(group->nodes[0]));
}

static int64_t position_at(const lines *l, int64_t step) {
    return l->goes_backwards ? l->length - 1 - step : step;
}

/* A NaN beats every number. */
static void search_floats(const lines *l, const void *line, void *y) {
    const float *x = line, best = (float)l->kernels->reduce_row(l->sought, l->length, x);
    const int64_t step = l->goes_backwards ? -1 : 1;
    int64_t i = position_at(l, 0);
    while (islessgreater(x[i], best) || (isnan(best) && !isnan(x[i])))
        i += step;
    *(int64_t *)y = i;
}

static void accumulate_floats(const lines *l, const void *x, void *y) {
    double total = 0;
    for (int64_t step = 0; step < l->length; step++) {
        const int64_t i = position_at(l, step);
        const double before = total;
        total += ((const float *)x)[i];
        ((float *)y)[i] = (float)(l->is_exclusive ? before : total);
    }
}

static int64_t load(og_dtype dtype, const void *x, int64_t i) {
    if (dtype == OG_BOOL)
        return ((const uint8_t *)x)[i] != 0;
    return dtype == OG_I64 ? ((const int64_t *)x)[i] : ((const int32_t *)x)[i];
}

static void accumulate_integers(const lines *l, const void *x, void *y) {
    uint64_t total = 0; /* unsigned, so that it wraps around */
    for (int64_t step = 0; step < l->length; step++) {
        const int64_t i = position_at(l, step);
        const uint64_t before = total;
        total += (uint64_t)load(l->dtype, x, i);
        if (l->dtype == OG_I64)
            ((uint64_t *)y)[i] = l->is_exclusive ? before : total;
        else
            ((uint32_t *)y)[i] = (uint32_t)(l->is_exclusive ? before : total);
    }
}

static void sum_integers(const lines *l, const void *x, void *y) {
    uint64_t total = 0;
    for (int64_t i = 0; i < l->length; i++)
        total += (uint64_t)load(l->dtype, x, i);
    og_store_int(y, l->dtype, 0, (int64_t)total);
}

static int64_t extreme_integer(const lines *l, const void *x) {
    const int64_t flip = l->sought == OG_REDUCE_MAX ? 0 : -1; /* which reverses the order */
    int64_t best = INT64_MIN;
    for (int64_t i = 0; i < l->length; i++)
        best = og_max(best, load(l->dtype, x, i) ^ flip);
    return best ^ flip;
}

static void reduce_integers(const lines *l, const void *x, void *y) {
    og_store_int(y, l->dtype, 0, extreme_integer(l, x));
}

static void search_integers(const lines *l, const void *x, void *y) {
    const int64_t best = extreme_integer(l, x);
    int64_t step = 0;
    while (load(l->dtype, x, position_at(l, step)) != best)
        step++;
    *(int64_t *)y = position_at(l, step);
}

static void run_task(const void *context, int64_t index, int thread) {
    (void)thread;
    const og_job *job = context;
    const lines *l = job->params;
    const char *x = job->args->operands[0];
    char *y = job->args->operands[l->output_port];
    const og_range part = og_part(l->count, l->batch.count, index);
    for (int64_t i = part.first; i < part.end; i++)
        l->compute(l, x + og_offset_at(l->rank, l->dims, l->strides[0], i),
                   y + og_offset_at(l->rank, l->dims, l->strides[1], i));
}

static void choose_computation(lines *l, const og_node *node) {
    const bool seeks_least = node->op == &og_op_arg_min || node->op == &og_op_reduce_min;
    l->sought = seeks_least ? OG_REDUCE_MIN : OG_REDUCE_MAX;
    l->compute = node->op == &og_op_reduce_sum ? sum_integers : reduce_integers;
    if (is_search(node)) {
        l->compute = l->dtype == OG_F32 ? search_floats : search_integers;
        l->goes_backwards = og_attr_int(node, "select_last_index") != 0;
    } else if (node->op == &og_op_cum_sum) {
        l->compute = l->dtype == OG_F32 ? accumulate_floats : accumulate_integers;
        l->goes_backwards = og_attr_int(node, "reverse") != 0;
        l->is_exclusive = og_attr_int(node, "exclusive") != 0;
    }
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    lines *l = OG_NEW(compiler->arena, lines, 1);
    if (l == NULL)
        return og_fail_no_memory(err);
    const og_type *x = og_operand_type(group->inputs), *y = og_operand_type(group->outputs);
    const int along = axis_of(group->nodes[0]);
    *l = (lines){.kernels = og_kernels_for(compiler->isa),
                 .output_port = group->input_count,
                 .count = og_type_count(x) / x->dims[along],
                 .length = x->dims[along],
                 .dtype = x->dtype};
    for (int i = 0; i < x->rank - 1; i++) {
        const int axis = i + (i >= along);
        l->dims[i] = x->dims[axis];
        l->strides[0][i] = group->inputs->strides[axis] * (int64_t)og_dtype_size(x->dtype);
        l->strides[1][i] = group->outputs->strides[y->rank == x->rank ? axis : i] *
                           (int64_t)og_dtype_size(y->dtype);
    }
    l->rank = og_coalesce(x->rank - 1, l->dims, 2, l->strides);
    choose_computation(l, group->nodes[0]);
    l->batch = (og_batch){run_task, og_ceil_div(l->count, og_items_per_task(4 * l->length + 32))};
    *call = (og_call){og_run_batch, l, "lines"};
    return OG_OK;
}

const og_lowering og_lower_lines = {.takes_any_type = true,
                                    .accepts = accepts,
                                    .choose_layouts = choose_layouts,
                                    .compile = compile};

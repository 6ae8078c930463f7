/* Ops that combine the elements along some axes. */
#include "ops/family.h"
#include "ops/scalar.h"
#include "ops/walk.h"

/* Takes a known list, and an input of known rank. */
static og_status resolve_reduced_axes(const og_node *node, const og_list *list, unsigned *out_axes,
                                      og_error *err) {
    const int rank = og_input_type(node, 0)->rank;
    *out_axes = 0;
    if (list->count == 0 && !og_attr_int(node, "noop_with_empty_axes"))
        *out_axes = og_axis_range(0, rank);
    for (int64_t i = 0; i < list->count; i++) {
        int axis;
        OG_TRY(og_resolve_axis(og_list_int(list, i), rank, &axis, err));
        *out_axes |= 1U << axis;
    }
    return OG_OK;
}

unsigned og_reduced_axes(const og_node *node) {
    og_list list;
    unsigned axes;
    og_list_read(node, 1, "axes", &list, NULL);
    resolve_reduced_axes(node, &list, &axes, NULL);
    return axes;
}

static og_type reduced_type(const og_node *node, unsigned axes, og_dtype dtype) {
    const og_type *x = og_input_type(node, 0);
    const bool keeps = og_attr_int(node, "keepdims");
    og_type type = {dtype, og_has_rank(x) ? 0 : OG_RANK_UNKNOWN};
    for (int axis = 0; axis < x->rank; axis++)
        if (keeps || !(axes >> axis & 1))
            type.dims[type.rank++] = axes >> axis & 1 ? 1 : x->dims[axis];
    return type;
}

static og_status infer_reduce(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    og_list list;
    OG_TRY(og_list_read(node, 1, "axes", &list, err));
    if (!list.known || !og_has_rank(x)) {
        outputs[0] =
            og_type_unknown(x->dtype, og_attr_int(node, "keepdims") ? x->rank : OG_RANK_UNKNOWN);
        return OG_OK;
    }
    unsigned axes;
    OG_TRY(resolve_reduced_axes(node, &list, &axes, err));
    outputs[0] = reduced_type(node, axes, x->dtype);
    return OG_OK;
}

typedef struct reducer {
    og_scalar (*identity)(og_dtype dtype);
    og_combiner *combine;
    og_combiner *finish; /* of the total and the count; may be NULL */
} reducer;

static og_scalar zero(og_dtype dtype) {
    return og_scalar_of(dtype, 0);
}

static og_scalar one(og_dtype dtype) {
    return og_scalar_of(dtype, 1);
}

static og_status run_reduce(const og_kernel_args *args, og_error *err) {
    (void)err;
    const reducer *r = args->node->op->detail;
    const og_type *x = og_input_type(args->node, 0);
    const og_dtype dtype = x->dtype;
    const unsigned axes = og_reduced_axes(args->node);
    og_walk kept = og_walk_axes(x, ~axes), reduced = og_walk_axes(x, axes);
    OG_FOR_STEPS_OF (args, &kept) {
        og_scalar total = r->identity(dtype);
        OG_FOR_STEPS (&reduced) {
            const og_scalar element =
                og_scalar_load(args->inputs[0], dtype, kept.at[0] + reduced.at[0]);
            total = r->combine(dtype, total, element);
        }
        if (r->finish != NULL)
            total = r->finish(dtype, total, og_scalar_of(dtype, reduced.count));
        og_scalar_store(args->outputs[0], dtype, kept.position, total);
    }
    return OG_OK;
}

#define REDUCTION(name, types)                                                                     \
    OG_ROW(name, 1, 2), .dtypes = {types, OG_DTYPES_I64},                                          \
                        .attrs = {{"axes", OG_KIND_INTS},                                          \
                                  {"keepdims", OG_KIND_INT, {.i = 1}},                             \
                                  {"noop_with_empty_axes", OG_KIND_INT}},                          \
                        .shape_inputs = OG_INPUT_BIT(1), .fusion = OG_FUSION_REDUCTION,            \
                        .infer = infer_reduce
#define REDUCER(name, types, ...)                                                                  \
    { REDUCTION(name, types), .detail = &(const reducer){__VA_ARGS__}, .reference = run_reduce }

const og_op_def og_op_reduce_sum = REDUCER("ReduceSum", OG_DTYPES_NUMBER, zero, og_scalar_add);
const og_op_def og_op_reduce_mean =
    REDUCER("ReduceMean", OG_DTYPES_NUMBER, zero, og_scalar_add, og_scalar_div);
const og_op_def og_op_reduce_max =
    REDUCER("ReduceMax", OG_DTYPES_ALL, og_scalar_lowest, og_scalar_max);
const og_op_def og_op_reduce_min =
    REDUCER("ReduceMin", OG_DTYPES_ALL, og_scalar_highest, og_scalar_min);
const og_op_def og_op_reduce_prod = REDUCER("ReduceProd", OG_DTYPES_NUMBER, one, og_scalar_mul);

/* A sum with a function before it and one after it, either of which may be NULL. Mul squares. */
typedef struct wrapped_sum {
    const og_op_def *before, *after;
} wrapped_sum;

static void expand_wrapped_sum(og_builder *b, const og_node *node, og_value **outputs) {
    const wrapped_sum *steps = node->op->detail;
    og_value *x = steps->after != NULL ? og_build_real(b, node, 0) : og_build_working(b, node, 0);
    if (steps->before == &og_op_mul)
        x = og_build_binary(b, &og_op_mul, x, x);
    else if (steps->before != NULL)
        x = og_build_unary(b, steps->before, x);
    x = og_build(b, &og_op_reduce_sum, OG_IN(x, og_input(node, 1)), node->attrs);
    outputs[0] = og_build_result(b, node, steps->after ? og_build_unary(b, steps->after, x) : x);
}

#define WRAPPED_SUM(name, ...)                                                                     \
    (&(const og_op_def){REDUCTION(name, OG_DTYPES_NUMBER),                                         \
                        .detail = &(const wrapped_sum){__VA_ARGS__},                               \
                        .expand = expand_wrapped_sum})

/* The maximum is taken out first, but kept finite, so that infinities do not cancel. */
static void expand_log_sum_exp(og_builder *b, const og_node *node, og_value **outputs) {
    const unsigned axes = og_reduced_axes(node);
    og_value *x = og_build_real(b, node, 0);
    const double limit = og_largest_finite(x != NULL ? x->type->dtype : OG_F32);
    og_value *peak = og_build_reduce(b, &og_op_reduce_max, x, axes);
    peak = og_build_with_scalar(b, &og_op_max, og_build_with_scalar(b, &og_op_min, peak, limit),
                                -limit);
    x = og_build_unary(b, &og_op_exp, og_build_binary(b, &og_op_sub, x, peak));
    x = og_build_unary(b, &og_op_log, og_build_reduce(b, &og_op_reduce_sum, x, axes));
    outputs[0] = og_build_result(b, node, og_build_binary(b, &og_op_add, x, peak));
}

static const og_op_def reduce_log_sum_exp = {REDUCTION("ReduceLogSumExp", OG_DTYPES_NUMBER),
                                             .expand = expand_log_sum_exp};

static og_status infer_search(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    int axis;
    OG_TRY(og_node_axis(node, &axis, err));
    if (og_dim_at(x, axis) == 0)
        return og_fail(err, OG_INVALID_GRAPH, "axis %d of %s is empty", axis,
                       og_shape_text(x).text);
    outputs[0] = reduced_type(node, 1U << axis, OG_I64);
    return OG_OK;
}

/* The row's detail says whether it looks for the largest. */
static og_status run_search(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *x = og_input_type(args->node, 0);
    const bool largest = *(const bool *)args->node->op->detail;
    const bool last = og_attr_int(args->node, "select_last_index");
    const unsigned axis = 1U << og_axis_of(args->node);
    og_walk kept = og_walk_axes(x, ~axis), along = og_walk_axes(x, axis);
    OG_FOR_STEPS_OF (args, &kept) {
        og_scalar best = og_scalar_load(args->inputs[0], x->dtype, kept.at[0]);
        int64_t found = 0;
        OG_FOR_STEPS (&along) {
            const og_scalar next =
                og_scalar_load(args->inputs[0], x->dtype, kept.at[0] + along.at[0]);
            if (last ? !og_scalar_beats(x->dtype, best, next, largest)
                     : og_scalar_beats(x->dtype, next, best, largest)) {
                best = next;
                found = along.position;
            }
        }
        og_store_int(args->outputs[0], OG_I64, kept.position, found);
    }
    return OG_OK;
}

#define SEARCH(name, largest)                                                                      \
    {                                                                                              \
        OG_ROW(name, 1, 1), .dtypes = {OG_DTYPES_NUMBER},                                          \
                            .attrs = {{"axis", OG_KIND_INT},                                       \
                                      {"keepdims", OG_KIND_INT, {.i = 1}},                         \
                                      {"select_last_index", OG_KIND_INT}},                         \
                            .detail = &(const bool){largest}, .fusion = OG_FUSION_REDUCTION,       \
                            .infer = infer_search, .reference = run_search                         \
    }

const og_op_def og_op_arg_max = SEARCH("ArgMax", true);
const og_op_def og_op_arg_min = SEARCH("ArgMin", false);

// clang-format off
#define AXES_AS_INPUT_SINCE(opset) {{"axes", 1, opset}, {"noop_with_empty_axes", opset}}
// clang-format on

const og_op_entry og_reduction_ops[] = {
    {&og_op_reduce_sum, 1, AXES_AS_INPUT_SINCE(13)},
    {&og_op_reduce_mean, 1, AXES_AS_INPUT_SINCE(18)},
    {&og_op_reduce_max, 1, AXES_AS_INPUT_SINCE(18)},
    {&og_op_reduce_min, 1, AXES_AS_INPUT_SINCE(18)},
    {&og_op_reduce_prod, 1, AXES_AS_INPUT_SINCE(18)},
    {WRAPPED_SUM("ReduceL1", &og_op_abs), 1, AXES_AS_INPUT_SINCE(18)},
    {WRAPPED_SUM("ReduceL2", &og_op_mul, &og_op_sqrt), 1, AXES_AS_INPUT_SINCE(18)},
    {WRAPPED_SUM("ReduceSumSquare", &og_op_mul), 1, AXES_AS_INPUT_SINCE(18)},
    {WRAPPED_SUM("ReduceLogSum", NULL, &og_op_log), 1, AXES_AS_INPUT_SINCE(18)},
    {&reduce_log_sum_exp, 1, AXES_AS_INPUT_SINCE(18)},
    {&og_op_arg_max, 1, {{"select_last_index", 12}}},
    {&og_op_arg_min, 1, {{"select_last_index", 12}}},
    {0},
};

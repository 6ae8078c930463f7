/* Running totals along one axis. */
#include "ops/family.h"
#include "ops/scalar.h"
#include "ops/walk.h"

typedef struct running_total {
    og_combiner *combine;
    og_scalar start;
    int axis;
    bool is_exclusive, is_reversed;
} running_total;

static void accumulate(const og_kernel_args *args, const running_total *r) {
    const og_type *x = og_input_type(args->node, 0);
    const int64_t length = x->dims[r->axis];
    const int64_t stride = og_product(x->dims + r->axis + 1, x->rank - r->axis - 1);
    og_walk kept = og_walk_axes(x, ~(1U << r->axis));
    OG_FOR_STEPS_OF (args, &kept) {
        og_scalar total = r->start;
        for (int64_t i = 0; i < length; i++) {
            const int64_t at = kept.at[0] + (r->is_reversed ? length - 1 - i : i) * stride;
            const og_scalar before = total;
            total = r->combine(x->dtype, total, og_scalar_load(args->inputs[0], x->dtype, at));
            og_scalar_store(args->outputs[0], x->dtype, at, r->is_exclusive ? before : total);
        }
    }
}

static og_status infer_cumulative(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_single(node, 1, "axis", err));
    return og_infer_same(node, outputs, err);
}

static og_status run_cumulative(const og_kernel_args *args, og_error *err) {
    const og_node *node = args->node;
    const og_type *x = og_input_type(node, 0);
    const bool multiplies = node->op != &og_op_cum_sum;
    running_total r = {multiplies ? og_scalar_mul : og_scalar_add,
                       og_scalar_of(x->dtype, multiplies),
                       .is_exclusive = og_attr_int(node, "exclusive"),
                       .is_reversed = og_attr_int(node, "reverse")};
    const int64_t axis = og_load_int(args->inputs[1], og_input_type(node, 1)->dtype, 0);
    OG_TRY(og_resolve_axis(axis, x->rank, &r.axis, err));
    accumulate(args, &r);
    return OG_OK;
}

#define CUMULATIVE(name)                                                                           \
    {                                                                                              \
        OG_ROW(name, 2, 2), .dtypes = {OG_DTYPES_NUMBER, OG_DTYPES_INDEX},                         \
                            .attrs = {{"exclusive", OG_KIND_INT}, {"reverse", OG_KIND_INT}},       \
                            .infer = infer_cumulative, .reference = run_cumulative                 \
    }

const og_op_def og_op_cum_sum = CUMULATIVE("CumSum");
static const og_op_def cum_prod = CUMULATIVE("CumProd");

/* log(exp(x) + exp(y)). Equal infinities have no difference to go by. */
static og_scalar add_logarithms(og_dtype dtype, og_scalar x, og_scalar y) {
    (void)dtype;
    const double gap = x.real == y.real ? 0 : fabs(x.real - y.real);
    return (og_scalar){.real = fmax(x.real, y.real) + log1p(exp(-gap))};
}

static og_status run_log_cum_sum_exp(const og_kernel_args *args, og_error *err) {
    (void)err;
    accumulate(args, &(running_total){add_logarithms, {.real = -INFINITY}, og_axis_of(args->node)});
    return OG_OK;
}

static const og_op_def log_cum_sum_exp = {
    OG_ROW("LogCumSumExp", 1, 1), .dtypes = {OG_DTYPES_FLOAT}, .attrs = {{"axis", OG_KIND_INT}},
    .infer = og_infer_along_axis, .reference = run_log_cum_sum_exp};

const og_op_entry og_cumulative_ops[] = {
    {&og_op_cum_sum, 11},
    {&cum_prod, 26},
    {&log_cum_sum_exp, 29},
    {0},
};

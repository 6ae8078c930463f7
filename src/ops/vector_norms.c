/* Ops that give the norms of vectors, or divide by them. */
#include "ops/family.h"
#include "ops/window.h"

#include <math.h>

/* In the first opset it is a float. */
static double order_of(const og_node *node) {
    const bool is_whole = og_attr_spec_of(node->op, "p")->kind == OG_KIND_INT;
    return is_whole ? (double)og_attr_int(node, "p") : og_attr_float(node, "p");
}

static og_status check_order(const og_node *node, og_error *err) {
    if (!(order_of(node) > 0) || isinf(order_of(node)))
        return og_fail(err, OG_INVALID_GRAPH, "p cannot be %g", order_of(node));
    return OG_OK;
}

static og_value *build_power(og_builder *b, og_value *x, double exponent) {
    if (exponent == 2)
        return og_build_binary(b, &og_op_mul, x, x);
    if (exponent == 0.5)
        return og_build_unary(b, &og_op_sqrt, x);
    if (exponent == 0.75) /* LRN's usual one */
        return build_power(b, og_build_binary(b, &og_op_mul, x, build_power(b, x, 0.5)), 0.5);
    return exponent == 1 ? x : og_build_with_scalar(b, &og_op_pow, x, exponent);
}

/* What a norm of order `p` sums. */
static og_value *build_terms(og_builder *b, og_value *x, double p) {
    return build_power(b, p == 2 ? x : og_build_unary(b, &og_op_abs, x), p);
}

static og_value *build_norm(og_builder *b, og_value *x, double p, unsigned axes) {
    return build_power(b, og_build_reduce(b, &og_op_reduce_sum, build_terms(b, x, p), axes), 1 / p);
}

static og_status infer_lp_pool(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(check_order(node, err));
    return og_window_infer(node, og_dim_at(og_input_type(node, 0), 1), outputs, err);
}

/* Padded out to its last window, an AveragePool divides each sum by the same count. */
static void expand_lp_pool(og_builder *b, const og_node *node, og_value **outputs) {
    const og_window window = og_window_of(node);
    const og_window_lists lists = og_window_lists_of(&window);
    const double p = order_of(node);
    og_value *means =
        og_build(b, &og_op_average_pool, OG_IN(build_terms(b, og_build_working(b, node, 0), p)),
                 OG_ATTRS(OG_WINDOW_OF(lists), OG_INT_ATTR("count_include_pad", 1)));
    og_value *sums = og_build_scaled(b, means, (double)og_window_planes(&window).kernel);
    outputs[0] = og_build_result(b, node, build_power(b, sums, 1 / p));
}

static og_status infer_global_lp_pool(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(check_order(node, err));
    return og_infer_global_pool(node, outputs, err);
}

static void expand_global_lp_pool(og_builder *b, const og_node *node, og_value **outputs) {
    const unsigned axes = og_axis_range(2, og_input_type(node, 0)->rank);
    outputs[0] =
        og_build_result(b, node, build_norm(b, og_build_working(b, node, 0), order_of(node), axes));
}

// clang-format off
#define POOL(name, inference, expansion, ...) \
    (&(const og_op_def){OG_ROW(name, 1, 1), .dtypes = {OG_DTYPES_FLOAT}, .attrs = {__VA_ARGS__}, \
                        .traits = OG_TRAIT_KEEPS_LAYOUT, .fusion = OG_FUSION_REDUCTION, \
                        .infer = (inference), .expand = (expansion)})
#define LP_POOL(name, ...) POOL(name, infer_lp_pool, expand_lp_pool, OG_POOL_ATTRS, __VA_ARGS__)
#define GLOBAL_LP_POOL(name, ...) \
    POOL(name, infer_global_lp_pool, expand_global_lp_pool, __VA_ARGS__)
#define FLOAT_ORDER {"p", OG_KIND_FLOAT, {.f = 2}}
#define WHOLE_ORDER {"p", OG_KIND_INT, {.i = 2}}
// clang-format on

static og_status infer_lp_normalization(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(check_order(node, err));
    return og_infer_along_axis(node, outputs, err);
}

static void expand_lp_normalization(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_build_working(b, node, 0);
    og_value *norm = build_norm(b, x, order_of(node), 1U << og_axis_of(node));
    og_value *is_zero = og_build_with_scalar(b, &og_op_equal, norm, 0);
    og_value *one = og_build_scalar(b, og_working_dtype(og_input_type(node, 0)->dtype), 1);
    x = og_build_binary(b, &og_op_div, x, og_build_where(b, is_zero, one, norm));
    outputs[0] = og_build_result(b, node, x);
}

static const og_op_def lp_normalization = {
    OG_ROW("LpNormalization", 1, 1), .dtypes = {OG_DTYPES_FLOAT},
    .attrs = {{"axis", OG_KIND_INT, {.i = -1}}, WHOLE_ORDER}, .infer = infer_lp_normalization,
    .expand = expand_lp_normalization};

static og_status infer_lrn(const og_node *node, og_type *outputs, og_error *err) {
    const int64_t size = og_attr_int(node, "size");
    if (size < 1 || size > INT32_MAX)
        return og_fail(err, OG_INVALID_GRAPH, "size cannot be %" PRId64, size);
    OG_TRY(og_check_rank(node, 0, "the input", 2, OG_MAX_RANK, err));
    return og_infer_same(node, outputs, err);
}

/* With the channels as its spatial axis, an AveragePool gives the mean squares. */
static void expand_lrn(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *type = og_input_type(node, 0);
    outputs[0] = og_input(node, 0);
    if (og_type_count(type) == 0)
        return;
    const int64_t size = og_attr_int(node, "size"), pads[] = {(size - 1) / 2, size / 2};
    const int64_t plane = og_product(type->dims + 2, type->rank - 2);
    og_value *x = og_build_working(b, node, 0);
    og_value *squares =
        og_build_shaped(b, build_power(b, x, 2), OG_SHAPE(type->dims[0], type->dims[1], plane));
    og_value *means =
        og_build(b, &og_op_average_pool, OG_IN(og_build_swapped_last_axes(b, squares)),
                 OG_ATTRS(OG_INTS_ATTR("kernel_shape", &size, 1), OG_INTS_ATTR("pads", pads, 2),
                          OG_INT_ATTR("count_include_pad", 1)));
    means = og_build_shaped(b, og_build_swapped_last_axes(b, means), type);
    og_value *base =
        og_build_with_scalar(b, &og_op_add, og_build_scaled(b, means, og_attr_float(node, "alpha")),
                             og_attr_float(node, "bias"));
    x = og_build_binary(b, &og_op_div, x, build_power(b, base, og_attr_float(node, "beta")));
    outputs[0] = og_build_result(b, node, x);
}

static const og_op_def lrn = {OG_ROW("LRN", 1, 1),
                              .dtypes = {OG_DTYPES_FLOAT},
                              .attrs = {{"size", OG_KIND_INT, .required = true},
                                        {"alpha", OG_KIND_FLOAT, {.f = 1e-4F}},
                                        {"beta", OG_KIND_FLOAT, {.f = 0.75}},
                                        {"bias", OG_KIND_FLOAT, {.f = 1}}},
                              .traits = OG_TRAIT_KEEPS_LAYOUT,
                              .infer = infer_lrn,
                              .expand = expand_lrn};

/* An empty list stands for all axes. */
static og_status resolve_normalised_axes(const og_node *node, og_axes *out_axes, og_error *err) {
    const og_ints axes = og_attr_ints(node, "axes");
    const og_list list = {axes.count > 0, true, OG_I64, axes.count, axes.data};
    const int rank = og_input_type(node, 0)->rank;
    return og_axes_resolve(&list, rank, rank, out_axes, err);
}

static og_status infer_mean_variance(const og_node *node, og_type *outputs, og_error *err) {
    og_axes axes;
    if (og_has_rank(og_input_type(node, 0)))
        OG_TRY(resolve_normalised_axes(node, &axes, err));
    return og_infer_same(node, outputs, err);
}

static void expand_mean_variance(og_builder *b, const og_node *node, og_value **outputs) {
    og_axes axes;
    resolve_normalised_axes(node, &axes, NULL);
    og_value *x = og_build_working(b, node, 0);
    x = og_build_binary(b, &og_op_sub, x, og_build_reduce(b, &og_op_reduce_mean, x, axes.bits));
    og_value *variance = og_build_reduce(b, &og_op_reduce_mean, build_power(b, x, 2), axes.bits);
    og_value *deviation = og_build_with_scalar(b, &og_op_add, build_power(b, variance, 0.5),
                                               og_attr_float(node, "epsilon"));
    outputs[0] = og_build_result(b, node, og_build_binary(b, &og_op_div, x, deviation));
}

static const int64_t all_but_channels[] = {0, 2, 3};

static const og_op_def mean_variance_normalization = {
    OG_ROW("MeanVarianceNormalization", 1, 1),
    .dtypes = {OG_DTYPES_FLOAT},
    .attrs = {{"axes", OG_KIND_INTS, {.ints = {all_but_channels, 3}}},
              {"epsilon", OG_KIND_FLOAT, {.f = 1e-9F}}},
    .traits = OG_TRAIT_KEEPS_LAYOUT,
    .infer = infer_mean_variance,
    .expand = expand_mean_variance};

const og_op_entry og_vector_norm_ops[] = {
    {LP_POOL("LpPool-1", FLOAT_ORDER), 1, {{"ceil_mode", 18}, {"dilations", 18}}},
    {LP_POOL("LpPool", WHOLE_ORDER), 2, {{"ceil_mode", 18}, {"dilations", 18}}},
    {GLOBAL_LP_POOL("GlobalLpPool-1", FLOAT_ORDER), 1},
    {GLOBAL_LP_POOL("GlobalLpPool", WHOLE_ORDER), 2},
    {&lp_normalization, 1},
    {&lrn, 1},
    {&mean_variance_normalization, 9, {{"epsilon", 29}}},
    {0},
};

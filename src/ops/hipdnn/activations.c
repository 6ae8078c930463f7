#include "ops/hipdnn/activations.h"

#include "ops/composing.h"

#include <math.h>

static og_value *shifted(og_builder *b, og_value *x, double offset) {
    return offset == 0 ? x : og_build_with_scalar(b, &og_op_add, x, offset);
}

static og_value *sigmoid(og_builder *b, og_value *x, double sharpness) {
    return og_build_unary(b, &og_op_sigmoid, og_build_scaled(b, x, sharpness));
}

/* x <= bound ? low : high */
static og_value *split_at(og_builder *b, og_value *x, double bound, og_value *low, og_value *high) {
    og_value *is_low = og_build_with_scalar(b, &og_op_less_or_equal, x, bound);
    return og_build_where(b, is_low, low, high);
}

typedef struct ramp {
    double lower, upper, slope;
} ramp;

static ramp ramp_of(const og_node *node) {
    return (ramp){og_attr_float(node, "relu_lower_clip"), og_attr_float(node, "relu_upper_clip"),
                  og_attr_float(node, "relu_lower_clip_slope")};
}

og_value *og_hipdnn_relu(og_builder *b, const og_node *node, og_value *x) {
    const ramp r = ramp_of(node);
    if (r.slope == 0 && r.lower == 0 && r.upper == INFINITY)
        return og_build_unary(b, &og_op_relu, x);
    og_value *lower = og_build_scalar(b, x->type->dtype, r.lower);
    og_value *upper = og_build_scalar(b, x->type->dtype, r.upper);
    if (r.slope == 0 && r.lower <= r.upper)
        return og_build(b, &og_op_clip, OG_IN(x, lower, upper), OG_NO_ATTRS);
    og_value *leak = shifted(b, og_build_scaled(b, shifted(b, x, -r.lower), r.slope), r.lower);
    og_value *capped = r.upper == INFINITY ? x : og_build_binary(b, &og_op_min, x, upper);
    return split_at(b, x, r.lower, leak, capped);
}

og_value *og_hipdnn_relu_slope(og_builder *b, const og_node *node, og_value *x) {
    const ramp r = ramp_of(node);
    og_value *rising = og_build_with_scalar(b, &og_op_less_or_equal, x, r.upper);
    rising = og_build_cast(b, rising, x->type->dtype);
    return split_at(b, x, r.lower, og_build_scalar(b, x->type->dtype, r.slope), rising);
}

og_value *og_hipdnn_elu(og_builder *b, const og_node *node, og_value *x) {
    return og_build(b, og_op_find(NULL, "Elu"), OG_IN(x),
                    OG_ATTRS(OG_FLOAT_ATTR("alpha", og_attr_float(node, "elu_alpha"))));
}

og_value *og_hipdnn_elu_slope(og_builder *b, const og_node *node, og_value *x) {
    og_value *decay =
        og_build_scaled(b, og_build_unary(b, &og_op_exp, x), og_attr_float(node, "elu_alpha"));
    return split_at(b, x, 0, decay, og_build_scalar(b, x->type->dtype, 1));
}

og_value *og_hipdnn_softplus(og_builder *b, const og_node *node, og_value *x) {
    const double beta = og_attr_float(node, "softplus_beta");
    og_value *y = og_build_unary(b, og_op_find(NULL, "Softplus"), og_build_scaled(b, x, beta));
    return og_build_scaled(b, y, 1 / beta);
}

og_value *og_hipdnn_softplus_slope(og_builder *b, const og_node *node, og_value *x) {
    return sigmoid(b, x, og_attr_float(node, "softplus_beta"));
}

og_value *og_hipdnn_swish(og_builder *b, const og_node *node, og_value *x) {
    return og_build(b, &og_op_swish, OG_IN(x),
                    OG_ATTRS(OG_FLOAT_ATTR("alpha", og_attr_float(node, "swish_beta"))));
}

/* The slope of x * sigmoid(u), given x times the slope of u. 1 - sigmoid(u) would cancel. */
static og_value *gated_slope(og_builder *b, og_value *u, og_value *x_times_slope) {
    og_value *gate = sigmoid(b, u, 1);
    return og_times(b, gate, shifted(b, og_times(b, x_times_slope, sigmoid(b, u, -1)), 1));
}

og_value *og_hipdnn_swish_slope(og_builder *b, const og_node *node, og_value *x) {
    og_value *u = og_build_scaled(b, x, og_attr_float(node, "swish_beta"));
    return gated_slope(b, u, u);
}

og_value *og_hipdnn_gelu_tanh(og_builder *b, const og_node *node, og_value *x) {
    (void)node;
    return og_build(b, &og_op_gelu, OG_IN(x), OG_ATTRS(OG_STRING_ATTR("approximate", "tanh")));
}

/* (1 + tanh(v)) / 2 is sigmoid(2v). */
og_value *og_hipdnn_gelu_tanh_slope(og_builder *b, const og_node *node, og_value *x) {
    (void)node;
    og_value *linear = og_build_scaled(b, x, 2 * sqrt(M_2_PI));
    og_value *cubic = og_times(b, linear, og_build_scaled(b, og_times(b, x, x), 0.044715));
    og_value *u = og_plus(b, linear, cubic);
    return gated_slope(b, u, og_plus(b, linear, og_build_scaled(b, cubic, 3)));
}

og_value *og_hipdnn_gelu_slope(og_builder *b, const og_node *node, og_value *x) {
    (void)node;
    og_value *error = og_build_unary(b, &og_op_erf, og_build_scaled(b, x, M_SQRT1_2));
    og_value *gate = shifted(b, og_build_scaled(b, error, 0.5), 0.5);
    og_value *bell = og_build_unary(b, &og_op_exp, og_build_scaled(b, og_times(b, x, x), -0.5));
    return og_plus(b, gate, og_times(b, x, og_build_scaled(b, bell, 1 / sqrt(2 * M_PI))));
}

og_value *og_hipdnn_sigmoid_slope(og_builder *b, const og_node *node, og_value *x) {
    (void)node;
    og_value *gate = sigmoid(b, x, 1);
    return og_times(b, gate, sigmoid(b, x, -1));
}

og_value *og_hipdnn_tanh_slope(og_builder *b, const og_node *node, og_value *x) {
    og_value *doubled = og_build_scaled(b, x, 2);
    return og_build_scaled(b, og_hipdnn_sigmoid_slope(b, node, doubled), 4);
}

og_value *og_hipdnn_rsqrt(og_builder *b, const og_node *node, og_value *x) {
    (void)node;
    return og_build_unary(b, &og_op_reciprocal, og_build_unary(b, &og_op_sqrt, x));
}

og_value *og_hipdnn_tan(og_builder *b, const og_node *node, og_value *x) {
    (void)node;
    og_value *sine = og_build_unary(b, &og_op_sin, x);
    return og_build_binary(b, &og_op_div, sine, og_build_unary(b, &og_op_cos, x));
}

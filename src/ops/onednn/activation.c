/* Elementwise functions of one input, and their gradients. A formula gets x alone, or for a
 * gradient the forward op's input or output, and dy. */
#include "ops/onednn/recipe.h"

#include <math.h>

static void expand_formula(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = og_recipe_of(node)->formula(b, node, og_input(node, 0), og_input(node, 1));
}

/* For ops whose attributes are those of the ONNX op. */
static void expand_same(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = og_build(b, og_recipe_op(node), OG_IN(og_input(node, 0)), node->attrs);
}

static void expand_clamp(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] =
        og_clipped(b, og_input(node, 0), og_attr_float(node, "min"), og_attr_float(node, "max"));
}

static bool uses_tanh(const og_node *node) {
    return og_attr_choice(node, "mode") == 1;
}

static void expand_gelu(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] =
        og_build(b, &og_op_gelu, OG_IN(og_input(node, 0)),
                 OG_ATTRS(OG_STRING_ATTR("approximate", uses_tanh(node) ? "tanh" : "none")));
}

static og_value *softplus(og_builder *b, og_value *x) {
    return og_build_unary(b, og_op_find(NULL, "Softplus"), x);
}

static void expand_soft_plus(og_builder *b, const og_node *node, og_value **outputs) {
    const double beta = og_attr_float(node, "beta");
    og_value *y = softplus(b, og_build_scaled(b, og_input(node, 0), beta));
    outputs[0] = beta == 1 ? y : og_build_with_scalar(b, &og_op_div, y, beta);
}

static void expand_pow(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] =
        og_build_with_scalar(b, &og_op_pow, og_input(node, 0), og_attr_float(node, "beta"));
}

static void expand_square(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = og_times(b, og_input(node, 0), og_input(node, 0));
}

/* Adding 2^23 leaves a smaller magnitude no fraction, and a larger one has none. */
static void expand_round(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0), *shift = og_real(b, 0x1p23);
    og_value *size = og_build_unary(b, &og_op_abs, x);
    og_value *whole = og_minus(b, og_plus(b, size, shift), shift);
    og_value *is_negative = og_build_with_scalar(b, &og_op_less, x, 0);
    whole = og_build_where(b, is_negative, og_build_unary(b, &og_op_neg, whole), whole);
    outputs[0] = og_build_where(b, og_build_binary(b, &og_op_less, size, shift), whole, x);
}

/* slope * x + offset */
static og_value *line(og_builder *b, og_value *x, double slope, double offset) {
    return og_build_with_scalar(b, &og_op_add, og_build_scaled(b, x, slope), offset);
}

/* `value` where x is above `bound`, or with og_op_less below it, and 0 elsewhere. */
static og_value *only_where(og_builder *b, og_value *x, const og_op_def *test, double bound,
                            og_value *value) {
    og_value *passes = og_build_with_scalar(b, test, x, bound);
    return og_build_where(b, passes, value, og_real(b, 0));
}

static og_value *only_between(og_builder *b, og_value *x, double low, double high,
                              og_value *value) {
    return only_where(b, x, &og_op_less, high, only_where(b, x, &og_op_greater, low, value));
}

/* The forward op's output, from whichever the gradient was given. */
static og_value *forward_output(og_builder *b, const og_node *node, const og_op_def *op,
                                og_value *v) {
    return og_attr_bool(node, "use_dst") ? v : og_build_unary(b, op, v);
}

static og_value *abs_gradient(og_builder *b, const og_node *node, og_value *x, og_value *dy) {
    (void)node;
    og_value *rest = only_where(b, x, &og_op_less, 0, og_build_unary(b, &og_op_neg, dy));
    return og_build_where(b, og_build_with_scalar(b, &og_op_greater, x, 0), dy, rest);
}

static og_value *clamp_gradient(og_builder *b, const og_node *node, og_value *v, og_value *dy) {
    return only_between(b, v, og_attr_float(node, "min"), og_attr_float(node, "max"), dy);
}

static og_value *elu_gradient(og_builder *b, const og_node *node, og_value *v, og_value *dy) {
    const double alpha = og_attr_float(node, "alpha");
    og_value *slope = og_attr_bool(node, "use_dst")
                          ? og_build_with_scalar(b, &og_op_add, v, alpha)
                          : og_build_scaled(b, og_build_unary(b, &og_op_exp, v), alpha);
    og_value *dip = og_times(b, dy, slope);
    return og_build_where(b, og_build_with_scalar(b, &og_op_greater, v, 0), dy, dip);
}

/* Both modes are x * gate(x), and both gates are flat to float32 well inside these bounds. */
static og_value *gelu_gradient(og_builder *b, const og_node *node, og_value *x, og_value *dy) {
    x = og_clipped(b, x, -100, 100);
    og_value *square = og_times(b, x, x), *gate, *slope;
    if (uses_tanh(node)) {
        const double first = 2 * sqrt(M_2_PI), third = first * 0.044715;
        gate = og_build_unary(b, &og_op_sigmoid, og_times(b, x, line(b, square, third, first)));
        slope = og_times(b, gate, line(b, gate, -1, 1));
        slope = og_times(b, slope, line(b, square, 3 * third, first));
    } else {
        gate = line(b, og_build_unary(b, &og_op_erf, og_build_scaled(b, x, M_SQRT1_2)), 0.5, 0.5);
        slope = og_build_unary(b, &og_op_exp, og_build_scaled(b, square, -0.5));
        slope = og_build_scaled(b, slope, 1 / sqrt(2 * M_PI));
    }
    return og_times(b, dy, og_plus(b, gate, og_times(b, x, slope)));
}

static og_value *hard_sigmoid_gradient(og_builder *b, const og_node *node, og_value *x,
                                       og_value *dy) {
    const double alpha = og_attr_float(node, "alpha");
    og_value *ramp = line(b, x, alpha, og_attr_float(node, "beta"));
    return only_between(b, ramp, 0, 1, og_build_scaled(b, dy, alpha));
}

static og_value *hard_swish_gradient(og_builder *b, const og_node *node, og_value *x,
                                     og_value *dy) {
    (void)node;
    og_value *bend = og_times(b, dy, line(b, x, 1.0 / 3, 0.5));
    bend = og_build_where(b, og_build_with_scalar(b, &og_op_less, x, 3), bend, dy);
    return only_where(b, x, &og_op_greater, -3, bend);
}

static og_value *mish_gradient(og_builder *b, const og_node *node, og_value *x, og_value *dy) {
    (void)node;
    og_value *t = og_build_unary(b, &og_op_tanh, softplus(b, x));
    og_value *swish = og_build_unary(b, &og_op_swish, x);
    return og_times(b, dy, og_plus(b, t, og_times(b, swish, line(b, og_times(b, t, t), -1, 1))));
}

static og_value *relu_gradient(og_builder *b, const og_node *node, og_value *v, og_value *dy) {
    (void)node;
    return only_where(b, v, &og_op_greater, 0, dy);
}

static og_value *sigmoid_gradient(og_builder *b, const og_node *node, og_value *v, og_value *dy) {
    og_value *y = forward_output(b, node, &og_op_sigmoid, v);
    return og_times(b, dy, og_times(b, y, line(b, y, -1, 1)));
}

static og_value *soft_plus_gradient(og_builder *b, const og_node *node, og_value *x, og_value *dy) {
    og_value *scaled = og_build_scaled(b, x, og_attr_float(node, "beta"));
    return og_times(b, dy, og_build_unary(b, &og_op_sigmoid, scaled));
}

static og_value *sqrt_gradient(og_builder *b, const og_node *node, og_value *v, og_value *dy) {
    og_value *twice = og_build_scaled(b, forward_output(b, node, &og_op_sqrt, v), 2);
    return og_build_binary(b, &og_op_div, dy, twice);
}

static og_value *tanh_gradient(og_builder *b, const og_node *node, og_value *v, og_value *dy) {
    og_value *y = forward_output(b, node, &og_op_tanh, v);
    return og_times(b, dy, line(b, og_times(b, y, y), -1, 1));
}

static const char *const gelu_modes[] = {"gelu_erf", "gelu_tanh", NULL};

// clang-format off
#define NUMBER(name) {name, OG_KIND_FLOAT, .required = true}
#define USE_DST {"use_dst", OG_KIND_BOOL, {.b = true}}
#define GELU_MODE {"mode", OG_KIND_STRING, .choices = gelu_modes}
#define SHARPNESS {"beta", OG_KIND_FLOAT, {.f = 1}}

#define ELEMENTWISE(kind, inputs, recipe, ...) \
    OG_ONEDNN(kind, inputs, inputs, 1, 1, .dtypes = {OG_ONEDNN_FLOATS}, .attrs = {__VA_ARGS__}, \
              .fusion = OG_FUSION_ELEMENTWISE, OG_RECIPE recipe)
#define SAME(kind, onnx, ...) \
    ELEMENTWISE(kind, 1, (og_infer_same, expand_same, .like = (onnx)), __VA_ARGS__)
#define FORWARD(kind, expansion, ...) ELEMENTWISE(kind, 1, (og_infer_same, expansion), __VA_ARGS__)
#define BACKWARD(kind, gradient, ...) \
    ELEMENTWISE(kind "Backward", 2, (og_infer_alike, expand_formula, .formula = (gradient)), \
                __VA_ARGS__)
// clang-format on

const og_op_entry og_onednn_activations[] = {
    SAME("Abs", "Abs", {0}),
    SAME("Elu", "Elu", NUMBER("alpha")),
    SAME("Exp", "Exp", {0}),
    SAME("HardSigmoid", "HardSigmoid", NUMBER("alpha"), NUMBER("beta")),
    SAME("HardSwish", "HardSwish", {0}),
    SAME("LeakyReLU", "LeakyRelu", NUMBER("alpha")),
    SAME("Log", "Log", {0}),
    SAME("Reciprocal", "Reciprocal", {0}),
    SAME("ReLU", "Relu", {0}),
    SAME("Sigmoid", "Sigmoid", {0}),
    SAME("Sqrt", "Sqrt", {0}),
    SAME("Tanh", "Tanh", {0}),
    FORWARD("Clamp", expand_clamp, NUMBER("min"), NUMBER("max")),
    FORWARD("GELU", expand_gelu, GELU_MODE),
    SAME("Mish", "Mish", {0}),
    FORWARD("Pow", expand_pow, NUMBER("beta")),
    FORWARD("Round", expand_round, {0}),
    FORWARD("SoftPlus", expand_soft_plus, SHARPNESS),
    FORWARD("Square", expand_square, {0}),
    BACKWARD("Abs", abs_gradient, {0}),
    BACKWARD("Clamp", clamp_gradient, NUMBER("min"), NUMBER("max"), USE_DST),
    BACKWARD("Elu", elu_gradient, NUMBER("alpha"), USE_DST),
    BACKWARD("GELU", gelu_gradient, GELU_MODE),
    BACKWARD("HardSigmoid", hard_sigmoid_gradient, NUMBER("alpha"), NUMBER("beta")),
    BACKWARD("HardSwish", hard_swish_gradient, {0}),
    BACKWARD("Mish", mish_gradient, {0}),
    BACKWARD("ReLU", relu_gradient, USE_DST),
    BACKWARD("Sigmoid", sigmoid_gradient, USE_DST),
    BACKWARD("SoftPlus", soft_plus_gradient, SHARPNESS),
    BACKWARD("Sqrt", sqrt_gradient, USE_DST),
    BACKWARD("Tanh", tanh_gradient, USE_DST),
    {0},
};

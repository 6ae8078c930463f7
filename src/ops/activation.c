/* Activations that have parameters, or that are made of other ops. */
#include "ops/family.h"
#include "ops/scalar.h"

#include <float.h>

static og_status infer_clip(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_single(node, 1, "min", err));
    OG_TRY(og_check_single(node, 2, "max", err));
    return og_infer_broadcast(node, outputs, err);
}

static og_status run_clip(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_node *node = args->node;
    const og_dtype dtype = og_input_type(node, 0)->dtype;
    const og_scalar low =
        og_input(node, 1) ? og_scalar_load(args->inputs[1], dtype, 0) : og_scalar_lowest(dtype);
    const og_scalar high =
        og_input(node, 2) ? og_scalar_load(args->inputs[2], dtype, 0) : og_scalar_highest(dtype);
    const int64_t count = og_type_count(og_output_type(node, 0));
    for (int64_t i = 0; i < count && !og_is_cancelled(args); i++) {
        const og_scalar raised =
            og_scalar_max(dtype, og_scalar_load(args->inputs[0], dtype, i), low);
        og_scalar_store(args->outputs[0], dtype, i, og_scalar_min(dtype, raised, high));
    }
    return OG_OK;
}

const og_op_def og_op_clip = {OG_ROW("Clip", 1, 3), .dtypes = {OG_DTYPES_NUMBER},
                              .traits = OG_TRAIT_ELEMENTWISE, .infer = infer_clip,
                              .reference = run_clip};

static og_value *build_clip(og_builder *b, og_value *x, og_dtype dtype, double low, double high) {
    og_value *min = og_build_scalar(b, dtype, low);
    og_value *max = og_build_scalar(b, dtype, high);
    return og_build(b, &og_op_clip, OG_IN(x, min, max), OG_NO_ATTRS);
}

static void expand_old_clip(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = build_clip(b, og_input(node, 0), og_input_type(node, 0)->dtype,
                            og_attr_float(node, "min"), og_attr_float(node, "max"));
}

#define OLD_CLIP(name, bound)                                                                      \
    (&(const og_op_def){OG_ROW(name, 1, 1), .dtypes = {OG_DTYPES_FLOAT},                           \
                        .attrs = {{"min", OG_KIND_FLOAT, {.f = -(bound)}},                         \
                                  {"max", OG_KIND_FLOAT, {.f = (bound)}}},                         \
                        .traits = OG_TRAIT_INLINE, .infer = og_infer_same,                         \
                        .expand = expand_old_clip})

/* Multiplies each element by a gate between 0 and 1, which is a function of `sharpness` times it.
 */
static void apply_gate(const og_kernel_args *args, double (*gate)(double), double sharpness) {
    const og_type *type = og_output_type(args->node, 0);
    const int64_t count = og_type_count(type);
    for (int64_t i = 0; i < count && !og_is_cancelled(args); i++) {
        const double x = og_real_at(args->inputs[0], type->dtype, i);
        og_store_double(args->outputs[0], type->dtype, i, x * gate(sharpness * x));
    }
}

static double logistic_gate(double x) {
    return 1 / (1 + exp(-x));
}

static double normal_gate(double x) {
    return erfc(-x * M_SQRT1_2) / 2;
}

/* (1 + tanh(u)) / 2, in a form that does not cancel for negative u. */
static double tanh_gate(double x) {
    return logistic_gate(2 * sqrt(M_2_PI) * (x + 0.044715 * x * x * x));
}

bool og_gelu_is_approximate(const og_node *node) {
    return og_attr_choice(node, "approximate") != 0;
}

static og_status run_gelu(const og_kernel_args *args, og_error *err) {
    (void)err;
    apply_gate(args, og_gelu_is_approximate(args->node) ? tanh_gate : normal_gate, 1);
    return OG_OK;
}

static const char *const approximations[] = {"none", "tanh", NULL};

const og_op_def og_op_gelu = {OG_ROW("Gelu", 1, 1),
                              .dtypes = {OG_DTYPES_FLOAT},
                              .attrs = {{"approximate", OG_KIND_STRING, .choices = approximations}},
                              .traits = OG_TRAIT_ELEMENTWISE,
                              .infer = og_infer_same,
                              .reference = run_gelu};

static og_status run_swish(const og_kernel_args *args, og_error *err) {
    (void)err;
    apply_gate(args, logistic_gate, og_attr_float(args->node, "alpha"));
    return OG_OK;
}

const og_op_def og_op_swish = {OG_ROW("Swish", 1, 1),
                               .dtypes = {OG_DTYPES_FLOAT},
                               .attrs = {{"alpha", OG_KIND_FLOAT, {.f = 1}}},
                               .traits = OG_TRAIT_ELEMENTWISE,
                               .infer = og_infer_same,
                               .reference = run_swish};

/* The composite activations are recipes, which get their input in the working type. */
typedef struct recipe {
    og_value *(*build)(og_builder *b, const og_node *node, og_value *x);
} recipe;

static void expand_recipe(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_build_real(b, node, 0);
    if (x != NULL)
        outputs[0] =
            og_build_result(b, node, ((const recipe *)node->op->detail)->build(b, node, x));
}

static og_value *add_to_relu(og_builder *b, og_value *x, og_value *term) {
    return og_build_binary(b, &og_op_add, og_build_unary(b, &og_op_relu, x), term);
}

static og_value *leaky_relu(og_builder *b, const og_node *node, og_value *x) {
    const double alpha = og_attr_float(node, "alpha");
    if (alpha > 0 && alpha <= 1)
        return og_build_binary(b, &og_op_max, x, og_build_scaled(b, x, alpha));
    return add_to_relu(b, x, og_build_scaled(b, og_build_with_scalar(b, &og_op_min, x, 0), alpha));
}

/* x above 0, and below it alpha * (Exp(rate * x) - 1). */
static og_value *exponential_unit(og_builder *b, og_value *x, double alpha, double rate) {
    og_value *exponent = og_build_scaled(b, og_build_with_scalar(b, &og_op_min, x, 0), rate);
    og_value *dip = og_build_with_scalar(b, &og_op_sub, og_build_unary(b, &og_op_exp, exponent), 1);
    return add_to_relu(b, x, og_build_scaled(b, dip, alpha));
}

static og_value *elu(og_builder *b, const og_node *node, og_value *x) {
    return exponential_unit(b, x, og_attr_float(node, "alpha"), 1);
}

static og_value *selu(og_builder *b, const og_node *node, og_value *x) {
    return og_build_scaled(b, elu(b, node, x), og_attr_float(node, "gamma"));
}

static og_value *celu(og_builder *b, const og_node *node, og_value *x) {
    return exponential_unit(b, x, og_attr_float(node, "alpha"), 1 / og_attr_float(node, "alpha"));
}

/* Relu(x) + Log(1 + Exp(-|x|)), which cannot overflow. */
static og_value *softplus(og_builder *b, const og_node *node, og_value *x) {
    (void)node;
    og_value *exponent = og_build_unary(b, &og_op_neg, og_build_unary(b, &og_op_abs, x));
    return add_to_relu(b, x, og_build_log1p(b, og_build_unary(b, &og_op_exp, exponent)));
}

static og_value *mish(og_builder *b, const og_node *node, og_value *x) {
    return og_build_binary(b, &og_op_mul, x, og_build_unary(b, &og_op_tanh, softplus(b, node, x)));
}

static og_value *softsign(og_builder *b, const og_node *node, og_value *x) {
    (void)node;
    og_value *size = og_build_unary(b, &og_op_abs, x);
    return og_build_binary(b, &og_op_div, x, og_build_with_scalar(b, &og_op_add, size, 1));
}

static og_value *thresholded_relu(og_builder *b, const og_node *node, og_value *x) {
    og_value *passes = og_build_with_scalar(b, &og_op_greater, x, og_attr_float(node, "alpha"));
    return og_build_where(b, passes, x, og_build_scalar(b, x->type->dtype, 0));
}

static og_value *shrink(og_builder *b, const og_node *node, og_value *x) {
    const double bound = og_attr_float(node, "lambd"), bias = og_attr_float(node, "bias");
    og_value *is_high = og_build_with_scalar(b, &og_op_greater, x, bound);
    og_value *lowered = og_build_with_scalar(b, &og_op_sub, x, bias);
    og_value *rest = og_build_where(b, is_high, lowered, og_build_scalar(b, x->type->dtype, 0));
    og_value *is_low = og_build_with_scalar(b, &og_op_less, x, -bound);
    return og_build_where(b, is_low, og_build_with_scalar(b, &og_op_add, x, bias), rest);
}

static og_value *ramp(og_builder *b, og_value *x, double slope, double offset) {
    og_value *line = og_build_with_scalar(b, &og_op_add, og_build_scaled(b, x, slope), offset);
    return build_clip(b, line, x->type->dtype, 0, 1);
}

static og_value *hard_sigmoid(og_builder *b, const og_node *node, og_value *x) {
    return ramp(b, x, og_attr_float(node, "alpha"), og_attr_float(node, "beta"));
}

static og_value *hard_swish(og_builder *b, const og_node *node, og_value *x) {
    (void)node;
    return og_build_binary(b, &og_op_mul, x, ramp(b, x, 1.0 / 6, 0.5));
}

#define TYPED_RECIPE(name, types, builder, ...)                                                    \
    (&(const og_op_def){OG_ROW(name, 1, 1), .dtypes = {types}, .attrs = {__VA_ARGS__},             \
                        .traits = OG_TRAIT_ELEMENTWISE, .detail = &(const recipe){builder},        \
                        .infer = og_infer_same, .expand = expand_recipe})
#define RECIPE(name, ...) TYPED_RECIPE(name, OG_DTYPES_FLOAT, __VA_ARGS__)
#define SELU(name, alpha, gamma)                                                                   \
    RECIPE(name, selu, {"alpha", OG_KIND_FLOAT, {.f = (alpha)}},                                   \
           {"gamma", OG_KIND_FLOAT, {.f = (gamma)}})

static og_status infer_gated(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_shape(node, 1, "B", og_input_type(node, 0), err));
    return og_infer_same(node, outputs, err);
}

/* The row's detail is the gate's activation, which has the same attributes. */
static void expand_gated(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *gate =
        og_build(b, node->op->detail, OG_IN(og_build_working(b, node, 0)), node->attrs);
    og_value *y = og_build_binary(b, &og_op_mul, gate, og_build_working(b, node, 1));
    outputs[0] = og_build_result(b, node, y);
}

#define GATED(name, gate, ...)                                                                     \
    (&(const og_op_def){OG_ROW(name, 2, 2), .dtypes = {OG_DTYPES_FLOAT}, .attrs = {__VA_ARGS__},   \
                        .traits = OG_TRAIT_ELEMENTWISE, .detail = &(gate), .infer = infer_gated,   \
                        .expand = expand_gated})

/* A PRelu row's detail is set where a slope that is a vector goes by channel, as before opset 7. */
static int slope_trailing_axes(const og_node *node) {
    const bool by_channel = node->op->detail != NULL && og_input_type(node, 1)->rank == 1;
    return by_channel ? (int)og_max(og_input_type(node, 0)->rank - 2, 0) : 0;
}

static og_status infer_prelu(const og_node *node, og_type *outputs, og_error *err) {
    og_type covered = outputs[0] = *og_input_type(node, 0);
    covered.rank -= slope_trailing_axes(node);
    return og_check_broadcasts(node, 1, "the slope", &covered, err);
}

static void expand_prelu(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0);
    og_value *slope = og_build_trailing_axes(b, og_input(node, 1), slope_trailing_axes(node));
    og_value *is_negative = og_build_with_scalar(b, &og_op_less, x, 0);
    og_value *scaled = og_build_binary(b, &og_op_mul, x, slope);
    outputs[0] = og_build_where(b, is_negative, scaled, x);
}

static const og_op_def prelu = {OG_ROW("PRelu", 2, 2), .dtypes = {OG_DTYPES_NUMBER},
                                .infer = infer_prelu, .expand = expand_prelu};

static const og_op_def prelu_1 = {OG_ROW("PRelu-1", 2, 2), .dtypes = {OG_DTYPES_FLOAT},
                                  .detail = "by channel", .infer = infer_prelu,
                                  .expand = expand_prelu};

const og_op_entry og_activation_ops[] = {
    {OLD_CLIP("Clip-1", INFINITY), 1, {OG_CONSUMED_INPUTS}},
    {OLD_CLIP("Clip-6", FLT_MAX), 6},
    {&og_op_clip, 11},
    {&og_op_gelu, 20},
    {&og_op_swish, 24},
    {RECIPE("LeakyRelu", leaky_relu, {"alpha", OG_KIND_FLOAT, {.f = 0.01F}}),
     1,
     {OG_CONSUMED_INPUTS}},
    {RECIPE("Elu", elu, {"alpha", OG_KIND_FLOAT, {.f = 1}}), 1, {OG_CONSUMED_INPUTS}},
    {RECIPE("HardSigmoid", hard_sigmoid, {"alpha", OG_KIND_FLOAT, {.f = 0.2F}},
            {"beta", OG_KIND_FLOAT, {.f = 0.5}}),
     1,
     {OG_CONSUMED_INPUTS}},
    {RECIPE("HardSwish", hard_swish, {0}), 14},
    {RECIPE("Softplus", softplus, {0}), 1},
    {SELU("Selu-1", 1.6732F, 1.0507F), 1, {OG_CONSUMED_INPUTS}},
    {SELU("Selu", 1.67326319F, 1.05070102F), 6},
    {RECIPE("Celu", celu, {"alpha", OG_KIND_FLOAT, {.f = 1}}), 12},
    {RECIPE("Mish", mish, {0}), 18},
    {RECIPE("Softsign", softsign, {0}), 1},
    {RECIPE("ThresholdedRelu", thresholded_relu, {"alpha", OG_KIND_FLOAT, {.f = 1}}), 10},
    {TYPED_RECIPE("Shrink", OG_DTYPES_NUMBER, shrink, {"bias", OG_KIND_FLOAT},
                  {"lambd", OG_KIND_FLOAT, {.f = 0.5}}),
     9},
    {GATED("GeGLU", og_op_gelu, {"approximate", OG_KIND_STRING, .choices = approximations}), 29},
    {GATED("SwiGLU", og_op_swish, {"alpha", OG_KIND_FLOAT, {.f = 1}}), 28},
    {&prelu_1, 1, {OG_CONSUMED_INPUTS}},
    {&prelu, 7},
    {0},
};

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
    for (int64_t i = 0; i < count; i++) {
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
    for (int64_t i = 0; i < count; i++) {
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
    const og_dtype dtype = og_input_type(node, 0)->dtype;
    og_value *x = og_build_cast(b, og_input(node, 0), og_working_dtype(dtype));
    if (x != NULL)
        outputs[0] = og_build_cast(b, ((const recipe *)node->op->detail)->build(b, node, x), dtype);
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

static og_value *elu(og_builder *b, const og_node *node, og_value *x) {
    og_value *decay = og_build_unary(b, &og_op_exp, og_build_with_scalar(b, &og_op_min, x, 0));
    og_value *dip = og_build_with_scalar(b, &og_op_sub, decay, 1);
    return add_to_relu(b, x, og_build_scaled(b, dip, og_attr_float(node, "alpha")));
}

/* Relu(x) + Log(1 + e), where e = Exp(-|x|), which cannot overflow. What rounding takes off 1 + e
 * is added back by the logarithm's slope there, so that a tiny e is not lost. */
static og_value *softplus(og_builder *b, const og_node *node, og_value *x) {
    (void)node;
    og_value *e = og_build_unary(b, &og_op_exp,
                                 og_build_unary(b, &og_op_neg, og_build_unary(b, &og_op_abs, x)));
    og_value *sum = og_build_with_scalar(b, &og_op_add, e, 1);
    og_value *lost = og_build_binary(b, &og_op_sub, e, og_build_with_scalar(b, &og_op_sub, sum, 1));
    og_value *mend = og_build_binary(b, &og_op_div, lost, sum);
    return add_to_relu(b, x,
                       og_build_binary(b, &og_op_add, og_build_unary(b, &og_op_log, sum), mend));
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

#define RECIPE(name, builder, ...)                                                                 \
    (&(const og_op_def){OG_ROW(name, 1, 1), .dtypes = {OG_DTYPES_FLOAT}, .attrs = {__VA_ARGS__},   \
                        .traits = OG_TRAIT_ELEMENTWISE, .detail = &(const recipe){builder},        \
                        .infer = og_infer_same, .expand = expand_recipe})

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
    outputs[0] = og_build(b, &og_op_where, OG_IN(is_negative, scaled, x), OG_NO_ATTRS);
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
    {&prelu_1, 1, {OG_CONSUMED_INPUTS}},
    {&prelu, 7},
    {0},
};

/* Elementwise ops of several inputs, and the matrix product. */
#include "ops/onednn/recipe.h"

/* The joint shape of the inputs `first` and `first` + 1, with the former's element type. */
static og_status infer_pair(const og_node *node, int first, og_type *out, og_error *err) {
    const og_type *x = og_input_type(node, first), *y = og_input_type(node, first + 1);
    if (og_dtype_is_float(x->dtype) != og_dtype_is_float(y->dtype))
        return og_fail(err, OG_INVALID_GRAPH, "input %d is %s, but input %d is %s", first + 1,
                       og_dtype_name(y->dtype), first, og_dtype_name(x->dtype));
    for (int i = 0; og_attr_choice(node, "auto_broadcast") == 1 && i <= first; i++)
        if (og_shapes_conflict(og_input_type(node, i), y))
            return og_fail(err, OG_INVALID_GRAPH,
                           "shapes %s and %s differ, with auto_broadcast none",
                           og_shape_text(og_input_type(node, i)).text, og_shape_text(y).text);
    *out = *x;
    if (x->dtype != y->dtype)
        out->dtype = OG_F32;
    return og_broadcast(out, y, err);
}

static og_status infer_binary(const og_node *node, og_type *outputs, og_error *err) {
    return infer_pair(node, 0, outputs, err);
}

static og_status infer_comparison(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(infer_pair(node, 0, outputs, err));
    outputs[0].dtype = OG_BOOL;
    return OG_OK;
}

static void expand_binary(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = og_build_binary(b, og_recipe_op(node), og_input(node, 0), og_input(node, 1));
}

static void expand_squared_difference(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *difference = og_minus(b, og_input(node, 0), og_input(node, 1));
    outputs[0] = og_times(b, difference, difference);
}

static og_status infer_select(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(infer_pair(node, 1, outputs, err));
    return og_check_broadcasts(node, 0, "the condition", outputs, err);
}

static void expand_select(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = og_build_where(b, og_input(node, 0), og_input(node, 1), og_input(node, 2));
}

/* How many axes follow the channels, in a first input of known rank. */
static int axes_after_channels(const og_node *node) {
    return og_has_channels_last(node) ? 0 : (int)og_max(og_input_type(node, 0)->rank - 2, 0);
}

static og_status infer_bias_shape(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    OG_TRY(og_check_rank(node, 0, "the input", 1, OG_MAX_RANK, err));
    outputs[0] = (og_type){x->dtype, 1, {og_dim_at(x, -1 - axes_after_channels(node))}};
    return OG_OK;
}

static og_status infer_bias_add(const og_node *node, og_type *outputs, og_error *err) {
    og_type bias;
    OG_TRY(infer_bias_shape(node, &bias, err));
    OG_TRY(og_check_shape(node, 1, "the bias", &bias, err));
    return og_infer_same(node, outputs, err);
}

static void expand_bias_add(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *bias = og_build_trailing_axes(b, og_input(node, 1), axes_after_channels(node));
    outputs[0] = og_plus(b, og_input(node, 0), bias);
}

static void expand_bias_gradient(og_builder *b, const og_node *node, og_value **outputs) {
    const int rank = og_input_type(node, 0)->rank, channels = rank - 1 - axes_after_channels(node);
    og_value *sums = og_build_reduce(b, &og_op_reduce_sum, og_input(node, 0),
                                     og_axis_range(0, rank) & ~(1U << channels));
    outputs[0] = og_build_shaped(b, sums, og_output_type(node, 0));
}

/* The slope's type with the axes that it needs to broadcast from the right. */
static og_type aligned_slope(const og_node *node) {
    og_type slope = *og_input_type(node, 1);
    const og_attr *by_channel = og_attr_find(node, "per_channel_broadcast");
    if (slope.rank == 1 && (by_channel == NULL || by_channel->value.b))
        while (slope.rank <= axes_after_channels(node))
            slope.dims[slope.rank++] = 1;
    return slope;
}

static og_status infer_prelu(const og_node *node, og_type *outputs, og_error *err) {
    const og_type slope = aligned_slope(node);
    outputs[0] = *og_input_type(node, 0);
    outputs[1] = *og_input_type(node, 1);
    if (!og_broadcasts_to(&slope, outputs))
        return og_fail(err, OG_INVALID_GRAPH,
                       "a slope of shape %s does not fit an input of shape %s",
                       og_shape_text(&outputs[1]).text, og_shape_text(outputs).text);
    return og_check_shape(node, 2, "the gradient", outputs, err);
}

/* `value`, times the slope where the input is not positive. */
static og_value *apply_slope(og_builder *b, const og_node *node, og_value *value) {
    const og_type slope = aligned_slope(node);
    og_value *scaled = og_times(b, value, og_build_shaped(b, og_input(node, 1), &slope));
    return og_build_where(b, og_build_with_scalar(b, &og_op_greater, og_input(node, 0), 0), value,
                          scaled);
}

static void expand_prelu(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = apply_slope(b, node, og_input(node, 0));
}

static void expand_prelu_gradients(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0), *dy = og_input(node, 2);
    const og_type slope = aligned_slope(node);
    unsigned shared = 0;
    for (int axis = 0, own = slope.rank - x->type->rank; axis < x->type->rank; axis++, own++)
        shared |= (unsigned)(own < 0 || slope.dims[own] != x->type->dims[axis]) << axis;
    outputs[0] = apply_slope(b, node, dy);
    og_value *terms = og_times(b, dy, og_build_with_scalar(b, &og_op_min, x, 0));
    outputs[1] = og_build_shaped(b, og_build_reduce(b, &og_op_reduce_sum, terms, shared),
                                 og_output_type(node, 1));
}

static og_status infer_matmul(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_infer_as(node, &og_op_matmul, OG_NO_ATTRS, outputs, err));
    return og_check_broadcasts(node, 2, "the bias", outputs, err);
}

static void expand_matmul(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = og_build_binary(b, &og_op_matmul, og_input(node, 0), og_input(node, 1));
    if (og_input(node, 2) != NULL)
        outputs[0] = og_plus(b, outputs[0], og_input(node, 2));
}

static const char *const broadcasts[] = {"numpy", "none", NULL};
/* Each only permits something, and float32 is always right. */
static const char *const accumulations[] = {"strict", "relaxed", "any", "f32", "s32", "f16", NULL};

// clang-format off
#define FLOATS OG_ONEDNN_FLOATS
#define NUMBERS (OG_ONEDNN_FLOATS | OG_DTYPE_BIT(OG_I32))
#define BROADCASTS \
    .attrs = {{"auto_broadcast", OG_KIND_STRING, .choices = broadcasts}}, \
    .fusion = OG_FUSION_ELEMENTWISE
#define BINARY(kind, first_types, second_types, ...) \
    OG_ONEDNN(kind, 2, 2, 1, 1, .dtypes = {first_types, second_types}, BROADCASTS, \
              OG_RECIPE(__VA_ARGS__))

const og_op_entry og_onednn_arithmetic[] = {
    BINARY("Add", NUMBERS, NUMBERS, infer_binary, expand_binary, .like = "Add"),
    BINARY("Subtract", NUMBERS, NUMBERS, infer_binary, expand_binary, .like = "Sub"),
    BINARY("Multiply", FLOATS, FLOATS, infer_binary, expand_binary, .like = "Mul"),
    BINARY("Divide", FLOATS, FLOATS, infer_binary, expand_binary, .like = "Div"),
    BINARY("Maximum", FLOATS, 0, infer_binary, expand_binary, .like = "Max"),
    BINARY("Minimum", FLOATS, 0, infer_binary, expand_binary, .like = "Min"),
    BINARY("SquaredDifference", FLOATS, 0, infer_binary, expand_squared_difference),
    BINARY("GreaterEqual", NUMBERS, 0, infer_comparison, expand_binary, .like = "GreaterOrEqual"),
    OG_ONEDNN("Select", 3, 3, 1, 1, .dtypes = {OG_DTYPES_BOOL, FLOATS, FLOATS}, BROADCASTS,
              OG_RECIPE(infer_select, expand_select)),
    OG_ONEDNN("BiasAdd", 2, 2, 1, 1, .dtypes = {FLOATS}, .attrs = {OG_DATA_FORMAT},
              .fusion = OG_FUSION_ELEMENTWISE, OG_RECIPE(infer_bias_add, expand_bias_add)),
    OG_ONEDNN("BiasAddBackward", 1, 1, 1, 1, .dtypes = {FLOATS}, .attrs = {OG_DATA_FORMAT},
              .fusion = OG_FUSION_REDUCTION, OG_RECIPE(infer_bias_shape, expand_bias_gradient)),
    OG_ONEDNN("PReLU", 2, 2, 1, 1, .dtypes = {FLOATS},
              .attrs = {OG_DATA_FORMAT, {"per_channel_broadcast", OG_KIND_BOOL, {.b = true}}},
              .fusion = OG_FUSION_ELEMENTWISE, OG_RECIPE(infer_prelu, expand_prelu)),
    OG_ONEDNN("PReLUBackward", 3, 3, 2, 2, .dtypes = {FLOATS}, .attrs = {OG_DATA_FORMAT},
              OG_RECIPE(infer_prelu, expand_prelu_gradients)),
    OG_ONEDNN("MatMul", 2, 3, 1, 1, .dtypes = {FLOATS},
              .attrs = {{"transpose_a", OG_KIND_BOOL}, {"transpose_b", OG_KIND_BOOL},
                        {"accumulation_mode", OG_KIND_STRING, .choices = accumulations}},
              .fusion = OG_FUSION_OUT_FUSIBLE, OG_RECIPE(infer_matmul, expand_matmul, "ab>")),
    {0},
};
// clang-format on

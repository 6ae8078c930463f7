/* The table of translations, and those that work on an image of any shape. */
#include "formats/hipdnn/dialect.h"

#include "ops/family.h"
#include "ops/hipdnn/hipdnn.h"
#include "passes/rules.h"

#include <float.h>
#include <stdio.h>

static og_value *refuse_reshape(og_translator *t, const og_type *from, const og_type *to) {
    char what[720];
    snprintf(what, sizeof what, "Reshape, which it would take to get from %s to %s",
             og_shape_text(from).text, og_shape_text(to).text);
    return og_refuse(t, what);
}

og_value *og_hipdnn_emit_pointwise(og_translator *t, const char *mode, og_values inputs,
                                   og_attrs extra, const og_type *result) {
    og_attr attrs[3] = {OG_STRING_ATTR("operation", mode)};
    for (int i = 0; i < extra.count; i++)
        attrs[1 + i] = extra.items[i];
    return og_emit_as(t, "Pointwise", inputs, (og_attrs){attrs, 1 + extra.count}, result);
}

static og_value *copy(og_translator *t, og_value *x) {
    return og_hipdnn_emit_pointwise(t, "identity", OG_IN(x), OG_NO_ATTRS, x->type);
}

og_value *og_hipdnn_image(og_translator *t, const og_node *node, int input, const og_type *shape) {
    const og_value *plain = og_input(node, input);
    if (plain == NULL)
        return NULL;
    og_type type = *shape;
    type.dtype = plain->type->dtype;
    if (og_is_constant(plain) && !og_same_shape(plain->type, shape))
        return og_emit_constant(t, &type, og_elements(t, plain));
    og_value *image = og_translated(t, node, input);
    if (image == NULL || og_same_shape(image->type, shape))
        return image;
    return og_broadcasts_to(image->type, shape)
               ? og_hipdnn_emit_pointwise(t, "identity", OG_IN(image), OG_NO_ATTRS, &type)
               : refuse_reshape(t, image->type, shape);
}

/* The first axis from `axis` on that is not of length 1; the rank if there is none. */
static int next_long_axis(const og_type *type, int axis) {
    while (axis < type->rank && type->dims[axis] == 1)
        axis++;
    return axis;
}

static bool differ_in_ones(const og_type *a, const og_type *b) {
    int i = next_long_axis(a, 0), j = next_long_axis(b, 0);
    for (; i < a->rank && j < b->rank && a->dims[i] == b->dims[j]; j = next_long_axis(b, j + 1))
        i = next_long_axis(a, i + 1);
    return i == a->rank && j == b->rank;
}

/* `part` broadcasts to `plain`. This is the shape that does the same to `image`. */
static og_type like_image(const og_type *part, const og_type *plain, const og_type *image) {
    og_type shape = *image;
    shape.dtype = part->dtype;
    int at = next_long_axis(image, 0);
    for (int axis = next_long_axis(plain, 0); axis < plain->rank;
         axis = next_long_axis(plain, axis + 1), at = next_long_axis(image, at + 1))
        shape.dims[at] = plain->rank - axis <= part->rank ? og_dim_at(part, axis - plain->rank) : 1;
    return shape;
}

/* The shape of an elementwise result's image: its own, unless a whole operand has another. */
static og_type frame_of(og_translator *t, const og_node *node) {
    og_type frame = *og_output_type(node, 0);
    for (int i = 0; i < node->input_count; i++) {
        const og_value *plain = og_input(node, i);
        const og_value *image =
            plain != NULL && !og_is_constant(plain) ? og_translated(t, node, i) : NULL;
        if (image != NULL && !og_broadcasts_to(image->type, &frame) &&
            og_type_count(plain->type) == og_type_count(&frame))
            frame = *image->type;
    }
    frame.dtype = og_output_type(node, 0)->dtype;
    return frame;
}

/* A constant of one element becomes a scalar, and any other gets the result's rank. */
static og_value *operand(og_translator *t, const og_node *node, int input, const og_type *frame) {
    const og_value *plain = og_input(node, input);
    const og_type shape = like_image(plain->type, og_output_type(node, 0), frame);
    if (og_is_constant(plain))
        return og_hipdnn_image(t, node, input, og_type_count(&shape) == 1 ? &(og_type){0} : &shape);
    og_value *image = og_translated(t, node, input);
    return image == NULL || og_broadcasts_to(image->type, &shape)
               ? image
               : refuse_reshape(t, image->type, &shape);
}

static og_value *apply(og_translator *t, const og_node *node, const char *mode, og_attrs extra) {
    const og_type frame = frame_of(t, node);
    return og_hipdnn_emit_pointwise(t, mode, OG_IN(operand(t, node, 0, &frame)), extra, &frame);
}

static og_value *say_unary(og_translator *t, const og_node *node, const char *mode) {
    return apply(t, node, mode, OG_NO_ATTRS);
}

static og_value *say_binary(og_translator *t, const og_node *node, const char *mode) {
    const og_type frame = frame_of(t, node);
    og_value *y = operand(t, node, 0, &frame);
    for (int i = 1; i < node->input_count; i++)
        y = og_hipdnn_emit_pointwise(t, mode, OG_IN(y, operand(t, node, i, &frame)), OG_NO_ATTRS,
                                     &frame);
    return y;
}

static og_value *say_where(og_translator *t, const og_node *node, const char *mode) {
    const og_type frame = frame_of(t, node);
    og_value *mask = operand(t, node, 0, &frame), *chosen = operand(t, node, 1, &frame);
    return og_hipdnn_emit_pointwise(t, mode, OG_IN(chosen, operand(t, node, 2, &frame), mask),
                                    OG_NO_ATTRS, &frame);
}

static og_value *say_gelu(og_translator *t, const og_node *node, const char *mode) {
    return say_unary(t, node, og_gelu_is_approximate(node) ? "gelu_approx_tanh_fwd" : mode);
}

static og_value *say_swish(og_translator *t, const og_node *node, const char *mode) {
    return apply(t, node, mode,
                 OG_ATTRS(OG_FLOAT_ATTR("swish_beta", og_attr_float(node, "alpha"))));
}

static og_value *say_elu(og_translator *t, const og_node *node, const char *mode) {
    return apply(t, node, mode, OG_ATTRS(OG_FLOAT_ATTR("elu_alpha", og_attr_float(node, "alpha"))));
}

static og_value *say_leaky_relu(og_translator *t, const og_node *node, const char *mode) {
    return apply(t, node, mode,
                 OG_ATTRS(OG_FLOAT_ATTR("relu_lower_clip_slope", og_attr_float(node, "alpha"))));
}

static double bound_of(og_translator *t, const og_node *node, int input, double fallback) {
    const void *element = og_elements(t, og_input(node, input));
    return element != NULL ? og_load_double(element, og_input_type(node, 0)->dtype, 0) : fallback;
}

static bool has_constant_bounds(const og_node *node) {
    for (int i = 1; i < node->input_count; i++)
        if (og_input(node, i) != NULL && !og_is_constant(og_input(node, i)))
            return false;
    return og_input_type(node, 0)->dtype != OG_F64 && og_input_type(node, 0)->dtype != OG_I64;
}

static og_value *say_clip(og_translator *t, const og_node *node, const char *mode) {
    const double high = bound_of(t, node, 2, FLT_MAX), low = bound_of(t, node, 1, -FLT_MAX);
    return apply(t, node, mode,
                 OG_ATTRS(OG_FLOAT_ATTR("relu_lower_clip", low < high ? low : high),
                          OG_FLOAT_ATTR("relu_upper_clip", high)));
}

static og_value *say_bounds(og_translator *t, const og_node *node, const char *kind) {
    (void)kind;
    const og_type frame = frame_of(t, node);
    og_value *y = operand(t, node, 0, &frame);
    for (int i = 1; i < node->input_count; i++)
        if (og_input(node, i) != NULL)
            y = og_hipdnn_emit_pointwise(t, i == 1 ? "max_op" : "min_op",
                                         OG_IN(y, operand(t, node, i, &frame)), OG_NO_ATTRS,
                                         &frame);
    return y;
}

static bool casts_as_usual(const og_node *node) {
    return !og_dtype_in(og_output_type(node, 0)->dtype, OG_DTYPES_F8) ||
           (og_attr_int(node, "saturate") != 0 && og_attr_choice(node, "round_mode") == 0);
}

static og_value *say_expand(og_translator *t, const og_node *node, const char *mode) {
    const og_type *type = og_output_type(node, 0);
    return og_hipdnn_emit_pointwise(t, mode, OG_IN(operand(t, node, 0, type)), OG_NO_ATTRS, type);
}

static og_value *say_nothing(og_translator *t, const og_node *node, const char *kind) {
    (void)kind;
    og_value *image = og_translated(t, node, 0);
    const og_type *type = og_output_type(node, 0);
    const bool gains_axes = image != NULL && og_broadcasts_to(image->type, type);
    return gains_axes ? og_hipdnn_image(t, node, 0, type) : image;
}

static bool fits_reshape(const og_node *node) {
    const og_type *from = og_input_type(node, 0), *to = og_output_type(node, 0);
    bool is_flattened = from->rank > 2 && to->rank == 2 && from->dims[0] == to->dims[0];
    OG_FOR_USES (use, node->outputs[0]) {
        is_flattened &= og_hipdnn_is_dense_layer(use);
    }
    return is_flattened || differ_in_ones(from, to);
}

/* Whether the axes that are longer than 1 keep their order. */
static bool fits_transpose(const og_node *node) {
    const og_type *x = og_input_type(node, 0);
    int64_t perm[OG_MAX_RANK], last = -1;
    og_transpose_perm(node, perm);
    for (int axis = 0; axis < x->rank; axis++) {
        if (x->dims[perm[axis]] != 1 && perm[axis] < last)
            return false;
        last = x->dims[perm[axis]] != 1 ? perm[axis] : last;
    }
    return true;
}

/* Reduces `x`, which is shaped like the image of the node's input, over those plain axes. */
static og_value *reduce(og_translator *t, const og_node *node, const char *mode, og_value *x,
                        unsigned axes) {
    if (x == NULL)
        return NULL;
    og_type kept = *og_input_type(node, 0);
    for (int axis = 0; axis < kept.rank; axis++)
        kept.dims[axis] = axes >> axis & 1 ? 1 : kept.dims[axis];
    kept = like_image(&kept, og_input_type(node, 0), x->type);
    return og_same_shape(&kept, x->type)
               ? x
               : og_emit_as(t, "Reduction", OG_IN(x), OG_ATTRS(OG_STRING_ATTR("mode", mode)),
                            &kept);
}

static og_value *say_reduce(og_translator *t, const og_node *node, const char *mode) {
    return reduce(t, node, mode, og_translated(t, node, 0), og_reduced_axes(node));
}

static og_value *say_softmax(og_translator *t, const og_node *node, const char *kind) {
    (void)kind;
    const unsigned axes = 1U << og_axis_of(node);
    og_value *x = og_translated(t, node, 0), *peak = reduce(t, node, "max", x, axes);
    og_value *y = og_hipdnn_emit_pointwise(t, "sub", OG_IN(x, peak), OG_NO_ATTRS, og_untyped);
    y = og_hipdnn_emit_pointwise(t, "exp", OG_IN(y), OG_NO_ATTRS, og_untyped);
    return og_hipdnn_emit_pointwise(t, "div", OG_IN(y, reduce(t, node, "add", y, axes)),
                                    OG_NO_ATTRS, og_untyped);
}

static const og_translation translations[] = {
    {"Conv", "ConvolutionFwd", og_hipdnn_say_conv},
    {"ConvTranspose", "ConvolutionBwd", og_hipdnn_say_conv},
    {"MaxPool", "ResampleFwd", og_hipdnn_say_pool, og_hipdnn_fits_pool},
    {"AveragePool", "ResampleFwd", og_hipdnn_say_pool, og_hipdnn_fits_pool},
    {"MatMul", "Matmul", og_hipdnn_say_matmul, og_hipdnn_fits_matmul},
    {"BatchNormalization", "BatchnormInferenceVarianceExt", og_hipdnn_say_batch_norm,
     og_hipdnn_fits_batch_norm},
    {"LayerNormalization", "Layernorm", og_hipdnn_say_layer_norm},
    {"RMSNormalization", "RMSNorm", og_hipdnn_say_layer_norm},
    {"Softmax", NULL, say_softmax},
    {"ReduceSum", "add", say_reduce},
    {"ReduceMean", "avg", say_reduce},
    {"ReduceMax", "max", say_reduce},
    {"ReduceMin", "min", say_reduce},
    {"ReduceProd", "mul", say_reduce},
    {"Identity", NULL, say_nothing},
    {"Reshape", NULL, say_nothing, fits_reshape},
    {"Reshape-1", NULL, say_nothing, fits_reshape},
    {"Flatten", NULL, say_nothing, fits_reshape},
    {"Squeeze", NULL, say_nothing, fits_reshape},
    {"Unsqueeze", NULL, say_nothing, fits_reshape},
    {"Transpose", NULL, say_nothing, fits_transpose},
    {"Expand", "identity", say_expand},
    {"Cast", "identity", say_unary, casts_as_usual},
    {"Abs", "abs", say_unary},
    {"Ceil", "ceil", say_unary},
    {"Erf", "erf", say_unary},
    {"Exp", "exp", say_unary},
    {"Floor", "floor", say_unary},
    {"Log", "log", say_unary},
    {"Neg", "neg", say_unary},
    {"Not", "logical_not", say_unary},
    {"Reciprocal", "reciprocal", say_unary},
    {"Relu", "relu_fwd", say_unary},
    {"Sigmoid", "sigmoid_fwd", say_unary},
    {"Sin", "sin", say_unary},
    {"Softplus", "softplus_fwd", say_unary},
    {"Sqrt", "sqrt", say_unary},
    {"Tanh", "tanh_fwd", say_unary},
    {"Gelu", "gelu_fwd", say_gelu},
    {"Swish", "swish_fwd", say_swish},
    {"Elu", "elu_fwd", say_elu},
    {"LeakyRelu", "relu_fwd", say_leaky_relu},
    {"Clip", "relu_fwd", say_clip, has_constant_bounds},
    {"Clip", NULL, say_bounds},
    {"Add", "add", say_binary},
    {"Sub", "sub", say_binary},
    {"Mul", "mul", say_binary},
    {"Div", "div", say_binary},
    {"Max", "max_op", say_binary},
    {"Min", "min_op", say_binary},
    {"And", "logical_and", say_binary},
    {"Or", "logical_or", say_binary},
    {"Xor", "cmp_neq", say_binary},
    {"Equal", "cmp_eq", say_binary},
    {"Less", "cmp_lt", say_binary},
    {"LessOrEqual", "cmp_le", say_binary},
    {"Greater", "cmp_gt", say_binary},
    {"GreaterOrEqual", "cmp_ge", say_binary},
    {"Where", "binary_select", say_where},
    {0},
};

static const og_rule *const rules[] = {&og_rule_drop_identity, &og_rule_power_to_product,
                                       &og_rule_gelu, &og_rule_silu, NULL};

const og_dialect og_hipdnn_dialect = {"hipDNN", OG_HIPDNN_PREFIX, translations, rules, copy};

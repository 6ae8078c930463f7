/* Rules that recognise normalisations, and fold them and their neighbours together. */
#include "passes/rules.h"

#include "ops/params.h"

#include <math.h>

/* For a mean that keeps its dimensions, over the axes from some axis to the last, gives its input
 * and that axis. */
static og_value *match_trailing_mean(const og_value *value, int *out_axis) {
    const og_node *mean = og_match(value, &og_op_reduce_mean);
    if (mean == NULL || og_input_type(mean, 0)->rank != value->type->rank)
        return NULL;
    const unsigned axes = og_reduced_axes(mean);
    if (axes == 0)
        return NULL;
    *out_axis = __builtin_ctz(axes);
    return axes + (1U << *out_axis) == 1U << value->type->rank ? og_input(mean, 0) : NULL;
}

/* For 1 / Sqrt(v), in any of its spellings, gives v. */
static const og_value *match_inverse_root(const og_value *value) {
    double scalar;
    const og_value *base = og_match_with_scalar(value, &og_op_pow, &scalar);
    if (base != NULL)
        return scalar == -0.5 ? base : NULL;
    const og_node *div = og_match(value, &og_op_div);
    if (div != NULL && og_match_scalar(og_input(div, 0), &scalar) && scalar == 1)
        return og_match_input(og_input(div, 1), &og_op_sqrt);
    return og_match_input(og_match_input(value, &og_op_reciprocal), &og_op_sqrt);
}

typedef struct scaling {
    og_value *x;
    int axis;
    double epsilon;
} scaling;

/* Matches x / Sqrt(ReduceMean(x * x) + epsilon). */
static bool match_rms_scaling(const og_node *root, scaling *out) {
    for (int side = 0; side < (root->op == &og_op_mul ? 2 : 1) && og_is_f32(root); side++) {
        const og_value *other = og_input(root, 1 - side);
        const og_value *sum =
            root->op == &og_op_mul ? match_inverse_root(other) : og_match_input(other, &og_op_sqrt);
        const og_value *mean = og_match_with_scalar(sum, &og_op_add, &out->epsilon);
        const og_node *square = og_match(match_trailing_mean(mean, &out->axis), &og_op_mul);
        out->x = og_input(root, side);
        if (square != NULL && out->x != NULL && og_input(square, 0) == out->x &&
            og_input(square, 1) == out->x)
            return og_same_type(out->x->type, og_output_type(root, 0));
    }
    return false;
}

/* With a gain of 1: the real one, and a bias, are folded in next. */
static og_value *build_norm(og_builder *b, const og_op_def *op, og_value *x, const scaling *found) {
    const og_type *type = x->type;
    og_value *ones = og_build_expand(b, og_build_scalar(b, OG_F32, 1), type->rank - found->axis,
                                     type->dims + found->axis);
    return og_build(
        b, op, OG_IN(x, ones),
        OG_ATTRS(OG_INT_ATTR("axis", found->axis), OG_FLOAT_ATTR("epsilon", found->epsilon)));
}

/* The RMS scaling of x - ReduceMean(x) -> LayerNormalization(x). */
static og_value *layer_norm(og_builder *b, const og_node *root) {
    scaling found = {0};
    const og_node *centre = match_rms_scaling(root, &found) ? og_match(found.x, &og_op_sub) : NULL;
    int axis = -1;
    if (centre == NULL || match_trailing_mean(og_input(centre, 1), &axis) != og_input(centre, 0) ||
        axis != found.axis)
        return NULL;
    return build_norm(b, &og_op_layer_norm, og_input(centre, 0), &found);
}

const og_rule og_rule_layer_norm = {.name = "layer-norm",
                                    .numerics = OG_ROUNDS_DIFFERENTLY,
                                    .roots = {&og_op_div, &og_op_mul},
                                    .rewrite = layer_norm};

static og_value *rms_norm(og_builder *b, const og_node *root) {
    scaling found;
    return match_rms_scaling(root, &found) ? build_norm(b, &og_op_rms_norm, found.x, &found) : NULL;
}

const og_rule og_rule_rms_norm = {.name = "rms-norm",
                                  .numerics = OG_ROUNDS_DIFFERENTLY,
                                  .roots = {&og_op_div, &og_op_mul},
                                  .rewrite = rms_norm};

static og_value *repeat_per_channel(og_builder *b, og_value *per_group, int64_t groups,
                                    int64_t channels) {
    og_value *column = og_build_reshape(b, per_group, 2, (int64_t[]){groups, 1});
    og_value *table = og_build_expand(b, column, 2, (int64_t[]){groups, channels / groups});
    return og_build_reshape(b, table, 1, &channels);
}

/* Reshape(InstanceNormalization(Reshape(x, [N, groups, ...])), Shape(x)) -> GroupNormalization. */
static og_value *group_norm(og_builder *b, const og_node *root) {
    const og_node *norm = og_match_private(og_input(root, 0), &og_op_instance_norm);
    og_value *x = norm != NULL ? og_match_input(og_input(norm, 0), &og_op_reshape) : NULL;
    if (x == NULL || !og_same_type(x->type, og_output_type(root, 0)) || x->type->rank < 3 ||
        og_type_count(x->type) == 0 || !og_is_f32(root))
        return NULL;
    const og_dim *grouped = og_input_type(norm, 0)->dims;
    const int64_t groups = grouped[1], channels = x->type->dims[1];
    if (grouped[0] != x->type->dims[0] || channels % groups != 0)
        return NULL;
    og_value *gain = repeat_per_channel(b, og_input(norm, 1), groups, channels);
    og_value *bias = repeat_per_channel(b, og_input(norm, 2), groups, channels);
    return og_build(b, &og_op_group_norm, OG_IN(x, gain, bias),
                    OG_ATTRS(OG_INT_ATTR("num_groups", groups),
                             OG_FLOAT_ATTR("epsilon", og_attr_float(norm, "epsilon"))));
}

const og_rule og_rule_group_norm = {.name = "group-norm",
                                    .numerics = OG_ROUNDS_DIFFERENTLY,
                                    .roots = {&og_op_reshape},
                                    .rewrite = group_norm};

/* Whether a constant that broadcasts to `type` has all of axes [first, end), and no others. */
static bool spans_exactly(const og_type *constant, const og_type *type, int first, int end) {
    for (int axis = 0; axis < type->rank; axis++) {
        const int own = axis - (type->rank - constant->rank);
        const og_dim wanted = axis >= first && axis < end ? type->dims[axis] : 1;
        if ((own < 0 ? 1 : constant->dims[own]) != wanted)
            return false;
    }
    return true;
}

static bool is_known_not_finite(const og_value *constant) {
    for (int64_t i = 0; constant->data != NULL && i < og_type_count(constant->type); i++)
        if (!isfinite(og_load_double(constant->data, OG_F32, i)))
            return true;
    return false;
}

/* Norm(x, gain, bias) * c -> Norm(x, gain * c, bias * c), and likewise + c into the bias. */
static og_value *affine_into_norm(og_builder *b, const og_node *root) {
    og_value *constant;
    const og_value *normed = og_match_with_constant(root, &constant);
    const og_node *norm = og_match_private(normed, &og_op_layer_norm);
    norm = norm != NULL ? norm : og_match_private(normed, &og_op_group_norm);
    if (norm == NULL && root->op == &og_op_mul) /* it has no bias */
        norm = og_match_private(normed, &og_op_rms_norm);
    if (norm == NULL || norm->output_count != 1 || !og_is_f32(root))
        return NULL;
    const og_type *type = normed->type;
    const bool per_channel = norm->op == &og_op_group_norm;
    const int first = per_channel ? 1 : og_axis_of(norm), end = per_channel ? 2 : type->rank;
    og_value *gain = og_input(norm, 1), *bias = og_input(norm, 2);
    if (!spans_exactly(constant->type, type, first, end) || !og_is_constant(gain) ||
        (bias != NULL && !og_is_constant(bias)) || is_known_not_finite(constant))
        return NULL;
    constant = og_build_reshape(b, constant, end - first, type->dims + first);
    if (root->op == &og_op_mul)
        gain = og_build_binary(b, &og_op_mul, gain, constant);
    if (bias != NULL)
        bias = og_build_binary(b, root->op, bias, constant);
    else if (root->op == &og_op_add)
        bias = constant;
    og_value *x = og_input(norm, 0);
    return og_build(b, norm->op, bias != NULL ? OG_IN(x, gain, bias) : OG_IN(x, gain), norm->attrs);
}

const og_rule og_rule_affine_into_norm = {.name = "affine-into-norm",
                                          .numerics = OG_ROUNDS_DIFFERENTLY,
                                          .roots = {&og_op_mul, &og_op_add},
                                          .rewrite = affine_into_norm};

/* A Conv's weights are [out, in / groups, ...], and a ConvTranspose's [in, out / groups, ...]. */
static og_value *scale_output_channels(og_builder *b, const og_node *conv, og_value *factors) {
    og_value *weights = og_input(conv, 1);
    const og_type *type = weights->type;
    const int64_t groups = og_attr_int(conv, "group"), rows = type->dims[0] / groups;
    const int64_t blocks[] = {groups, rows, type->dims[1],
                              og_product(type->dims + 2, type->rank - 2)};
    const bool transposed = conv->op == &og_op_conv_transpose;
    const int64_t along[] = {groups, transposed ? 1 : rows, transposed ? type->dims[1] : 1, 1};
    og_value *scaled = og_build_binary(b, &og_op_mul, og_build_reshape(b, weights, 4, blocks),
                                       og_build_reshape(b, factors, 4, along));
    return og_build_reshape(b, scaled, type->rank, type->dims);
}

static bool has_constant_parameters(const og_node *node) {
    for (int i = 1; i < node->input_count; i++) {
        const og_value *input = og_input(node, i);
        if (input != NULL && (!og_is_constant(input) || input->type->dtype != OG_F32))
            return false;
    }
    return true;
}

/* BatchNormalization(Conv(x, w, c)) -> Conv(x, w * f, (c - mean) * f + bias), where
 * f = scale / Sqrt(variance + epsilon). The results are new constants: shared weights stay. */
static og_value *batch_norm_into_conv(og_builder *b, const og_node *root) {
    const og_node *conv = og_match_private(og_input(root, 0), &og_op_conv);
    conv = conv != NULL ? conv : og_match_private(og_input(root, 0), &og_op_conv_transpose);
    if (conv == NULL || !has_constant_parameters(conv) || !has_constant_parameters(root) ||
        og_batch_norm_is_training(root) || og_input_type(root, 1)->rank != 1 ||
        og_type_count(og_input_type(conv, 1)) == 0)
        return NULL;
    og_value *scale = og_input(root, 1), *bias = og_input(root, 2);
    og_value *mean = og_input(root, 3), *variance = og_input(root, 4);
    og_value *epsilon = og_build_scalar(b, OG_F32, og_attr_float(root, "epsilon"));
    og_value *deviation =
        og_build_unary(b, &og_op_sqrt, og_build_binary(b, &og_op_add, variance, epsilon));
    og_value *factors = og_build_binary(b, &og_op_div, scale, deviation);
    og_value *offset =
        og_input(conv, 2) != NULL ? og_input(conv, 2) : og_build_scalar(b, OG_F32, 0);
    offset = og_build_binary(b, &og_op_mul, og_build_binary(b, &og_op_sub, offset, mean), factors);
    offset = og_build_binary(b, &og_op_add, offset, bias);
    og_value *weights = scale_output_channels(b, conv, factors);
    return og_build(b, conv->op, OG_IN(og_input(conv, 0), weights, offset), conv->attrs);
}

const og_rule og_rule_batch_norm_into_conv = {.name = "batch-norm-into-conv",
                                              .numerics = OG_ROUNDS_DIFFERENTLY,
                                              .roots = {&og_op_batch_norm},
                                              .rewrite = batch_norm_into_conv};

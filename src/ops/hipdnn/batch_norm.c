/* Batch norm: for inference in two forms, for training, and backward. */
#include "ops/hipdnn/common.h"

/* The type of a statistic of the input: [1, C, 1, ...]. */
static og_type per_channel(const og_type *x) {
    og_type type = *x;
    type.dtype = og_working_dtype(x->dtype);
    for (int axis = 0; axis < x->rank; axis++)
        type.dims[axis] = axis == 1 ? x->dims[1] : 1;
    return type;
}

static unsigned batch_axes(const og_node *node) {
    return og_axis_range(0, og_input_type(node, 0)->rank) & ~(1U << 1);
}

/* How many elements each statistic is taken over. */
static og_dim batch_size(const og_type *x) {
    return og_has_rank(x) ? og_dim_mul(x->dims[0], og_dim_product(x->dims + 2, x->rank - 2))
                          : OG_DIM_UNKNOWN;
}

/* A row's detail names its inputs. The first has x's shape, and gives it to the first result. Those
 * that are named here go by channel, as all other results do. */
static og_status infer_by_channel(const og_node *node, og_type *outputs, og_error *err) {
    const char *const *roles = node->op->detail;
    OG_TRY(og_check_rank(node, 0, roles[0], 2, OG_MAX_RANK, err));
    const og_type *x = og_input_type(node, 0), statistic = per_channel(x);
    for (int i = 1; i < node->input_count; i++)
        if (roles[i] != NULL)
            OG_TRY(og_check_shape(node, i, roles[i], &statistic, err));
    for (int i = 0; i < node->output_count; i++)
        og_hipdnn_set_result(node, outputs, i, i == 0 ? x : &statistic);
    return OG_OK;
}

/* (x - mean) * (scale * inverse_deviation) + bias, where the bias is the input after the scale. */
static og_value *normalise(og_builder *b, const og_node *node, og_value *x, og_moments moments,
                           int scale) {
    og_value *factor = og_build_binary(b, &og_op_mul, og_hipdnn_operand(b, node, scale),
                                       moments.inverse_deviation);
    og_value *bias = og_hipdnn_operand(b, node, scale + 1);
    og_value *centred = og_build_binary(b, &og_op_sub, x, moments.mean);
    return og_build_binary(b, &og_op_add, og_build_binary(b, &og_op_mul, centred, factor), bias);
}

enum { GIVEN_MEAN = 1, GIVEN_SPREAD, GIVEN_SCALE, GIVEN_EPSILON = 5 };

static og_status infer_inference(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_single(node, GIVEN_EPSILON, "epsilon", err));
    return infer_by_channel(node, outputs, err);
}

static void expand_inference(og_builder *b, const og_node *node, og_value **outputs) {
    og_moments moments = {og_hipdnn_operand(b, node, GIVEN_MEAN)};
    moments.inverse_deviation = og_hipdnn_operand(b, node, GIVEN_SPREAD);
    if (og_input(node, GIVEN_EPSILON) != NULL)
        moments.inverse_deviation = og_hipdnn_inverse_deviation(
            b, moments.inverse_deviation, og_hipdnn_scalar(b, node, GIVEN_EPSILON));
    og_value *x = og_hipdnn_operand(b, node, 0);
    og_hipdnn_give(b, node, outputs, 0, normalise(b, node, x, moments, GIVEN_SCALE));
}

const og_op_def og_op_hipdnn_batchnorm_inference = {
    OG_HIPDNN_ROW("BatchnormInference", 5, 5, 1, 1, OG_TRAIT_KEEPS_LAYOUT),
    .dtypes = {OG_HIPDNN_NUMBERS},
    .detail = (const char *const[]){"x", "mean", "inv_variance", "scale", "bias"},
    .infer = infer_inference, .expand = expand_inference};

const og_op_def og_op_hipdnn_batchnorm_variance = {
    OG_HIPDNN_ROW("BatchnormInferenceVarianceExt", 6, 6, 1, 1, OG_TRAIT_KEEPS_LAYOUT),
    .dtypes = {OG_HIPDNN_NUMBERS},
    .detail = (const char *const[]){"x", "mean", "variance", "scale", "bias", NULL},
    .infer = infer_inference, .expand = expand_inference};

enum { SCALE = 1, EPSILON = 3, PREVIOUS_MEAN, PREVIOUS_VARIANCE, MOMENTUM };
enum { MEAN = 1, INVERSE_DEVIATION, NEXT_MEAN, NEXT_VARIANCE };

static og_status infer_training(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(infer_by_channel(node, outputs, err));
    OG_TRY(og_check_single(node, EPSILON, "epsilon", err));
    OG_TRY(og_check_single(node, MOMENTUM, "momentum", err));
    const int running =
        (og_input(node, PREVIOUS_MEAN) != NULL) + (og_input(node, PREVIOUS_VARIANCE) != NULL) +
        (og_output(node, NEXT_MEAN) != NULL) + (og_output(node, NEXT_VARIANCE) != NULL);
    if (running != 0 && (running != 4 || og_input(node, MOMENTUM) == NULL))
        return og_fail(err, OG_INVALID_GRAPH,
                       "the four running statistics come all or not at all, and with a momentum");
    const og_dim size = batch_size(og_input_type(node, 0));
    if (size == 0 || size == 1)
        return og_fail(err, OG_INVALID_GRAPH, "x %s has too few values in a channel for a variance",
                       og_shape_text(og_input_type(node, 0)).text);
    return OG_OK;
}

/* (1 - momentum) * previous + momentum * batch */
static og_value *blend(og_builder *b, const og_node *node, int previous, og_value *batch) {
    og_value *momentum = og_hipdnn_scalar(b, node, MOMENTUM);
    og_value *rest = og_build_with_scalar(b, &og_op_add, og_build_scaled(b, momentum, -1), 1);
    og_value *kept = og_build_binary(b, &og_op_mul, og_hipdnn_operand(b, node, previous), rest);
    return og_build_binary(b, &og_op_add, kept, og_build_binary(b, &og_op_mul, batch, momentum));
}

static void expand_training(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_hipdnn_operand(b, node, 0);
    const og_moments moments =
        og_hipdnn_moments(b, x, batch_axes(node), true, og_hipdnn_scalar(b, node, EPSILON));
    og_hipdnn_give(b, node, outputs, 0, normalise(b, node, x, moments, SCALE));
    og_hipdnn_give(b, node, outputs, MEAN, moments.mean);
    og_hipdnn_give(b, node, outputs, INVERSE_DEVIATION, moments.inverse_deviation);
    if (og_output(node, NEXT_MEAN) == NULL)
        return;
    const double size = (double)batch_size(og_input_type(node, 0));
    og_value *unbiased = og_build_scaled(b, moments.variance, size / (size - 1));
    og_hipdnn_give(b, node, outputs, NEXT_MEAN, blend(b, node, PREVIOUS_MEAN, moments.mean));
    og_hipdnn_give(b, node, outputs, NEXT_VARIANCE, blend(b, node, PREVIOUS_VARIANCE, unbiased));
}

const og_op_def og_op_hipdnn_batchnorm = {
    OG_HIPDNN_ROW("Batchnorm", 4, 7, 1, 5, OG_TRAIT_KEEPS_LAYOUT), .dtypes = {OG_HIPDNN_NUMBERS},
    .detail = (const char *const[]){"x", "scale", "bias", NULL, "prev_running_mean",
                                    "prev_running_variance", NULL},
    .infer = infer_training, .expand = expand_training};

enum { SAVED_X = 1, SAVED_MEAN, SAVED_INVERSE_DEVIATION, SAVED_SCALE };

static og_status infer_backward(const og_node *node, og_type *outputs, og_error *err) {
    if (og_input(node, SAVED_SCALE) == NULL)
        return og_fail(err, OG_INVALID_GRAPH, "the scale, input %d, is missing", SAVED_SCALE);
    OG_TRY(og_hipdnn_check_pair(node, SAVED_MEAN, "mean and inv_variance", err));
    OG_TRY(og_check_shape(node, SAVED_X, "x", og_input_type(node, 0), err));
    return infer_by_channel(node, outputs, err);
}

static void expand_backward(og_builder *b, const og_node *node, og_value **outputs) {
    og_norm_forward forward = {.axes = batch_axes(node), .shared_axes = batch_axes(node)};
    forward.x = og_hipdnn_operand(b, node, SAVED_X);
    forward.scale = og_hipdnn_operand(b, node, SAVED_SCALE);
    forward.mean = og_hipdnn_operand(b, node, SAVED_MEAN);
    forward.inverse_deviation = og_hipdnn_operand(b, node, SAVED_INVERSE_DEVIATION);
    og_hipdnn_give_gradients(b, node, outputs, forward, NULL);
}

const og_op_def og_op_hipdnn_batchnorm_backward = {
    OG_HIPDNN_ROW("BatchnormBackward", 2, 5, 3, 3, OG_TRAIT_KEEPS_LAYOUT),
    .dtypes = {OG_HIPDNN_NUMBERS},
    .detail = (const char *const[]){"dy", NULL, "mean", "inv_variance", "scale"},
    .infer = infer_backward, .expand = expand_backward};

/* Normalisations. Their statistics are kept in double, whatever "stash_type" asks for. */
#include "ops/family.h"
#include "ops/scalar.h"
#include "ops/walk.h"

// clang-format off
#define EPSILON {"epsilon", OG_KIND_FLOAT, {.f = 1e-5F}}
#define STASH_TYPE {"stash_type", OG_KIND_INT, {.i = OG_F32}}
#define NUM_GROUPS {"num_groups", OG_KIND_INT, .required = true}
// clang-format on

static double input_at(const og_kernel_args *args, int input, int64_t index) {
    return og_real_at(args->inputs[input], og_input_type(args->node, input)->dtype, index);
}

static void store_if_wanted(const og_kernel_args *args, int output, int64_t index, double value) {
    if (og_output(args->node, output) != NULL)
        og_store_double(args->outputs[output], og_output_type(args->node, output)->dtype, index,
                        value);
}

/* Normalises each of `rows` equal runs of the first input, then scales and shifts them by the
 * second and third, which `walk` follows as its own second and third. */
static void normalise_rows(const og_kernel_args *args, int64_t rows, og_walk walk) {
    const og_node *node = args->node;
    const double epsilon = og_attr_float(node, "epsilon");
    const int64_t length = walk.count / rows;
    const bool centres = node->op != &og_op_rms_norm, shifts = og_input(node, 2) != NULL;
    for (int64_t row = 0; row < rows; row++) {
        const int64_t first = row * length, end = first + length;
        double sum = 0, squares = 0;
        for (int64_t i = first; centres && i < end; i++)
            sum += input_at(args, 0, i);
        const double mean = sum / (double)length;
        for (int64_t i = first; i < end; i++) {
            const double deviation = input_at(args, 0, i) - mean;
            squares += deviation * deviation;
        }
        const double factor = 1 / sqrt(squares / (double)length + epsilon);
        for (int64_t i = first; i < end; i++, og_walk_step(&walk)) {
            const double scaled =
                (input_at(args, 0, i) - mean) * factor * input_at(args, 1, walk.at[1]);
            store_if_wanted(args, 0, i, shifts ? scaled + input_at(args, 2, walk.at[2]) : scaled);
        }
        store_if_wanted(args, 1, row, mean);
        store_if_wanted(args, 2, row, factor);
    }
}

static og_status infer_layer_norm(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    const int64_t stash_type = og_attr_int(node, "stash_type");
    int first;
    OG_TRY(og_node_axis(node, &first, err));
    OG_TRY(og_check_broadcasts(node, 1, "the scale", x, err));
    OG_TRY(og_check_broadcasts(node, 2, "the bias", x, err));
    OG_TRY(og_check_dtype_code(stash_type, err));
    if (!og_dtype_is_float((og_dtype)stash_type))
        return og_fail(err, OG_INVALID_GRAPH, "stash_type cannot be %s",
                       og_dtype_name((og_dtype)stash_type));
    outputs[0] = *x;
    outputs[0].dtype = og_input_type(node, 1)->dtype;
    for (int i = 1; i < node->output_count; i++) {
        outputs[i] = *x;
        outputs[i].dtype = (og_dtype)stash_type;
        for (int axis = first; axis < x->rank; axis++)
            outputs[i].dims[axis] = 1;
    }
    return OG_OK;
}

static og_status run_layer_norm(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_node *node = args->node;
    normalise_rows(args, og_product(og_input_type(node, 0)->dims, og_axis_of(node)),
                   og_walk_elementwise(node));
    return OG_OK;
}

const og_op_def og_op_layer_norm = {
    .name = "LayerNormalization",
    .inputs = {2, 3},
    .outputs = {1, 3},
    .dtypes = {OG_DTYPES_FLOAT},
    .attrs = {{"axis", OG_KIND_INT, {.i = -1}}, EPSILON, STASH_TYPE},
    .traits = OG_TRAIT_KEEPS_LAYOUT,
    .infer = infer_layer_norm,
    .reference = run_layer_norm};

const og_op_def og_op_rms_norm = {OG_ROW("RMSNormalization", 2, 2),
                                  .dtypes = {OG_DTYPES_FLOAT, OG_DTYPES_FLOAT},
                                  .attrs = {{"axis", OG_KIND_INT, {.i = -1}}, EPSILON, STASH_TYPE},
                                  .traits = OG_TRAIT_KEEPS_LAYOUT,
                                  .infer = infer_layer_norm,
                                  .reference = run_layer_norm};

static og_dim channel_count(const og_node *node) {
    return og_dim_at(og_input_type(node, 0), 1);
}

/* An InstanceNormalization has a group for each channel. */
static og_dim group_count(const og_node *node) {
    return node->op == &og_op_instance_norm ? channel_count(node) : og_attr_int(node, "num_groups");
}

static og_status infer_group_norm(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, 0, "the input", 2, OG_MAX_RANK, err));
    const og_dim channels = channel_count(node), groups = group_count(node);
    if (node->op != &og_op_instance_norm && (groups < 1 || og_max(channels, 0) % groups != 0))
        return og_fail(err, OG_INVALID_GRAPH,
                       "the channels of %s do not split into %" PRId64 " groups",
                       og_shape_text(og_input_type(node, 0)).text, groups);
    const og_dim parameters = node->op == &og_op_group_norm ? channels : groups;
    OG_TRY(og_check_vector(node, 1, "the scale", parameters, err));
    OG_TRY(og_check_vector(node, 2, "the bias", parameters, err));
    return og_infer_same(node, outputs, err);
}

static og_status run_group_norm(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *x = og_input_type(args->node, 0);
    og_type per_channel = *x;
    for (int axis = 0; axis < x->rank; axis++)
        per_channel.dims[axis] = axis == 1 ? x->dims[axis] : 1;
    normalise_rows(args, x->dims[0] * group_count(args->node),
                   og_walk_broadcast(x, NULL, &per_channel, &per_channel));
    return OG_OK;
}

const og_op_def og_op_instance_norm = {OG_ROW("InstanceNormalization", 3, 3),
                                       .dtypes = {OG_DTYPES_FLOAT},
                                       .attrs = {EPSILON},
                                       .traits = OG_TRAIT_KEEPS_LAYOUT,
                                       .infer = infer_group_norm,
                                       .reference = run_group_norm};

const og_op_def og_op_group_norm = {OG_ROW("GroupNormalization", 3, 3),
                                    .dtypes = {OG_DTYPES_FLOAT},
                                    .attrs = {NUM_GROUPS, EPSILON, STASH_TYPE},
                                    .traits = OG_TRAIT_KEEPS_LAYOUT,
                                    .infer = infer_group_norm,
                                    .reference = run_group_norm};

static og_value *repeat_for_channels(og_builder *b, const og_node *node, int input) {
    const int64_t channels = channel_count(node), groups = group_count(node);
    og_value *column = og_build_trailing_axes(b, og_input(node, input), 1);
    og_value *rows = og_build_expand(b, column, 2, (const int64_t[]){groups, channels / groups});
    return og_build_reshape(b, rows, 1, &channels);
}

/* In opset 18 the scale and the bias go by group. */
static void expand_group_norm_18(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *scale = repeat_for_channels(b, node, 1);
    og_value *bias = repeat_for_channels(b, node, 2);
    outputs[0] = og_build(b, &og_op_group_norm, OG_IN(og_input(node, 0), scale, bias), node->attrs);
}

static const og_op_def group_norm_18 = {OG_ROW("GroupNormalization-18", 3, 3),
                                        .dtypes = {OG_DTYPES_FLOAT},
                                        .attrs = {NUM_GROUPS, EPSILON},
                                        .traits = OG_TRAIT_KEEPS_LAYOUT,
                                        .infer = infer_group_norm,
                                        .expand = expand_group_norm_18};

enum { SCALE = 1, BIAS, MEAN, VARIANCE };

/* Old opsets ask for training by is_test = 0, or by wanting the statistics. */
bool og_batch_norm_is_training(const og_node *node) {
    const og_attr *is_test = og_attr_find(node, "is_test");
    bool training =
        og_attr_int(node, "training_mode") || (is_test != NULL && is_test->value.i == 0);
    for (int i = 1; i < node->output_count; i++)
        training |= og_output(node, i) != NULL;
    return training;
}

/* The axes along which the parameters vary. */
static unsigned feature_axes(const og_node *node) {
    const int rank = og_input_type(node, 0)->rank;
    return og_axis_range(1, og_attr_int(node, "spatial") ? (int)og_min(rank, 2) : rank);
}

static og_status check_features(const og_node *node, int input, og_error *err) {
    static const char *const roles[] = {
        [SCALE] = "the scale", "the bias", "the mean", "the variance"};
    const og_type *x = og_input_type(node, 0), *given = og_input_type(node, input);
    if (og_attr_int(node, "spatial") || x->rank == 1)
        return og_check_vector(node, input, roles[input], x->rank == 1 ? 1 : og_dim_at(x, 1), err);
    bool fits = !og_has_rank(x) || !og_dims_conflict(given->rank, x->rank - 1);
    for (int axis = 1; fits && axis < x->rank; axis++)
        fits = !og_dims_conflict(og_dim_at(given, axis - 1), x->dims[axis]);
    if (!fits)
        return og_fail(err, OG_INVALID_GRAPH,
                       "%s has shape %s, which is not that of one item of %s", roles[input],
                       og_shape_text(given).text, og_shape_text(x).text);
    return OG_OK;
}

static og_status infer_batch_norm(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, 0, "the input", 1, OG_MAX_RANK, err));
    for (int input = SCALE; input <= VARIANCE; input++)
        OG_TRY(check_features(node, input, err));
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = *og_input_type(node, i == 0 ? 0 : MEAN);
    return OG_OK;
}

/* Gives the running mean and variance, and after them the batch's own, where they are wanted. */
static void report_statistics(og_builder *b, const og_node *node, og_value *const *running,
                              og_value *const *batch, og_value **outputs) {
    const double momentum = og_attr_float(node, "momentum");
    for (int i = 1; i < node->output_count; i++) {
        if (og_output(node, i) == NULL)
            continue;
        og_value *statistic = batch[(i - 1) % 2];
        if (i <= 2) {
            og_value *kept = og_build_scaled(b, running[i - 1], momentum);
            statistic =
                og_build_binary(b, &og_op_add, kept, og_build_scaled(b, statistic, 1 - momentum));
        }
        const og_type *type = og_output_type(node, i);
        outputs[i] =
            og_build_cast(b, og_build_reshape(b, statistic, type->rank, type->dims), type->dtype);
    }
}

/* (x - mean) * (scale / sqrt(variance + epsilon)) + bias */
static void expand_batch_norm(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *type = og_input_type(node, 0);
    og_value *in[VARIANCE + 1];
    for (int i = 0; i <= VARIANCE; i++) {
        const int trailing = i > 0 && og_attr_int(node, "spatial") ? type->rank - 2 : 0;
        in[i] = og_build_cast(b, og_input(node, i), og_working_dtype(type->dtype));
        in[i] = og_build_trailing_axes(b, in[i], trailing);
    }
    const bool training = og_batch_norm_is_training(node);
    const unsigned others = og_axis_range(0, type->rank) & ~feature_axes(node);
    og_value *mean = training ? og_build_reduce(b, &og_op_reduce_mean, in[0], others) : in[MEAN];
    og_value *centred = og_build_binary(b, &og_op_sub, in[0], mean), *variance = in[VARIANCE];
    if (training) {
        og_value *squares = og_build_binary(b, &og_op_mul, centred, centred);
        variance = og_build_reduce(b, &og_op_reduce_mean, squares, others);
        report_statistics(b, node, in + MEAN, (og_value *const[]){mean, variance}, outputs);
    }
    variance = og_build_with_scalar(b, &og_op_add, variance, og_attr_float(node, "epsilon"));
    og_value *factor =
        og_build_binary(b, &og_op_div, in[SCALE], og_build_unary(b, &og_op_sqrt, variance));
    og_value *scaled = og_build_binary(b, &og_op_mul, centred, factor);
    outputs[0] = og_build_cast(b, og_build_binary(b, &og_op_add, scaled, in[BIAS]), type->dtype);
}

const og_op_def og_op_batch_norm = {
    .name = "BatchNormalization",
    .inputs = {5, 5},
    .outputs = {1, 5},
    .dtypes = {OG_DTYPES_FLOAT, OG_DTYPES_FLOAT, OG_DTYPES_FLOAT, OG_DTYPES_FLOAT, OG_DTYPES_FLOAT},
    .attrs = {EPSILON,
              {"momentum", OG_KIND_FLOAT, {.f = 0.9F}},
              {"training_mode", OG_KIND_INT},
              {"spatial", OG_KIND_INT, {.i = 1}},
              {"is_test", OG_KIND_INT}},
    .traits = OG_TRAIT_KEEPS_LAYOUT,
    .infer = infer_batch_norm,
    .expand = expand_batch_norm};

const og_op_entry og_normalisation_ops[] = {
    {&og_op_layer_norm, 17},
    {&og_op_rms_norm, 23},
    {&og_op_instance_norm, 1, {OG_CONSUMED_INPUTS}},
    {&group_norm_18, 18},
    {&og_op_group_norm, 21},
    {&og_op_batch_norm,
     1,
     {OG_CONSUMED_INPUTS, {"is_test", 1, 7}, {"spatial", 1, 9}, {"training_mode", 14}}},
    {0},
};

/* Batch, layer, group and RMS norms, and their gradients. Variances are the biased ones. */
#include "ops/gradients.h"
#include "ops/onednn/recipe.h"

typedef struct moments {
    og_value *mean, *centred, *variance;
} moments;

static moments build_moments(og_builder *b, og_value *x, unsigned axes) {
    moments m = {og_build_reduce(b, &og_op_reduce_mean, x, axes)};
    m.centred = og_minus(b, x, m.mean);
    m.variance = og_build_reduce(b, &og_op_reduce_mean, og_times(b, m.centred, m.centred), axes);
    return m;
}

static og_value *inverse_deviation(og_builder *b, const og_node *node, og_value *variance) {
    og_value *sum = og_build_with_scalar(b, &og_op_add, variance, og_attr_float(node, "epsilon"));
    return og_build_unary(b, &og_op_reciprocal, og_build_unary(b, &og_op_sqrt, sum));
}

/* Gives the outputs from `first` on, those that are present, these values in their own shapes. */
static void give_pair(og_builder *b, const og_node *node, int first, og_value *one, og_value *other,
                      og_value **outputs) {
    for (int i = first; i < first + 2; i++)
        if (og_output(node, i) != NULL)
            outputs[i] = og_build_shaped(b, i == first ? one : other, og_output_type(node, i));
}

/* The first output is like x, and the others are statistics or parameters of this shape. */
static og_status infer_results(const og_node *node, og_type shape, og_type *outputs) {
    outputs[0] = *og_input_type(node, 0);
    shape.dtype = OG_F32;
    for (int i = 1; i < node->output_count; i++)
        outputs[i] = shape;
    return OG_OK;
}

static og_attr epsilon_of(const og_node *node) {
    return (og_attr)OG_FLOAT_ATTR("epsilon", og_attr_float(node, "epsilon"));
}

/* Checks that the inputs from `first` on have an element for each channel. */
static og_status check_channels(const og_node *node, int first, og_type *out_vector,
                                og_error *err) {
    static const char *const roles[] = {"", "input 1", "input 2", "input 3", "input 4"};
    OG_TRY(og_check_rank(node, 0, "the input", 2, OG_MAX_RANK, err));
    *out_vector = (og_type){.rank = 1, .dims = {og_dim_at(og_input_type(node, 0), 1)}};
    for (int i = first; i < (int)OG_COUNT_OF(roles); i++)
        OG_TRY(og_check_shape(node, i, roles[i], out_vector, err));
    return OG_OK;
}

static og_status infer_batch_norm(const og_node *node, og_type *outputs, og_error *err) {
    og_type vector;
    OG_TRY(check_channels(node, 1, &vector, err));
    return infer_results(node, vector, outputs);
}

static void expand_batch_norm(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *inputs[5];
    for (int i = 0; i < 5; i++)
        inputs[i] = og_input(node, i);
    outputs[0] = og_build(b, &og_op_batch_norm, (og_values){inputs, 5}, OG_ATTRS(epsilon_of(node)));
}

/* An input with an element for each channel, ready to broadcast; NULL if it is absent. */
static og_value *along_channels(og_builder *b, const og_node *node, int input) {
    return og_build_trailing_axes(b, og_input(node, input), og_input_type(node, 0)->rank - 2);
}

static unsigned all_but_channels(const og_node *node) {
    return og_axis_range(0, og_input_type(node, 0)->rank) & ~(1U << 1);
}

static void expand_batch_training(og_builder *b, const og_node *node, og_value **outputs) {
    enum { RUNNING_MEAN = 1, RUNNING_VARIANCE, GAMMA, BETA, BATCH_MEAN = 3 };
    const moments m = build_moments(b, og_input(node, 0), all_but_channels(node));
    og_value *factor = inverse_deviation(b, node, m.variance);
    if (og_input(node, GAMMA) != NULL)
        factor = og_times(b, factor, along_channels(b, node, GAMMA));
    outputs[0] = og_times(b, m.centred, factor);
    if (og_input(node, BETA) != NULL)
        outputs[0] = og_plus(b, outputs[0], along_channels(b, node, BETA));
    give_pair(b, node, BATCH_MEAN, m.mean, m.variance, outputs);
    const double momentum = og_attr_float(node, "momentum");
    for (int i = RUNNING_MEAN; i <= RUNNING_VARIANCE; i++) {
        og_value *kept = og_build_scaled(b, og_input(node, i), momentum);
        outputs[i] = og_plus(b, kept, og_build_scaled(b, outputs[i + 2], 1 - momentum));
    }
}

/* The inputs of both backward ops. */
enum { X, DY, MEAN, VARIANCE, SCALE };

static og_status infer_batch_gradients(const og_node *node, og_type *outputs, og_error *err) {
    og_type vector;
    OG_TRY(check_channels(node, MEAN, &vector, err));
    OG_TRY(og_check_shape(node, DY, "the gradient", og_input_type(node, X), err));
    return infer_results(node, vector, outputs);
}

static void expand_batch_gradients(og_builder *b, const og_node *node, og_value **outputs) {
    og_norm_forward forward = {og_input(node, X), along_channels(b, node, MEAN)};
    forward.inverse_deviation = inverse_deviation(b, node, along_channels(b, node, VARIANCE));
    forward.scale = along_channels(b, node, SCALE);
    forward.axes = forward.shared_axes = all_but_channels(node);
    const og_norm_gradients g = og_build_norm_backward(b, &forward, og_input(node, DY));
    outputs[0] = g.dx;
    give_pair(b, node, 1, g.dscale, g.dbias, outputs);
}

/* A gamma or a beta; NULL if it is absent or switched off. */
static og_value *parameter(const og_node *node, int input) {
    const og_attr *affine = og_attr_find(node, "use_affine");
    return affine == NULL || affine->value.b ? og_input(node, input) : NULL;
}

/* The same in this shape, and filled with `neutral` where there is none. */
static og_value *parameter_or(og_builder *b, const og_node *node, int input, const og_type *shape,
                              double neutral) {
    og_value *given = parameter(node, input);
    return given != NULL ? og_build_shaped(b, given, shape)
                         : og_build_expand(b, og_real(b, neutral), shape->rank, shape->dims);
}

/* A backward op gives the parameters' gradients, and a forward op its statistics, just if a flag
 * says so. */
static const char *flag_for_outputs(const og_node *node) {
    return og_attr_spec_of(node->op, "keep_stats") != NULL ? "keep_stats" : "use_affine";
}

static int count_outputs(const og_node *node) {
    return og_attr_bool(node, flag_for_outputs(node)) ? 3 : 1;
}

static og_status check_outputs(const og_node *node, og_error *err) {
    if (node->output_count < count_outputs(node))
        return og_fail(err, OG_INVALID_GRAPH, "has %d outputs, but %s needs 3", node->output_count,
                       flag_for_outputs(node));
    return OG_OK;
}

/* The input's shape, cut where the normalised axes begin. */
typedef struct layers {
    og_type outer, inner;
} layers;

static og_status find_layers(const og_node *node, layers *out, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    *out = (layers){*x, *x};
    if (!og_has_rank(x))
        return OG_OK;
    OG_TRY(og_resolve_axis(og_attr_int(node, "begin_norm_axis"), x->rank, &out->outer.rank, err));
    out->inner.rank = x->rank - out->outer.rank;
    for (int axis = 0; axis < out->inner.rank; axis++)
        out->inner.dims[axis] = x->dims[out->outer.rank + axis];
    return OG_OK;
}

static layers layers_of(const og_node *node) {
    layers l;
    find_layers(node, &l, NULL);
    return l;
}

static og_type flattened(const og_type *type) {
    return (og_type){.rank = 1, .dims = {og_element_count(type)}};
}

/* Gamma and beta have the shape of the normalised axes, or are a vector of as many elements. */
static og_status check_parameters(const og_node *node, int first, const layers *l, og_error *err) {
    const og_type vector = flattened(&l->inner);
    for (int i = first; i < node->input_count; i++)
        if (parameter(node, i) != NULL && og_shapes_conflict(og_input_type(node, i), &l->inner))
            OG_TRY(og_check_shape(node, i, i == first ? "gamma" : "beta", &vector, err));
    return OG_OK;
}

static og_status infer_rms_norm(const og_node *node, og_type *outputs, og_error *err) {
    layers l;
    OG_TRY(find_layers(node, &l, err));
    OG_TRY(check_parameters(node, 1, &l, err));
    return infer_results(node, l.outer, outputs);
}

static og_status infer_layer_norm(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(check_outputs(node, err));
    return infer_rms_norm(node, outputs, err);
}

static void expand_layer_norm(og_builder *b, const og_node *node, og_value **outputs) {
    const layers l = layers_of(node);
    og_value *inputs[3] = {og_input(node, 0), parameter_or(b, node, 1, &l.inner, 1)};
    if (parameter(node, 2) != NULL)
        inputs[2] = parameter_or(b, node, 2, &l.inner, 0);
    outputs[0] = og_build(b, og_recipe_op(node), (og_values){inputs, inputs[2] != NULL ? 3 : 2},
                          OG_ATTRS(OG_INT_ATTR("axis", l.outer.rank), epsilon_of(node)));
    if (node->output_count == 1)
        return;
    const moments m =
        build_moments(b, inputs[0], og_axis_range(l.outer.rank, inputs[0]->type->rank));
    give_pair(b, node, 1, m.mean, m.variance, outputs);
}

static og_status infer_layer_gradients(const og_node *node, og_type *outputs, og_error *err) {
    layers l;
    OG_TRY(check_outputs(node, err));
    OG_TRY(find_layers(node, &l, err));
    OG_TRY(og_check_shape(node, DY, "the gradient", og_input_type(node, X), err));
    OG_TRY(og_check_shape(node, MEAN, "the mean", &l.outer, err));
    OG_TRY(og_check_shape(node, VARIANCE, "the variance", &l.outer, err));
    OG_TRY(check_parameters(node, SCALE, &l, err));
    const og_value *gamma = parameter(node, SCALE);
    return infer_results(node, gamma != NULL ? *gamma->type : flattened(&l.inner), outputs);
}

static void expand_layer_gradients(og_builder *b, const og_node *node, og_value **outputs) {
    const layers l = layers_of(node);
    og_value *variance = og_build_trailing_axes(b, og_input(node, VARIANCE), l.inner.rank);
    og_norm_forward forward = {og_input(node, X), .shared_axes = og_axis_range(0, l.outer.rank),
                               .axes = og_axis_range(l.outer.rank, l.outer.rank + l.inner.rank)};
    forward.mean = og_build_trailing_axes(b, og_input(node, MEAN), l.inner.rank);
    forward.inverse_deviation = inverse_deviation(b, node, variance);
    forward.scale = og_build_shaped(b, parameter(node, SCALE), &l.inner);
    const og_norm_gradients g = og_build_norm_backward(b, &forward, og_input(node, DY));
    outputs[0] = g.dx;
    give_pair(b, node, 1, g.dscale, g.dbias, outputs);
}

static og_status infer_group_norm(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    const int64_t groups = og_attr_int(node, "groups");
    og_type vector;
    OG_TRY(check_outputs(node, err));
    OG_TRY(check_channels(node, 1, &vector, err));
    if (groups < 1 || og_max(vector.dims[0], 0) % groups != 0)
        return og_fail(err, OG_INVALID_GRAPH,
                       "the channels of %s do not split into %" PRId64 " groups",
                       og_shape_text(x).text, groups);
    return infer_results(node, (og_type){.rank = 2, .dims = {og_dim_at(x, 0), groups}}, outputs);
}

static void expand_group_norm(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0);
    const og_type *type = x->type, vector = {.rank = 1, .dims = {type->dims[1]}};
    const int64_t groups = og_attr_int(node, "groups");
    og_value *gamma = parameter_or(b, node, 1, &vector, 1);
    og_value *beta = parameter_or(b, node, 2, &vector, 0);
    outputs[0] = og_build(b, &og_op_group_norm, OG_IN(x, gamma, beta),
                          OG_ATTRS(OG_INT_ATTR("num_groups", groups), epsilon_of(node)));
    if (node->output_count == 1)
        return;
    const int64_t dims[] = {type->dims[0], groups, type->dims[1] / groups,
                            og_product(type->dims + 2, type->rank - 2)};
    const moments m = build_moments(b, og_build_reshape(b, x, 4, dims), og_axis_range(2, 4));
    give_pair(b, node, 1, m.mean, m.variance, outputs);
}

// clang-format off
#define F OG_ONEDNN_FLOATS
#define BATCH_ATTRS {"epsilon", OG_KIND_FLOAT, .required = true}, OG_DATA_FORMAT
#define EPSILON {"epsilon", OG_KIND_FLOAT, {.f = 1e-5F}}
#define BEGIN_NORM_AXIS {"begin_norm_axis", OG_KIND_INT, {.i = -1}}
#define USE_AFFINE {"use_affine", OG_KIND_BOOL, {.b = true}}
#define KEEP_STATS {"keep_stats", OG_KIND_BOOL, {.b = true}}

const og_op_entry og_onednn_norms[] = {
    OG_ONEDNN("BatchNormInference", 5, 5, 1, 1, .dtypes = {F, F, F, F, F}, .attrs = {BATCH_ATTRS},
              OG_RECIPE(infer_batch_norm, expand_batch_norm, "x>x")),
    OG_ONEDNN("BatchNormForwardTraining", 3, 5, 5, 5, .dtypes = {F, F, F, F, F},
              .attrs = {BATCH_ATTRS, {"momentum", OG_KIND_FLOAT, {.f = 0.5}}},
              OG_RECIPE(infer_batch_norm, expand_batch_training, "x>x")),
    OG_ONEDNN("BatchNormTrainingBackward", 4, 5, 1, 3, .dtypes = {F, 0, F, F, F},
              .attrs = {BATCH_ATTRS},
              OG_RECIPE(infer_batch_gradients, expand_batch_gradients, "xx>x")),
    OG_ONEDNN("LayerNorm", 1, 3, 1, 3, .dtypes = {F, F, F},
              .attrs = {BEGIN_NORM_AXIS, USE_AFFINE, KEEP_STATS, EPSILON},
              .output_count = count_outputs,
              OG_RECIPE(infer_layer_norm, expand_layer_norm, .like = "LayerNormalization")),
    OG_ONEDNN("LayerNormBackward", 4, 6, 1, 3, .dtypes = {F, 0, F, F, F, F},
              .attrs = {BEGIN_NORM_AXIS, USE_AFFINE, EPSILON}, .output_count = count_outputs,
              OG_RECIPE(infer_layer_gradients, expand_layer_gradients)),
    OG_ONEDNN("GroupNorm", 1, 3, 1, 3, .dtypes = {F, F, F},
              .attrs = {{"groups", OG_KIND_INT, .required = true}, USE_AFFINE, KEEP_STATS, EPSILON,
                        OG_DATA_FORMAT},
              .output_count = count_outputs, OG_RECIPE(infer_group_norm, expand_group_norm, "x>x")),
    OG_ONEDNN("RMSNorm", 1, 2, 1, 1, .dtypes = {F, F}, .attrs = {BEGIN_NORM_AXIS, EPSILON},
              OG_RECIPE(infer_rms_norm, expand_layer_norm, .like = "RMSNormalization")),
    {0},
};
// clang-format on

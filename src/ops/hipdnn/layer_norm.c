/* Layer norm and RMS norm, forward and backward. Both normalise trailing axes. */
#include "ops/hipdnn/common.h"

static const char *const phases[] = {"INFERENCE", "TRAINING", NULL};

enum { NONE = OG_NO_INPUT, OPEN = -1 };

/* A row's detail: where its inputs are. */
typedef struct ports {
    bool centres;
    int x, scale, bias, epsilon, mean, inverse_deviation;
} ports;

static const ports *ports_of(const og_node *node) {
    return node->op->detail;
}

/* The first axis that is normalised; OPEN until the shapes tell, and out of range if they clash. */
static int64_t first_axis(const og_node *node) {
    const ports *in = ports_of(node);
    const og_type *x = og_input_type(node, 0), *scale = og_input_type(node, in->scale);
    const int64_t count = in->centres ? og_attr_int(node, "normalized_dim_count") : 0;
    if (!og_has_rank(x) || (count <= 0 && !og_type_is_static(scale)))
        return OPEN;
    if (count > 0 || scale->rank != x->rank) {
        const int64_t first = x->rank - (count > 0 ? count : scale->rank);
        return first >= 0 ? first : x->rank;
    }
    int first = 0;
    while (first < x->rank - 1 && scale->dims[first] == 1)
        first++;
    return first;
}

static og_type statistic_type(const og_type *x, int64_t first) {
    og_type type = first == OPEN ? og_type_unknown(x->dtype, x->rank) : *x;
    type.dtype = og_working_dtype(x->dtype);
    for (int64_t axis = first; first != OPEN && axis < x->rank; axis++)
        type.dims[axis] = 1;
    return type;
}

/* A statistic may also leave out the axes that were normalised, if `given` does. */
static og_type statistic_like(const og_node *node, const og_type *given) {
    const int64_t first = first_axis(node);
    og_type type = statistic_type(og_input_type(node, 0), first);
    if (og_has_rank(given) && given->rank < type.rank && (first == OPEN || given->rank >= first))
        type.rank = given->rank;
    return type;
}

static og_status check_scale(const og_node *node, og_error *err) {
    const og_type *x = og_input_type(node, 0), *scale = og_input_type(node, ports_of(node)->scale);
    const int64_t first = first_axis(node);
    if (first == OPEN || !og_has_rank(scale))
        return OG_OK;
    bool fits = first < x->rank && scale->rank <= x->rank && scale->rank >= x->rank - first;
    for (int axis = x->rank - scale->rank; fits && axis < x->rank; axis++)
        fits =
            !og_dims_conflict(og_dim_at(scale, axis - x->rank), axis < first ? 1 : x->dims[axis]);
    if (!fits)
        return og_fail(err, OG_INVALID_GRAPH,
                       "the scale has shape %s, which is not that of the trailing axes that are "
                       "normalised in x %s",
                       og_shape_text(scale).text, og_shape_text(x).text);
    return OG_OK;
}

static og_status check_statistic(const og_node *node, int input, const char *role, og_error *err) {
    if (og_input(node, input) == NULL)
        return OG_OK;
    const og_type wanted = statistic_like(node, og_input_type(node, input));
    return og_check_shape(node, input, role, &wanted, err);
}

static og_status check_inputs(const og_node *node, og_error *err) {
    const ports *in = ports_of(node);
    OG_TRY(og_check_rank(node, 0, in->x == 0 ? "x" : "dy", in->centres ? 1 : 2, OG_MAX_RANK, err));
    OG_TRY(og_check_shape(node, in->x, "x", og_input_type(node, 0), err));
    OG_TRY(check_scale(node, err));
    OG_TRY(og_check_shape(node, in->bias, "the bias", og_input_type(node, in->scale), err));
    OG_TRY(og_check_single(node, in->epsilon, "epsilon", err));
    OG_TRY(check_statistic(node, in->mean, "mean", err));
    return check_statistic(node, in->inverse_deviation, in->centres ? "inv_variance" : "inv_rms",
                           err);
}

static og_status infer_forward(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(check_inputs(node, err));
    og_hipdnn_set_result(node, outputs, 0, og_input_type(node, 0));
    for (int i = 1; i < node->output_count; i++) {
        const og_type statistic = statistic_like(node, og_hipdnn_declared(node, i));
        og_hipdnn_set_result(node, outputs, i, &statistic);
    }
    return OG_OK;
}

static unsigned row_axes(const og_node *node) {
    return og_axis_range(0, (int)og_max(first_axis(node), 0));
}

static unsigned normalised_axes(const og_node *node) {
    return og_axis_range(0, (int)og_max(og_input_type(node, 0)->rank, 0)) & ~row_axes(node);
}

/* The primitive that engines have a kernel for. It takes epsilon as an attribute. */
static og_value *normalise_whole(og_builder *b, const og_node *node, og_value *x, og_value *scale,
                                 const og_value *epsilon) {
    const double number = og_load_double(epsilon->data, epsilon->type->dtype, 0);
    const og_attrs attrs =
        OG_ATTRS(OG_INT_ATTR("axis", first_axis(node)), OG_FLOAT_ATTR("epsilon", number));
    og_value *bias = og_hipdnn_operand(b, node, ports_of(node)->bias);
    if (ports_of(node)->centres)
        return og_build(b, &og_op_layer_norm, OG_IN(x, scale, bias), attrs);
    og_value *y = og_build(b, &og_op_rms_norm, OG_IN(x, scale), attrs);
    return bias != NULL ? og_build_binary(b, &og_op_add, y, bias) : y;
}

static og_value *normalise_in_steps(og_builder *b, const og_node *node, og_value *x,
                                    og_value *scale, og_moments moments) {
    og_value *bias = og_hipdnn_operand(b, node, ports_of(node)->bias);
    og_value *y = moments.mean != NULL ? og_build_binary(b, &og_op_sub, x, moments.mean) : x;
    y = og_build_binary(b, &og_op_mul, y, moments.inverse_deviation);
    y = og_build_binary(b, &og_op_mul, y, scale);
    return bias != NULL ? og_build_binary(b, &og_op_add, y, bias) : y;
}

static void expand_forward(og_builder *b, const og_node *node, og_value **outputs) {
    const ports *in = ports_of(node);
    og_value *x = og_hipdnn_operand(b, node, in->x), *scale = og_hipdnn_operand(b, node, in->scale);
    og_value *epsilon = og_hipdnn_scalar(b, node, in->epsilon);
    const og_moments moments = og_hipdnn_moments(b, x, normalised_axes(node), in->centres, epsilon);
    og_hipdnn_give(b, node, outputs, 0,
                   epsilon != NULL && epsilon->data != NULL
                       ? normalise_whole(b, node, x, scale, epsilon)
                       : normalise_in_steps(b, node, x, scale, moments));
    if (in->centres)
        og_hipdnn_give(b, node, outputs, 1, moments.mean);
    og_hipdnn_give(b, node, outputs, in->centres ? 2 : 1, moments.inverse_deviation);
}

static og_status infer_backward(const og_node *node, og_type *outputs, og_error *err) {
    const ports *in = ports_of(node);
    OG_TRY(check_inputs(node, err));
    if (in->centres)
        OG_TRY(og_hipdnn_check_pair(node, in->mean, "mean and inv_variance", err));
    for (int i = 0; i < node->output_count; i++)
        og_hipdnn_set_result(node, outputs, i, og_input_type(node, i == 0 ? 0 : in->scale));
    return OG_OK;
}

static void expand_backward(og_builder *b, const og_node *node, og_value **outputs) {
    const ports *in = ports_of(node);
    const og_type statistic = statistic_type(og_input_type(node, 0), first_axis(node));
    og_norm_forward forward = {.axes = normalised_axes(node), .shared_axes = row_axes(node)};
    forward.x = og_hipdnn_operand(b, node, in->x);
    forward.scale = og_hipdnn_operand(b, node, in->scale);
    forward.mean = og_build_shaped(b, og_hipdnn_operand(b, node, in->mean), &statistic);
    forward.inverse_deviation =
        og_build_shaped(b, og_hipdnn_operand(b, node, in->inverse_deviation), &statistic);
    og_hipdnn_give_gradients(b, node, outputs, forward, og_hipdnn_scalar(b, node, in->epsilon));
}

// clang-format off
#define COUNT {"normalized_dim_count", OG_KIND_INT}
#define PHASE {"forward_phase", OG_KIND_STRING, .choices = phases}
// clang-format on

const og_op_def og_op_hipdnn_layernorm = {
    OG_HIPDNN_ROW("Layernorm", 4, 4, 1, 3, OG_TRAIT_KEEPS_LAYOUT),
    .dtypes = {OG_HIPDNN_NUMBERS},
    .attrs = {COUNT, PHASE},
    .detail = &(const ports){true, .x = 0, .scale = 1, .bias = 2, .epsilon = 3, NONE, NONE},
    .infer = infer_forward,
    .expand = expand_forward};

const og_op_def og_op_hipdnn_rmsnorm = {
    OG_HIPDNN_ROW("RMSNorm", 3, 4, 1, 2, OG_TRAIT_KEEPS_LAYOUT),
    .dtypes = {OG_HIPDNN_NUMBERS},
    .attrs = {PHASE},
    .detail = &(const ports){false, .x = 0, .scale = 1, .bias = 3, .epsilon = 2, NONE, NONE},
    .infer = infer_forward,
    .expand = expand_forward};

const og_op_def og_op_hipdnn_layernorm_backward = {
    OG_HIPDNN_ROW("LayernormBackward", 3, 6, 3, 3, OG_TRAIT_KEEPS_LAYOUT),
    .dtypes = {OG_HIPDNN_NUMBERS},
    .attrs = {COUNT},
    .detail = &(const ports){true, .x = 1, .scale = 2, .bias = NONE, .epsilon = 5, .mean = 3,
                             .inverse_deviation = 4},
    .infer = infer_backward,
    .expand = expand_backward};

const og_op_def og_op_hipdnn_rmsnorm_backward = {
    OG_HIPDNN_ROW("RMSNormBackward", 4, 4, 2, 3, OG_TRAIT_KEEPS_LAYOUT),
    .dtypes = {OG_HIPDNN_NUMBERS},
    .detail = &(const ports){false, .x = 1, .scale = 2, .bias = NONE, .epsilon = NONE, .mean = NONE,
                             .inverse_deviation = 3},
    .infer = infer_backward, .expand = expand_backward};

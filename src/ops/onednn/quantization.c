/* Quantize and Dequantize, with scales and zero points as attributes or, if dynamic, as inputs. */
#include "ops/onednn/recipe.h"
#include "ops/quantized/quantize.h"

#include <string.h>

typedef enum granularity { PER_TENSOR, PER_CHANNEL, PER_GROUP } granularity;
static const char *const static_qtypes[] = {"per_tensor", "per_channel", NULL};
static const char *const grouped_qtypes[] = {"per_tensor", "per_channel", "per_group", NULL};

enum { SCALES = 1, ZERO_POINTS };

#define BYTES OG_DTYPES_BYTE
#define NIBBLES (OG_DTYPE_BIT(OG_U4) | OG_DTYPE_BIT(OG_I4))
#define SMALL_FLOATS (OG_DTYPE_BIT(OG_F8_E4M3) | OG_DTYPE_BIT(OG_F8_E5M2))

static granularity granularity_of(const og_node *node) {
    return (granularity)og_attr_choice(node, "qtype");
}

static bool is_dynamic(const og_node *node) {
    return node->input_count > SCALES;
}

/* How many scales there are, unless they go by group. `axis` matters only per channel. */
static og_status count_channels(const og_node *node, og_dim *out_count, og_error *err) {
    int axis;
    *out_count = 1;
    if (granularity_of(node) == PER_TENSOR)
        return OG_OK;
    OG_TRY(og_node_axis(node, &axis, err));
    *out_count = og_dim_at(og_input_type(node, 0), axis);
    return OG_OK;
}

static og_status refuse_scale_count(const og_node *node, og_dim wanted, og_error *err) {
    return og_fail(err, OG_INVALID_GRAPH, "scales has %" PRId64 " entries, but needs %" PRId64,
                   og_attr_get(node, "scales").floats.count, wanted);
}

/* A multiple of the count may be for a grouped ConvTranspose. That shows only when compiling,
 * since the op need not be in the graph yet. */
static og_status check_lists(const og_node *node, og_dtype stored, og_error *err) {
    const int64_t count = og_attr_get(node, "scales").floats.count;
    const og_ints zero_points = og_attr_ints(node, "zps");
    og_dim channels;
    OG_TRY(count_channels(node, &channels, err));
    const bool may_be_grouped = granularity_of(node) == PER_CHANNEL && channels > 0 &&
                                count > channels && count % channels == 0 &&
                                og_input_type(node, 0)->rank >= 3;
    if (og_dims_conflict(channels, count) && !may_be_grouped)
        return refuse_scale_count(node, channels, err);
    if (zero_points.count != 0 && zero_points.count != count)
        return og_fail(err, OG_INVALID_GRAPH,
                       "zps has %" PRId64 " entries, but scales has %" PRId64, zero_points.count,
                       count);
    for (int64_t i = 0; og_dtype_is_float(stored) && i < zero_points.count; i++)
        if (zero_points.data[i] != 0)
            return og_fail(err, OG_INVALID_GRAPH, "%s takes no zps", og_dtype_name(stored));
    return OG_OK;
}

static og_status check_groups(const og_node *node, og_error *err) {
    const og_ints group = og_attr_ints(node, "group_shape");
    const og_type *q = og_input_type(node, 0);
    og_type grid = *q;
    if (og_dims_conflict(q->rank, group.count))
        return og_fail(err, OG_INVALID_GRAPH, "group_shape has %" PRId64 " entries, but needs %d",
                       group.count, q->rank);
    for (int axis = 0; axis < q->rank; axis++) {
        const og_dim length = q->dims[axis];
        if (group.data[axis] < 1 || og_max(length, 0) % group.data[axis] != 0)
            return og_fail(err, OG_INVALID_GRAPH, "groups of %" PRId64 " do not fill axis %d of %s",
                           group.data[axis], axis, og_shape_text(q).text);
        grid.dims[axis] = og_dim_is_known(length) ? length / group.data[axis] : OG_DIM_UNKNOWN;
    }
    OG_TRY(og_check_shape(node, SCALES, "scales", &grid, err));
    return og_check_shape(node, ZERO_POINTS, "zps", &grid, err);
}

static og_status check_inputs(const og_node *node, og_error *err) {
    if (granularity_of(node) == PER_GROUP)
        return check_groups(node, err);
    og_dim channels;
    OG_TRY(count_channels(node, &channels, err));
    OG_TRY(channels == 1 ? og_check_single(node, SCALES, "scales", err)
                         : og_check_vector(node, SCALES, "scales", channels, err));
    if (og_check_single(node, ZERO_POINTS, "zps", NULL) == OG_OK)
        return OG_OK;
    return og_check_vector(node, ZERO_POINTS, "zps", channels, err);
}

/* Where nothing is declared, the result is uint8. */
static og_status infer_quantize(const og_node *node, og_type *outputs, og_error *err) {
    const og_dtype declared = og_declared(node, 0)->dtype;
    outputs[0] = *og_input_type(node, 0);
    outputs[0].dtype = declared != OG_DTYPE_UNSET ? declared : OG_U8;
    if (!og_dtype_in(outputs[0].dtype, is_dynamic(node) ? BYTES : BYTES | SMALL_FLOATS))
        return og_fail(err, OG_INVALID_GRAPH, "the result cannot be %s", og_dtype_name(declared));
    return is_dynamic(node) ? check_inputs(node, err) : check_lists(node, outputs[0].dtype, err);
}

static og_status infer_dequantize(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *q = og_input_type(node, 0);
    outputs[0] = *q;
    outputs[0].dtype = is_dynamic(node) ? og_input_type(node, SCALES)->dtype : OG_F32;
    return is_dynamic(node) ? check_inputs(node, err) : check_lists(node, q->dtype, err);
}

static const og_node *find_reader(const og_value *value, const char *kind, int input) {
    OG_FOR_USES (use, value) {
        if (use->node != NULL && use - use->node->inputs == input &&
            strcmp(use->node->op->name, kind) == 0)
            return use->node;
    }
    return NULL;
}

/* The user's ConvTranspose that takes the result as its weights, maybe dequantized and cast. */
static const og_node *find_conv_transpose(const og_node *node) {
    static const char *const steps[] = {"onednn.Dequantize", "onednn.TypeCast"};
    const og_value *weights = node->sources != NULL ? og_output(node->sources->node, 0) : NULL;
    for (size_t i = 0; weights != NULL; i++) {
        const og_node *reader = find_reader(weights, "onednn.ConvTranspose", 1);
        if (reader != NULL || i == OG_COUNT_OF(steps))
            return reader;
        reader = find_reader(weights, steps[i], 0);
        weights = reader != NULL ? reader->outputs[0] : weights;
    }
    return NULL;
}

/* The weights of a grouped ConvTranspose may have a scale for each of its output channels. The axis
 * holds only those of one group, and the input channel tells which group that is. */
static og_value *spread_over_groups(og_builder *b, const og_node *node, og_value *vector) {
    const og_type *w = og_input_type(node, 0);
    const int axis = og_axis_of(node);
    const int64_t each = w->dims[axis], groups = vector->type->dims[0] / each;
    const og_node *reader = find_conv_transpose(node);
    const bool inputs_last = reader != NULL && og_attr_choice(reader, "weights_format") == 0;
    const int64_t inputs = w->dims[inputs_last ? w->rank - 1 : 0];
    if (reader == NULL || og_attr_int(reader, "groups") != groups || inputs % groups != 0 ||
        axis != (inputs_last ? w->rank - 2 : 1)) {
        const og_status status = refuse_scale_count(node, each, b->err);
        og_build_check(b, og_error_wrap(b->err, status, "%s", og_node_text(node).text));
        return NULL;
    }
    og_value *grid = og_build_reshape(b, vector, 3, (const int64_t[]){groups, 1, each});
    grid = og_build_expand(b, grid, 3, (const int64_t[]){groups, inputs / groups, each});
    grid = og_build_reshape(b, grid, 2, (const int64_t[]){inputs, each});
    return inputs_last ? og_build_transpose(b, grid, 2, (const int64_t[]){1, 0})
                       : og_build_trailing_axes(b, grid, w->rank - 2);
}

/* The attribute "scales" or "zps" as a float32 vector; NULL for zero points that are all 0. */
static og_value *build_list(og_builder *b, const og_node *node, int which) {
    const og_floats scales = og_attr_get(node, "scales").floats;
    const og_ints zero_points = og_attr_ints(node, "zps");
    const int64_t count = which == SCALES ? scales.count : zero_points.count;
    float *numbers = og_build_alloc(b, (size_t)count, sizeof *numbers);
    bool matters = which == SCALES;
    for (int64_t i = 0; numbers != NULL && i < count; i++) {
        numbers[i] = which == SCALES ? (float)scales.data[i] : (float)zero_points.data[i];
        matters |= numbers[i] != 0;
    }
    return matters ? og_build_constant(b, &(og_type){OG_F32, 1, {count}}, numbers) : NULL;
}

/* The scales or the zero points, in float32 and ready to broadcast; NULL if there are none. */
static og_value *build_parameter(og_builder *b, const og_node *node, int which) {
    og_value *vector = is_dynamic(node) ? og_build_cast(b, og_input(node, which), OG_F32)
                                        : build_list(b, node, which);
    if (vector == NULL || og_type_count(vector->type) == 1)
        return og_build_shaped(b, vector, &(og_type){0});
    const og_type *x = og_input_type(node, 0);
    const int axis = og_axis_of(node);
    return vector->type->dims[0] == x->dims[axis]
               ? og_build_trailing_axes(b, vector, x->rank - 1 - axis)
               : spread_over_groups(b, node, vector);
}

/* Unlike in ONNX, the zero point is added before rounding. An 8-bit float is rounded to by way of
 * float16, and does not saturate. */
static void expand_quantize(og_builder *b, const og_node *node, og_value **outputs) {
    const og_dtype dtype = og_output_type(node, 0)->dtype;
    og_value *scales = build_parameter(b, node, SCALES);
    og_value *zero_points = build_parameter(b, node, ZERO_POINTS);
    og_value *steps = og_build_binary(b, &og_op_div, og_input(node, 0), scales);
    if (zero_points != NULL)
        steps = og_plus(b, steps, zero_points);
    const double lowest = dtype == OG_I8 ? INT8_MIN : 0;
    if (og_dtype_is_float(dtype))
        outputs[0] = og_build(b, &og_op_cast, OG_IN(og_build_cast(b, steps, OG_F16)),
                              OG_ATTRS(OG_INT_ATTR("to", dtype), OG_INT_ATTR("saturate", 0)));
    else
        outputs[0] =
            og_build_unary(b, &og_op_round, og_clipped(b, steps, lowest, lowest + UINT8_MAX));
}

/* Each axis is split into its groups and their members, so that the parameters broadcast. */
static og_value *dequantize_groups(og_builder *b, const og_node *node, og_value *q) {
    const og_type *type = og_input_type(node, 0);
    const int64_t *group = og_attr_ints(node, "group_shape").data;
    int64_t split[2 * OG_MAX_RANK], grid[2 * OG_MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < type->rank; axis++) {
        const int64_t groups = type->dims[axis] / group[axis];
        if (groups != 1 || group[axis] == 1) {
            split[rank] = grid[rank] = groups;
            rank++;
        }
        if (group[axis] != 1) {
            split[rank] = group[axis];
            grid[rank++] = 1;
        }
    }
    og_value *scales = og_build_reshape(b, og_input(node, SCALES), rank, grid);
    og_value *zero_points = og_build_cast(b, og_input(node, ZERO_POINTS), OG_F32);
    if (zero_points != NULL)
        zero_points = og_build_reshape(b, zero_points, rank, grid);
    q = og_build_reshape(b, q, rank, split);
    return og_build_shaped(b, og_build_dequantized(b, (og_quantized){q, scales, zero_points}),
                           type);
}

static void expand_dequantize(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *q = og_build_cast(b, og_input(node, 0), OG_F32);
    if (granularity_of(node) == PER_GROUP) {
        outputs[0] = dequantize_groups(b, node, q);
        return;
    }
    og_value *scales = build_parameter(b, node, SCALES);
    og_value *zero_points = build_parameter(b, node, ZERO_POINTS);
    outputs[0] = og_build_dequantized(b, (og_quantized){q, scales, zero_points});
}

// clang-format off
#define F32 OG_DTYPES_F32
#define ZERO_POINT_TYPES (BYTES | OG_DTYPE_BIT(OG_I32))
#define LISTS {"scales", OG_KIND_FLOATS, .required = true}, {"zps", OG_KIND_INTS}
#define ATTRS(qtypes, ...) \
    .attrs = {{"qtype", OG_KIND_STRING, .choices = (qtypes)}, {"axis", OG_KIND_INT, {.i = 1}}, \
              __VA_ARGS__}, \
    .traits = OG_TRAIT_OWN_TYPES, .fusion = OG_FUSION_ELEMENTWISE

const og_op_entry og_onednn_quantizations[] = {
    OG_ONEDNN("Quantize", 1, 1, 1, 1, .dtypes = {F32}, ATTRS(static_qtypes, LISTS),
              OG_RECIPE(infer_quantize, expand_quantize)),
    OG_ONEDNN("Dequantize", 1, 1, 1, 1, .dtypes = {BYTES | SMALL_FLOATS},
              ATTRS(static_qtypes, LISTS), OG_RECIPE(infer_dequantize, expand_dequantize)),
    OG_ONEDNN("DynamicQuantize", 2, 3, 1, 1, .dtypes = {F32, F32, ZERO_POINT_TYPES},
              ATTRS(static_qtypes, {0}), OG_RECIPE(infer_quantize, expand_quantize)),
    OG_ONEDNN("DynamicDequantize", 2, 3, 1, 1,
              .dtypes = {BYTES | NIBBLES, OG_ONEDNN_FLOATS, ZERO_POINT_TYPES | NIBBLES},
              ATTRS(grouped_qtypes, {"group_shape", OG_KIND_INTS}),
              OG_RECIPE(infer_dequantize, expand_dequantize)),
    {0},
};
// clang-format on

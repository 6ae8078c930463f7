/* Interpolate, which is a Resize to whole sizes, and its gradient. */
#include "ops/onednn/recipe.h"

static og_status scale_length(og_dim *length, double scale, og_error *err) {
    if (!(scale > 0 && scale <= (double)OG_MAX_ELEMENTS))
        return og_fail(err, OG_INVALID_GRAPH, "a scale cannot be %g", scale);
    const float scaled = (float)*length * (float)scale; /* oneDNN works in float32 */
    if (!og_dim_is_known(*length))
        *length = OG_DIM_UNKNOWN;
    else
        *length = scaled >= 0x1p63F ? INT64_MAX : (og_dim)scaled;
    return OG_OK;
}

/* The type of the forward op's result. The sizes, if they are an input, are the row's last. */
static og_status infer_interpolate(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    const int input = node->op->inputs.max - 1;
    const bool has_input = og_input(node, input) != NULL;
    const og_floats scales = og_attr_get(node, "scales").floats;
    og_list sizes;
    OG_TRY(og_check_rank(node, 0, "the input", 3, OG_MAX_RANK, err));
    OG_TRY(og_list_read(node, input, has_input ? "the size list" : "sizes", &sizes, err));
    if (!has_input && (sizes.count > 0) == (scales.count > 0))
        return og_fail(err, OG_INVALID_GRAPH, "needs either sizes or scales");
    const bool by_sizes = has_input || sizes.count > 0;
    const og_dim count = by_sizes ? sizes.count : scales.count;
    outputs[0] = *x;
    if (og_has_rank(x) && og_dims_conflict(count, x->rank - 2))
        return og_fail(err, OG_INVALID_GRAPH, "%s has %" PRId64 " entries, but needs %d",
                       by_sizes ? "sizes" : "scales", count, x->rank - 2);
    for (int axis = 2; axis < x->rank; axis++) {
        og_dim *length = &outputs[0].dims[axis];
        if (by_sizes)
            *length = sizes.known ? og_list_int(&sizes, axis - 2) : OG_DIM_UNKNOWN;
        else
            OG_TRY(scale_length(length, scales.data[axis - 2], err));
        if ((by_sizes && sizes.known && *length < 0) || (x->dims[axis] == 0 && *length > 0))
            return og_fail(err, OG_INVALID_GRAPH, "axis %d of %s cannot get length %" PRId64, axis,
                           og_shape_text(x).text, *length);
    }
    return OG_OK;
}

// clang-format off
#define RESIZE_ATTRS(node) \
    OG_ATTRS(OG_STRING_ATTR("mode", og_attr_choice(node, "mode") == 0 ? "nearest" : "linear"), \
             OG_STRING_ATTR("nearest_mode", "round_prefer_ceil"), \
             OG_STRING_ATTR("coordinate_transformation_mode", \
                            mappings[og_attr_choice(node, "coordinate_transformation_mode")]))
// clang-format on

static const char *const mappings[] = {"half_pixel", "align_corners", NULL};

static void expand_interpolate(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *y = og_output_type(node, 0);
    og_value *sizes = og_build_ints(b, y->dims, y->rank);
    outputs[0] =
        og_build(b, &og_op_resize, OG_IN(og_input(node, 0), NULL, NULL, sizes), RESIZE_ATTRS(node));
}

static og_status infer_gradient(const og_node *node, og_type *outputs, og_error *err) {
    og_type y;
    OG_TRY(infer_interpolate(node, &y, err));
    OG_TRY(og_check_shape(node, 1, "the gradient", &y, err));
    return og_infer_same(node, outputs, err);
}

/* For each input position along one axis, the output positions that read it and how heavily. Rows
 * are filled up to one width with weights of 0. */
typedef struct readers {
    int64_t width, *positions;
    float *weights;
} readers;

static readers find_readers(og_builder *b, const og_node *resize, int axis, int64_t outputs) {
    const int64_t inputs = og_input_type(resize, 0)->dims[axis];
    const int64_t each = og_resize_tap_count(resize, axis), count = outputs * each;
    og_resize_tap *taps = og_build_table(b, count, sizeof *taps);
    int64_t *filled = og_build_table(b, inputs, sizeof *filled);
    readers r = {0};
    if (filled == NULL)
        return r;
    og_resize_taps(resize, axis, taps);
    for (int64_t i = 0; i < count; i++)
        if (taps[i].weight != 0)
            r.width = og_max(r.width, ++filled[taps[i].position]);
    r.positions = og_build_table(b, inputs, (size_t)r.width * sizeof *r.positions);
    r.weights = og_build_table(b, inputs, (size_t)r.width * sizeof *r.weights);
    for (int64_t i = 0; r.weights != NULL && i < count; i++) {
        if (taps[i].weight == 0)
            continue;
        const int64_t at = taps[i].position * r.width + --filled[taps[i].position];
        r.positions[at] = i / each;
        r.weights[at] = (float)taps[i].weight;
    }
    return r;
}

/* Takes one axis of `dy`, whose shape is `shape`, back to its length in the input. */
static og_value *gather_back(og_builder *b, const og_node *resize, int axis, og_value *dy,
                             og_type *shape) {
    const readers r = find_readers(b, resize, axis, shape->dims[axis]);
    if (r.weights == NULL)
        return NULL;
    const int64_t outer = og_product(shape->dims, axis), length = shape->dims[axis];
    const int64_t inner = og_product(shape->dims + axis + 1, shape->rank - axis - 1);
    const int64_t inputs = shape->dims[axis] = og_input_type(resize, 0)->dims[axis];
    og_value *positions =
        og_build_constant(b, &(og_type){OG_I64, 2, {inputs, r.width}}, r.positions);
    og_value *weights =
        og_build_constant(b, &(og_type){OG_F32, 3, {inputs, r.width, 1}}, r.weights);
    dy = og_build_reshape(b, dy, 3, (const int64_t[]){outer, length, inner});
    dy = og_build_gather(b, dy, positions, 1);
    /* A filler must not turn an infinity that it happens to point at into NaN. */
    og_value *is_filler = og_build_with_scalar(b, &og_op_equal, weights, 0);
    dy = og_build_where(b, is_filler, weights, og_times(b, dy, weights));
    return og_build_shaped(b, og_build_reduce(b, &og_op_reduce_sum, dy, 1U << 2), shape);
}

static void expand_gradient(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0), *dy = og_input(node, 1);
    og_type shape = *dy->type;
    if (og_type_count(&shape) == 0) {
        outputs[0] = og_build_expand(b, og_real(b, 0), x->type->rank, x->type->dims);
        return;
    }
    og_use inputs[] = {{x}, {NULL}, {NULL}, {og_build_ints(b, shape.dims, shape.rank)}};
    const og_node resize = {
        .op = &og_op_resize, .attrs = RESIZE_ATTRS(node), .inputs = inputs, .input_count = 4};
    for (int axis = 2; axis < shape.rank && b->status == OG_OK; axis++)
        if (shape.dims[axis] != x->type->dims[axis])
            dy = gather_back(b, &resize, axis, dy, &shape);
    outputs[0] = dy;
}

/* The three linear modes are the same. */
static const char *const modes[] = {"nearest", "linear", "bilinear", "trilinear", NULL};

// clang-format off
#define ATTRS \
    .attrs = {{"mode", OG_KIND_STRING, .required = true, .choices = modes}, \
              {"sizes", OG_KIND_INTS}, {"scales", OG_KIND_FLOATS}, \
              {"coordinate_transformation_mode", OG_KIND_STRING, .choices = mappings}, \
              OG_DATA_FORMAT}

const og_op_entry og_onednn_interpolations[] = {
    OG_ONEDNN("Interpolate", 1, 2, 1, 1, .dtypes = {OG_ONEDNN_FLOATS, OG_DTYPES_INDEX}, ATTRS,
              .shape_inputs = OG_INPUT_BIT(1),
              OG_RECIPE(infer_interpolate, expand_interpolate, "x>x")),
    OG_ONEDNN("InterpolateBackward", 2, 3, 1, 1, .dtypes = {OG_ONEDNN_FLOATS, 0, OG_DTYPES_INDEX},
              ATTRS, .shape_inputs = OG_INPUT_BIT(2),
              OG_RECIPE(infer_gradient, expand_gradient, "xx>x")),
    {0},
};
// clang-format on

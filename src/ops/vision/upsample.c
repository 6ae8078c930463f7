/* Upsample, and the first Resize: both take only scales, and map coordinates asymmetrically. */
#include "ops/vision/vision.h"

/* Gives a scale for each axis of an input of known rank, if the shape inputs are known. */
static og_status read_scales(const og_node *node, double *scales, og_error *err) {
    const og_value *given = og_input(node, 1);
    const og_attr *listed = og_attr_find(node, "scales");
    const int rank = og_input_type(node, 0)->rank;
    if (given != NULL) {
        OG_TRY(og_check_vector(node, 1, "scales", rank, err));
        for (int axis = 0; given->data != NULL && axis < rank; axis++)
            scales[axis] = og_load_double(given->data, OG_F32, axis);
        return OG_OK;
    }
    const double planar[] = {1, 1, listed ? 1 : og_attr_float(node, "height_scale"),
                             listed ? 1 : og_attr_float(node, "width_scale")};
    const og_floats list = listed ? listed->value.floats : (og_floats){planar, 4};
    if (list.count != rank)
        return og_fail(err, OG_INVALID_GRAPH, "there are %" PRId64 " scales for %d axes",
                       list.count, rank);
    for (int axis = 0; axis < rank; axis++)
        scales[axis] = (float)list.data[axis];
    return OG_OK;
}

static og_status infer_scaled(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    double scales[OG_MAX_RANK] = {0};
    outputs[0] = og_type_unknown(x->dtype, x->rank);
    if (!og_has_rank(x))
        return OG_OK;
    OG_TRY(read_scales(node, scales, err));
    for (int axis = 0; og_shape_inputs_known(node) && axis < x->rank; axis++) {
        outputs[0].dims[axis] = x->dims[axis];
        OG_TRY(og_scale_length(&outputs[0].dims[axis], scales[axis], err));
    }
    return OG_OK;
}

/* Resizes the axes that shrink, or else those that grow. The nearest element to a position is the
 * next one along the former, and the previous one along the latter. */
static og_value *resize_some(og_builder *b, const og_node *node, og_value *x, bool shrinks) {
    const int rank = og_input_type(node, 0)->rank;
    double scales[OG_MAX_RANK] = {0};
    float factors[OG_MAX_RANK];
    bool changes = false;
    read_scales(node, scales, NULL);
    for (int axis = 0; axis < rank; axis++) {
        factors[axis] = (scales[axis] < 1) == shrinks ? (float)scales[axis] : 1;
        changes |= factors[axis] != 1;
    }
    if (!changes)
        return x;
    og_value *part = og_build_constant(b, &(og_type){OG_F32, 1, {rank}}, factors);
    return og_build(
        b, &og_op_resize, OG_IN(x, NULL, part),
        OG_ATTRS(OG_STRING_ATTR("mode", og_attr_choice(node, "mode") ? "linear" : "nearest"),
                 OG_STRING_ATTR("coordinate_transformation_mode", "asymmetric"),
                 OG_STRING_ATTR("nearest_mode", shrinks ? "ceil" : "floor")));
}

static void expand_scaled(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = resize_some(b, node, resize_some(b, node, og_input(node, 0), true), false);
}

static const char *const filters[] = {"nearest", "linear", NULL};
static const char *const planar_filters[] = {"nearest", "bilinear", NULL};

// clang-format off
#define SCALED(name, input_count, modes, ...) \
    (&(const og_op_def){OG_ROW(name, input_count, input_count), \
                        .dtypes = {OG_DTYPES_ALL, OG_DTYPE_BIT(OG_F32)}, \
                        .attrs = {{"mode", OG_KIND_STRING, .choices = (modes)}, __VA_ARGS__}, \
                        .shape_inputs = OG_INPUT_BIT(1), .traits = OG_TRAIT_KEEPS_LAYOUT, \
                        .infer = infer_scaled, .expand = expand_scaled})
#define SCALE(name) {name, OG_KIND_FLOAT, .required = true}
// clang-format on

const og_op_entry og_upsampling_ops[] = {
    {SCALED("Upsample-1", 1, planar_filters, SCALE("height_scale"), SCALE("width_scale")), 1},
    {SCALED("Upsample-7", 1, filters, {"scales", OG_KIND_FLOATS, .required = true}), 7},
    {SCALED("Upsample", 2, filters, {0}), 9},
    {SCALED("Resize-10", 2, filters, {0}), 10},
    {0},
};

/* Convolution, its transpose, and their gradients. In plain form the weights start with [output
 * channels, input channels of a group], or for a transpose [input channels, output channels of a
 * group]. */
#include "ops/gradients.h"
#include "ops/onednn/sliding.h"

static og_status add_output_padding(const og_node *node, og_type *y, og_error *err) {
    int64_t padding[OG_MAX_RANK];
    OG_TRY(og_read_spatial(node, "output_padding", y->rank - 2, 0, padding, err));
    for (int axis = 2; axis < y->rank; axis++)
        y->dims[axis] = og_dim_add(y->dims[axis], padding[axis - 2]);
    return OG_OK;
}

/* The window and the result of a forward op on `x` and `w`. */
static og_status convolve(const og_node *node, const og_type *x, const og_type *w, og_motion motion,
                          og_window *window, og_type *y, og_error *err) {
    const bool transposed = motion == OG_SPREADS;
    const int64_t groups = og_attr_int(node, "groups");
    if (groups < 1)
        return og_fail(err, OG_INVALID_GRAPH, "groups cannot be %" PRId64, groups);
    OG_TRY(og_slide(node, x, w, motion, window, y, err));
    if (!og_has_rank(x))
        return OG_OK;
    const og_dim whole = og_dim_at(w, 0), grouped = og_dim_mul(og_dim_at(w, 1), groups);
    if ((og_dim_is_known(whole) && whole % groups != 0) ||
        og_dims_conflict(x->dims[1], transposed ? whole : grouped))
        return og_fail(err, OG_INVALID_GRAPH,
                       "weights of shape %s do not fit shape %s with groups = %" PRId64,
                       og_shape_text(w).text, og_shape_text(x).text, groups);
    y->dims[1] = transposed ? grouped : whole;
    return transposed ? add_output_padding(node, y, err) : OG_OK;
}

static og_window window_over(const og_node *node, const og_type *x, const og_type *w,
                             og_motion motion) {
    og_window window = {0};
    convolve(node, x, w, motion, &window, &(og_type){0}, NULL);
    return window;
}

/* Whether the op is a ConvTranspose, or one of its gradients. */
static bool is_transposed(const og_node *node) {
    return og_recipe_op(node) == &og_op_conv_transpose;
}

static og_motion forward_motion(const og_node *node) {
    return is_transposed(node) ? OG_SPREADS : OG_SLIDES;
}

static og_status infer_forward(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(convolve(node, og_input_type(node, 0), og_input_type(node, 1), forward_motion(node),
                    &(og_window){0}, outputs, err));
    return og_check_vector(node, 2, "the bias", og_dim_at(outputs, 1), err);
}

static void expand_forward(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0), *w = og_input(node, 1), *bias = og_input(node, 2);
    const og_window window = window_over(node, x->type, w->type, forward_motion(node));
    int64_t padding[OG_MAX_RANK];
    og_read_spatial(node, "output_padding", window.rank, 0, padding, NULL);
    const og_attr more[] = {OG_INT_ATTR("group", og_attr_int(node, "groups")),
                            OG_INTS_ATTR("output_padding", padding, window.rank)};
    outputs[0] = og_build_sliding(b, og_recipe_op(node),
                                  (og_values){OG_IN(x, w, bias).items, bias != NULL ? 3 : 2},
                                  &window, (og_attrs){more, is_transposed(node) ? 2 : 1});
}

/* The window of a ConvTranspose, as that of the convolution which takes dy's shape to x's. */
static og_window reversed(og_window window, const og_type *dy) {
    for (int i = 0; i < window.rank; i++) {
        window.axes[i].output = window.axes[i].input;
        window.axes[i].input = dy->dims[2 + i];
    }
    return window;
}

/* Checks that the forward op on `x` and `w` has a result like the input `gradient`. A ConvTranspose
 * may have had output padding, which its gradients are not told of. */
static og_status check_gradient(const og_node *node, const og_type *x, const og_type *w,
                                int gradient, og_error *err) {
    const og_type *dy = og_input_type(node, gradient);
    og_window window;
    og_type y;
    OG_TRY(convolve(node, x, w, forward_motion(node), &window, &y, err));
    for (int i = 0; is_transposed(node) && y.rank == dy->rank && i < window.rank; i++) {
        og_dim *length = &y.dims[2 + i];
        if (og_dim_is_known(*length) && dy->dims[2 + i] > *length)
            *length = og_min(dy->dims[2 + i], *length + window.axes[i].stride - 1);
    }
    return og_check_shape(node, gradient, "the gradient", &y, err);
}

/* Where nothing gives dx's shape, it is that of a ConvTranspose of dy. */
static og_status infer_backward_data(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *dy = og_input_type(node, 0), *w = og_input_type(node, 1);
    OG_TRY(og_read_result_shape(node, 2, "dst_shape", 'x', outputs, err));
    if (og_input(node, 2) == NULL && !og_type_is_static(outputs)) {
        const og_type told = outputs[0];
        OG_TRY(convolve(node, dy, w, OG_SPREADS, &(og_window){0}, outputs, err));
        for (int axis = 0; told.rank == outputs->rank && axis < told.rank; axis++)
            outputs->dims[axis] = og_dim_merge(outputs->dims[axis], told.dims[axis]);
        OG_TRY(og_type_check(outputs, err));
    }
    return check_gradient(node, outputs, w, 0, err);
}

static void expand_backward_data(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *dy = og_input(node, 0), *w = og_input(node, 1);
    const og_window window = window_over(node, og_output_type(node, 0), w->type, OG_SLIDES);
    outputs[0] = og_build_conv_backward_data(b, dy, w, &window, og_attr_int(node, "groups"));
}

/* That is a convolution of dy. */
static og_status infer_transposed_backward_data(const og_node *node, og_type *outputs,
                                                og_error *err) {
    const og_type *dy = og_input_type(node, 0), *w = og_input_type(node, 1);
    return convolve(node, dy, w, OG_SLIDES_BACK, &(og_window){0}, outputs, err);
}

static void expand_transposed_backward_data(og_builder *b, const og_node *node,
                                            og_value **outputs) {
    og_value *dy = og_input(node, 0), *w = og_input(node, 1);
    const og_window window = window_over(node, dy->type, w->type, OG_SLIDES_BACK);
    outputs[0] = og_build_sliding(b, &og_op_conv, OG_IN(dy, w), &window,
                                  OG_ATTRS(OG_INT_ATTR("group", og_attr_int(node, "groups"))));
}

static og_status infer_backward_weights(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_read_result_shape(node, 2, "weights_shape", 'w', outputs, err));
    if (og_input(node, 2) == NULL && !og_type_is_static(outputs))
        return og_fail(err, OG_INVALID_GRAPH,
                       "needs weights_shape, a shape input or a result of declared shape");
    return check_gradient(node, og_input_type(node, 0), outputs, 1, err);
}

static void expand_backward_weights(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0), *dy = og_input(node, 1);
    const bool transposed = is_transposed(node);
    og_window window = window_over(node, x->type, og_output_type(node, 0), forward_motion(node));
    if (transposed)
        window = reversed(window, dy->type);
    outputs[0] = og_build_conv_backward_weights(b, transposed ? dy : x, transposed ? x : dy,
                                                &window, og_attr_int(node, "groups"));
}

static const char *const weights_formats[] = {"XIO", "OIX", NULL};
static const char *const transposed_formats[] = {"XOI", "IOX", NULL};

// clang-format off
#define OUTPUT_PADDING {"output_padding", OG_KIND_INTS}
#define WEIGHTS_SHAPE {"weights_shape", OG_KIND_INTS}
#define ATTRS(formats, ...) \
    .attrs = {OG_SLIDING_ATTRS, {"dilations", OG_KIND_INTS, .required = true}, \
              {"groups", OG_KIND_INT, {.i = 1}}, \
              {"weights_format", OG_KIND_STRING, .choices = (formats)}, __VA_ARGS__}, \
    .fusion = OG_FUSION_OUT_FUSIBLE
#define TAKES_FLOATS .dtypes = {OG_ONEDNN_FLOATS}
#define TAKES_SHAPE \
    .dtypes = {OG_ONEDNN_FLOATS, 0, OG_DTYPES_INDEX}, .shape_inputs = OG_INPUT_BIT(2), \
    .traits = OG_TRAIT_SHAPED_BY_RESULTS

const og_op_entry og_onednn_convolutions[] = {
    OG_ONEDNN("Convolution", 2, 3, 1, 1, TAKES_FLOATS, ATTRS(weights_formats, {0}),
              OG_RECIPE(infer_forward, expand_forward, "xw>x", "Conv")),
    OG_ONEDNN("ConvolutionBackwardData", 2, 3, 1, 1, TAKES_SHAPE,
              ATTRS(weights_formats, OUTPUT_PADDING, {"dst_shape", OG_KIND_INTS}),
              OG_RECIPE(infer_backward_data, expand_backward_data, "xw>x", "Conv")),
    OG_ONEDNN("ConvolutionBackwardWeights", 2, 3, 1, 1, TAKES_SHAPE,
              ATTRS(weights_formats, WEIGHTS_SHAPE),
              OG_RECIPE(infer_backward_weights, expand_backward_weights, "xx>w", "Conv")),
    OG_ONEDNN("ConvTranspose", 2, 3, 1, 1, TAKES_FLOATS, ATTRS(transposed_formats, OUTPUT_PADDING),
              OG_RECIPE(infer_forward, expand_forward, "xw>x", "ConvTranspose")),
    OG_ONEDNN("ConvTransposeBackwardData", 2, 2, 1, 1, TAKES_FLOATS, ATTRS(transposed_formats, {0}),
              OG_RECIPE(infer_transposed_backward_data, expand_transposed_backward_data, "xw>x")),
    OG_ONEDNN("ConvTransposeBackwardWeights", 2, 3, 1, 1, TAKES_SHAPE,
              ATTRS(transposed_formats, WEIGHTS_SHAPE),
              OG_RECIPE(infer_backward_weights, expand_backward_weights, "xx>w", "ConvTranspose")),
    {0},
};
// clang-format on

/* Poolings, and their gradients. */
#include "ops/gradients.h"
#include "ops/onednn/sliding.h"

#include <float.h>

static og_window window_over(const og_node *node, const og_type *x) {
    og_window window;
    og_slide(node, x, NULL, OG_SLIDES, &window, &(og_type){0}, NULL);
    return window;
}

static og_status infer_pool(const og_node *node, og_type *outputs, og_error *err) {
    return og_slide(node, og_input_type(node, 0), NULL, OG_SLIDES, &(og_window){0}, outputs, err);
}

static bool may_meet_only_padding(const og_window *window) {
    for (int i = 0; i < window->rank; i++) {
        const og_window_axis *axis = &window->axes[i];
        if (axis->pad_before > (axis->kernel - 1) * axis->dilation ||
            (axis->output - 1) * axis->stride >= axis->pad_before + axis->input ||
            axis->dilation > axis->input)
            return true;
    }
    return false;
}

/* A window of nothing but padding gives the lowest finite number. */
static void expand_max_pool(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0);
    const og_window window = window_over(node, x->type);
    outputs[0] = og_build_sliding(b, &og_op_max_pool, OG_IN(x), &window, OG_NO_ATTRS);
    const og_dtype dtype = og_output_type(node, 0)->dtype;
    if (may_meet_only_padding(&window))
        outputs[0] = og_build_with_scalar(b, &og_op_max, outputs[0],
                                          og_dtype_bits(dtype) > 16 ? -FLT_MAX
                                                                    : -og_narrow_float_max(dtype));
}

static void expand_avg_pool(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0);
    const og_window window = window_over(node, x->type);
    const bool counts_padding = !og_attr_bool(node, "exclude_pad");
    outputs[0] = og_build_sliding(b, &og_op_average_pool, OG_IN(x), &window,
                                  OG_ATTRS(OG_INT_ATTR("count_include_pad", counts_padding)));
}

static og_status check_gradient(const og_node *node, const og_type *x, int gradient,
                                og_error *err) {
    og_type y;
    OG_TRY(og_slide(node, x, NULL, OG_SLIDES, &(og_window){0}, &y, err));
    return og_check_shape(node, gradient, "the gradient", &y, err);
}

static og_status infer_max_gradient(const og_node *node, og_type *outputs, og_error *err) {
    outputs[0] = *og_input_type(node, 0);
    return check_gradient(node, outputs, 1, err);
}

static void expand_max_gradient(og_builder *b, const og_node *node, og_value **outputs) {
    const og_window window = window_over(node, og_input_type(node, 0));
    outputs[0] = og_build_max_pool_backward(b, og_input(node, 0), og_input(node, 1), &window);
}

static og_status infer_avg_gradient(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_read_result_shape(node, 1, "src_shape", 'x', outputs, err));
    if (og_input(node, 1) == NULL && !og_type_is_static(outputs))
        return og_fail(err, OG_INVALID_GRAPH,
                       "needs src_shape, a shape input or a result of declared shape");
    return check_gradient(node, outputs, 0, err);
}

static void expand_avg_gradient(og_builder *b, const og_node *node, og_value **outputs) {
    const og_window window = window_over(node, og_output_type(node, 0));
    outputs[0] = og_build_average_pool_backward(b, og_input(node, 0), &window,
                                                !og_attr_bool(node, "exclude_pad"));
}

static const char *const roundings[] = {"floor", "ceil", NULL};

// clang-format off
#define ROUNDING {"rounding_type", OG_KIND_STRING, .choices = roundings}
#define DILATIONS {"dilations", OG_KIND_INTS}
#define EXCLUDE_PAD {"exclude_pad", OG_KIND_BOOL, .required = true}
#define ATTRS(...) \
    .attrs = {OG_SLIDING_ATTRS, {"kernel", OG_KIND_INTS, .required = true}, __VA_ARGS__}, \
    .fusion = OG_FUSION_REDUCTION

const og_op_entry og_onednn_poolings[] = {
    OG_ONEDNN("MaxPool", 1, 1, 1, 1, .dtypes = {OG_ONEDNN_FLOATS}, ATTRS(DILATIONS, ROUNDING),
              OG_RECIPE(infer_pool, expand_max_pool, "x>x")),
    OG_ONEDNN("AvgPool", 1, 1, 1, 1, .dtypes = {OG_ONEDNN_FLOATS}, ATTRS(EXCLUDE_PAD, ROUNDING),
              OG_RECIPE(infer_pool, expand_avg_pool, "x>x")),
    OG_ONEDNN("MaxPoolBackward", 2, 2, 1, 1, .dtypes = {OG_ONEDNN_FLOATS}, ATTRS(DILATIONS),
              OG_RECIPE(infer_max_gradient, expand_max_gradient, "xx>x")),
    OG_ONEDNN("AvgPoolBackward", 1, 2, 1, 1, .dtypes = {OG_ONEDNN_FLOATS, OG_DTYPES_INDEX},
              .shape_inputs = OG_INPUT_BIT(1), .traits = OG_TRAIT_SHAPED_BY_RESULTS,
              ATTRS(EXCLUDE_PAD, {"src_shape", OG_KIND_INTS}),
              OG_RECIPE(infer_avg_gradient, expand_avg_gradient, "x>x")),
    {0},
};
// clang-format on

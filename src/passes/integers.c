/* Rules that keep quantised tensors 8 bits wide. */
#include "passes/rules.h"

#include "ops/quantized/dequantized.h"
#include "ops/quantized/narrow.h"
#include "ops/quantized/quantized.h"
#include "ops/window.h"

#include <math.h>

static bool is_narrow_product(const og_node *node) {
    return node->op == &og_op_narrow_matmul || node->op == &og_op_narrow_conv;
}

/* Cast(a product's int32 sums) to float32 -> the same product in float32, which rounds the same
 * number once. The ops that give such sums are roots only so that they wait for this. */
static og_value *integer_product_to_float(og_builder *b, const og_node *root) {
    const og_node *sum = og_input(root, 0)->producer;
    if (root->op != &og_op_cast || sum == NULL || !og_is_rewritable(sum) || !og_is_f32(root))
        return NULL;
    if (sum->op == &og_op_whole_sum)
        return og_biased(b, og_input(sum, 0), og_input(sum, 1));
    if (!is_narrow_product(sum) || og_is_f32(sum) || og_sole_reader(sum->outputs[0]) == NULL)
        return NULL;
    return og_build_narrow_product(
        b, sum->op == &og_op_narrow_conv ? sum : NULL,
        (og_quantized){og_input(sum, 0), NULL, og_input(sum, OG_NARROW_A_ZERO)},
        (og_quantized){og_input(sum, 1), NULL, og_input(sum, OG_NARROW_B_ZERO)}, NULL, false);
}

const og_rule og_rule_integer_product_to_float = {
    .name = "integer-product-to-float",
    .roots = {&og_op_cast, &og_op_whole_sum, &og_op_narrow_conv},
    .rewrite = integer_product_to_float};

/* What a zero point was before it was widened and reshaped. */
static og_value *stored_zero_point(const og_dequantized *x) {
    og_value *value = x->parts.zero_point;
    while (value->data == NULL && value->type->dtype == OG_F32 &&
           (og_made_by(value, &og_op_reshape) || og_made_by(value, &og_op_cast)))
        value = og_input(value->producer, 0);
    return value;
}

static bool has_byte_zero_point(const og_dequantized *x) {
    if (x->parts.zero_point == NULL)
        return true;
    const og_value *zero = stored_zero_point(x);
    const og_dtype dtype = x->parts.tensor->type->dtype;
    const double low = dtype == OG_I8 ? INT8_MIN : 0;
    for (int64_t i = 0; zero->data != NULL && i < og_type_count(zero->type); i++) {
        const double number = og_load_double(zero->data, zero->type->dtype, i);
        if (number != floor(number) || number < low || number > low + UINT8_MAX)
            return false;
    }
    return zero->data != NULL || zero->type->dtype == dtype;
}

/* A scalar, or a vector with so many axes of length 1 after it. */
static og_value *build_flat(og_builder *b, og_value *parameter, int trailing_axes) {
    if (parameter == NULL || og_is_single(parameter))
        return og_build_shaped(b, parameter, &(og_type){0});
    parameter = og_build_shaped(b, parameter, OG_SHAPE(og_type_count(parameter->type)));
    return trailing_axes > 0 ? og_build_trailing_axes(b, parameter, trailing_axes) : parameter;
}

static og_quantized build_operand(og_builder *b, const og_dequantized *x) {
    og_quantized operand = {og_build_viewed(b, x)};
    if (x->parts.zero_point != NULL)
        operand.zero_point =
            og_build_cast(b, build_flat(b, stored_zero_point(x), 0), x->parts.tensor->type->dtype);
    return operand;
}

/* `node` may be NULL. */
static bool fuses_across_reshape(const og_node *node) {
    if (node == NULL || !og_is_elementwise(node))
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (!og_is_single(og_input(node, i)) &&
            !og_same_shape(og_input_type(node, i), og_output_type(node, 0)))
            return false;
    return true;
}

/* Whether a pointwise convolution goes from the caller's planes straight back to the caller's. As a
 * product of the weights and those planes, it then needs no change of layout. */
static bool keeps_planes(const og_node *conv, const og_dequantized *x, const og_dequantized *w) {
    enum { FEWEST_PIXELS = 64 };
    const og_window window = og_window_of(conv);
    for (const og_window_axis *axis = window.axes; axis < window.axes + window.rank; axis++)
        if (axis->kernel != 1 || axis->stride != 1 || axis->pad_before != 0 || axis->pad_after != 0)
            return false;
    const og_value *result = conv->outputs[0];
    while (fuses_across_reshape(og_sole_reader(result)))
        result = og_sole_reader(result)->outputs[0];
    return result->output_uses > 0 && og_is_graph_input(x->parts.tensor) && x->view_count == 0 &&
           x->parts.tensor->strides == NULL && og_attr_int(conv, "group") == 1 &&
           og_is_single(w->parts.zero_point) && og_window_planes(&window).output >= FEWEST_PIXELS;
}

static og_value *build_on_planes(og_builder *b, const og_node *conv, og_quantized x,
                                 og_quantized w) {
    const og_type *type = og_input_type(conv, 0);
    x.tensor = og_build_shaped(
        b, x.tensor,
        OG_SHAPE(type->dims[0], type->dims[1], og_product(type->dims + 2, type->rank - 2)));
    w.tensor =
        og_build_shaped(b, w.tensor, OG_SHAPE(og_input_type(conv, 1)->dims[0], type->dims[1]));
    return og_build_narrow_product(b, NULL, w, x, NULL, false);
}

/* MatMul or Conv of two dequantized tensors -> their exact product, times both scales. */
static og_value *integer_product(og_builder *b, const og_node *root) {
    const bool convolves = root->op == &og_op_conv;
    const int columns = convolves ? 0 : og_input_type(root, 1)->rank - 1;
    og_dequantized x, w;
    if (!og_is_f32(root) || root->sums_exactly || og_input_type(root, 1)->rank < 2 ||
        !og_match_dequantized(og_input(root, 0), OG_DTYPES_BYTE, &x) ||
        !og_match_dequantized(og_input(root, 1), OG_DTYPES_BYTE, &w) ||
        !og_is_single(x.parts.scale) || !og_is_single(x.parts.zero_point) ||
        !og_varies_along(&w, w.parts.scale, columns) ||
        !og_varies_along(&w, w.parts.zero_point, columns) || !has_byte_zero_point(&x) ||
        !has_byte_zero_point(&w))
        return NULL;
    const og_type *weights = og_input_type(root, 1);
    const int64_t depth = convolves ? og_product(weights->dims + 1, weights->rank - 1)
                                    : weights->dims[weights->rank - 2];
    if (depth > OG_MOST_BYTE_TERMS)
        return NULL;
    const bool is_on_planes = convolves && keeps_planes(root, &x, &w);
    const int spatial_axes = is_on_planes ? 1 : convolves ? weights->rank - 2 : 0;
    og_value *scale = build_flat(b, w.parts.scale, spatial_axes);
    og_value *other = build_flat(b, x.parts.scale, 0);
    scale = scale == NULL ? other : other == NULL ? scale : og_times(b, scale, other);
    const og_quantized left = build_operand(b, &x), right = build_operand(b, &w);
    og_value *y = is_on_planes ? build_on_planes(b, root, left, right)
                               : og_build_narrow_product(b, convolves ? root : NULL, left, right,
                                                         NULL, false);
    y = scale != NULL ? og_times(b, y, scale) : y;
    y = og_biased(b, y, build_flat(b, og_input(root, 2), spatial_axes));
    return is_on_planes ? og_build_shaped(b, y, og_output_type(root, 0)) : y;
}

const og_rule og_rule_integer_product = {.name = "integer-product",
                                         .phase = OG_PHASE_NARROW,
                                         .numerics = OG_ROUNDS_DIFFERENTLY,
                                         .roots = {&og_op_matmul, &og_op_conv},
                                         .rewrite = integer_product};

/* For bytes with one constant scale, of a usual size, and one zero point. */
static bool match_bytes(og_value *value, og_dequantized *x, double *out_scale, double *out_zero) {
    *out_scale = 1;
    *out_zero = 0;
    return value->type->dtype == OG_F32 && og_match_dequantized(value, OG_DTYPES_BYTE, x) &&
           !x->is_rounded &&
           (x->parts.scale == NULL || og_match_scalar(x->parts.scale, out_scale)) &&
           (x->parts.zero_point == NULL || og_match_scalar(x->parts.zero_point, out_zero)) &&
           has_byte_zero_point(x) && *out_scale > 0x1p-100 && *out_scale < 0x1p100;
}

/* MaxPool(dequantized) -> dequantized MaxPool, if each window meets the input. */
static og_value *pool_bytes(og_builder *b, const og_node *root) {
    og_dequantized x;
    double scale, zero;
    if (!match_bytes(og_input(root, 0), &x, &scale, &zero))
        return NULL;
    const og_window window = og_window_of(root);
    for (const og_window_axis *axis = window.axes; axis < window.axes + window.rank; axis++)
        if (axis->dilation != 1 || axis->pad_before >= axis->kernel || axis->input == 0 ||
            (axis->output - 1) * axis->stride - axis->pad_before >= axis->input)
            return NULL;
    og_value *pooled = og_build(b, root->op, OG_IN(og_build_viewed(b, &x)), root->attrs);
    return og_build_dequantized(
        b, (og_quantized){pooled, og_real(b, scale), zero != 0 ? og_real(b, zero) : NULL});
}

const og_rule og_rule_pool_bytes = {.name = "pool-bytes",
                                    .phase = OG_PHASE_NARROW,
                                    .roots = {&og_op_max_pool},
                                    .rewrite = pool_bytes};

static og_value *undo_scalar(og_value *value, const og_op_def *op, double *scalar) {
    double found;
    og_value *x = og_match_with_scalar(value, op, &found);
    *scalar = x != NULL ? found : *scalar;
    return x != NULL ? x : value;
}

/* Quantize(Views(dequantized)) -> Views, where both have the same scale and zero point. */
static og_value *keep_quantized(og_builder *b, const og_node *root) {
    const og_dtype dtype = og_output_type(root, 0)->dtype;
    const og_node *clip = og_match(og_input(root, 0), &og_op_clip);
    const double lowest = dtype == OG_I8 ? INT8_MIN : 0;
    double low, high, scale = 1, zero = 0, own_scale, own_zero;
    if (!og_dtype_in(dtype, OG_DTYPES_BYTE) || clip == NULL ||
        !og_match_scalar(og_input(clip, 1), &low) || !og_match_scalar(og_input(clip, 2), &high) ||
        low != lowest || high != lowest + UINT8_MAX)
        return NULL;
    og_value *steps =
        og_match_input(undo_scalar(og_input(clip, 0), &og_op_add, &zero), &og_op_round);
    og_dequantized x;
    if (steps == NULL ||
        !match_bytes(undo_scalar(steps, &og_op_div, &scale), &x, &own_scale, &own_zero) ||
        x.parts.tensor->type->dtype != dtype || scale != own_scale || zero != own_zero)
        return NULL;
    return og_build_viewed(b, &x);
}

const og_rule og_rule_keep_quantized = {.name = "keep-quantized",
                                        .phase = OG_PHASE_NARROW,
                                        .roots = {&og_op_cast},
                                        .rewrite = keep_quantized};

#include "ops/quantized/narrow.h"

#include "ops/quantized/exact.h"
#include "ops/quantized/quantized.h"
#include "ops/window.h"

og_value *og_build_narrow_product(og_builder *b, const og_node *conv, og_quantized left,
                                  og_quantized right, og_value *bias, bool is_whole) {
    og_attr attrs[OG_MAX_OP_ATTRS] = {OG_INT_ATTR("whole", is_whole)};
    int count = 1;
    for (int i = 0; conv != NULL && i < conv->attrs.count; i++)
        if (og_attr_spec_of(&og_op_conv, conv->attrs.items[i].name) != NULL)
            attrs[count++] = conv->attrs.items[i];
    return og_build(b, conv != NULL ? &og_op_narrow_conv : &og_op_narrow_matmul,
                    OG_IN(left.tensor, right.tensor, bias, left.zero_point, right.zero_point),
                    (og_attrs){attrs, count});
}

static const og_op_def *real_op(const og_node *node) {
    return node->op->detail;
}

static og_status infer_narrow(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_infer_through(node, real_op(node), og_input_type(node, 0), og_input_type(node, 1),
                            outputs, err));
    outputs->dtype = og_attr_int(node, "whole") ? OG_I32 : OG_F32;
    return OG_OK;
}

static void expand_narrow(og_builder *b, const og_node *node, og_value **outputs) {
    og_quantized left = {og_input(node, 0), NULL, og_input(node, OG_NARROW_A_ZERO)};
    og_quantized right = {og_input(node, 1), NULL, og_input(node, OG_NARROW_B_ZERO)};
    const bool convolves = real_op(node) == &og_op_conv;
    if (og_dtype_is_float(og_input_type(node, 1)->dtype)) {
        og_value *x = og_build_cast(b, left.tensor, OG_F32);
        og_value *const inputs[] = {x, og_build_cast(b, right.tensor, OG_F32),
                                    og_input(node, OG_NARROW_BIAS)};
        outputs[0] = og_build_through(b, node, real_op(node), (og_values){inputs, 2 + convolves});
        return;
    }
    if (convolves && right.zero_point != NULL && right.zero_point->type->rank > 0)
        right.zero_point =
            og_build_trailing_axes(b, right.zero_point, og_input_type(node, 1)->rank - 1);
    const og_exact_sum sum = convolves ? og_build_exact_conv(b, node, left, right)
                                       : og_build_exact_matmul(b, left, right);
    outputs[0] = og_attr_int(node, "whole")
                     ? og_build_binary(b, &og_op_whole_sum, sum.high, sum.low)
                     : og_biased(b, sum.high, sum.low);
}

static double narrow_flops(const og_node *node) {
    return real_op(node)->flops(node);
}

// clang-format off
#define NARROW_ROW(name, op) \
    OG_ROW(name, 2, OG_NARROW_INPUTS), \
    .dtypes = {OG_DTYPES_SCALE | OG_DTYPES_BYTE, OG_DTYPES_16BIT_FLOAT | OG_DTYPES_BYTE, \
               OG_DTYPES_F32, OG_DTYPES_BYTE, OG_DTYPES_BYTE}, \
    .traits = OG_TRAIT_INTERNAL, .fusion = OG_FUSION_OUT_FUSIBLE, .detail = &(op), \
    .infer = infer_narrow, .expand = expand_narrow, .flops = narrow_flops
// clang-format on

const og_op_def og_op_narrow_matmul = {NARROW_ROW("NarrowMatMul", og_op_matmul),
                                       .attrs = {{"whole", OG_KIND_INT}}};
const og_op_def og_op_narrow_conv = {NARROW_ROW("NarrowConv", og_op_conv),
                                     .attrs = {OG_CONVOLUTION_ATTRS, {"whole", OG_KIND_INT}}};

og_value *og_build_coded_matmul(og_builder *b, og_value *a, const og_coded_weights *weights) {
    return og_build(b, &og_op_coded_matmul,
                    OG_IN(a, weights->codes, weights->scales, weights->zeros),
                    OG_ATTRS(OG_FLOAT_ATTR("zero", weights->zero),
                             OG_INT_ATTR("transposed", weights->is_transposed),
                             OG_INT_ATTR("allows_bytes", weights->allows_bytes)));
}

static og_type weights_type(const og_node *node) {
    const og_dim *codes = og_input_type(node, OG_CODED_CODES)->dims;
    const bool is_transposed = og_attr_int(node, "transposed");
    return (og_type){OG_F32, 2, {codes[is_transposed], codes[!is_transposed]}};
}

static og_status infer_coded(const og_node *node, og_type *outputs, og_error *err) {
    const og_type weights = weights_type(node);
    return og_infer_through(node, &og_op_matmul, og_input_type(node, 0), &weights, outputs, err);
}

static void expand_coded(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type type = weights_type(node);
    const int64_t groups = og_input_type(node, OG_CODED_SCALES)->dims[0];
    const og_type *grid = OG_SHAPE(groups, 1, type.dims[1]);
    og_value *w = og_build_cast(b, og_input(node, OG_CODED_CODES), OG_F32);
    if (og_attr_int(node, "transposed"))
        w = og_build_swapped_last_axes(b, w);
    w = og_build_shaped(b, w, OG_SHAPE(groups, type.dims[0] / groups, type.dims[1]));
    w = og_build_with_scalar(b, &og_op_sub, w, og_attr_float(node, "zero"));
    if (og_input(node, OG_CODED_ZEROS) != NULL)
        w = og_minus(b, w, og_build_shaped(b, og_input(node, OG_CODED_ZEROS), grid));
    w = og_times(b, w, og_build_shaped(b, og_input(node, OG_CODED_SCALES), grid));
    outputs[0] = og_build_binary(b, &og_op_matmul, og_input(node, 0), og_build_shaped(b, w, &type));
}

const og_op_def og_op_coded_matmul = {
    OG_ROW("CodedMatMul", 3, 4),
    .dtypes = {OG_DTYPES_F32, OG_DTYPES_BYTE | OG_DTYPE_BIT(OG_U4) | OG_DTYPE_BIT(OG_I4)},
    .attrs = {{"zero", OG_KIND_FLOAT}, {"transposed", OG_KIND_INT}, {"allows_bytes", OG_KIND_INT}},
    .traits = OG_TRAIT_INTERNAL,
    .fusion = OG_FUSION_OUT_FUSIBLE,
    .detail = &og_op_matmul,
    .infer = infer_coded,
    .expand = expand_coded,
    .flops = narrow_flops};

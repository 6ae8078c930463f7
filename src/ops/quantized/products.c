#include "ops/quantized/products.h"

#include "ops/quantized/exact.h"
#include "ops/quantized/narrow.h"
#include "ops/quantized/quantized.h"
#include "ops/window.h"

static const og_product_ports *ports_of(const og_node *node) {
    return node->op->detail;
}

static const og_op_def *real_op(og_product_kind kind) {
    return kind == OG_PRODUCT_CONV   ? &og_op_conv
           : kind == OG_PRODUCT_GEMM ? og_op_find(NULL, "Gemm")
                                     : &og_op_matmul;
}

/* A parameter is single, or has an element for each position along `kept`. If `summed` differs
 * from that, it may also have the tensor's shape with length 1 there. Both count from the end. */
static og_status check_parameter(const og_node *node, int input, const og_type *tensor, int kept,
                                 int summed, og_error *err) {
    const char *role = "a scale or zero point";
    if (!og_has_rank(tensor) || og_check_single(node, input, role, NULL) == OG_OK)
        return OG_OK;
    if (tensor->rank < 2)
        return og_check_single(node, input, role, err);
    if (og_input_type(node, input)->rank == 1 || kept == summed)
        return og_check_vector(node, input, role, og_dim_at(tensor, kept), err);
    og_type line = *tensor;
    line.dims[line.rank + summed] = 1;
    return og_check_broadcasts(node, input, role, &line, err);
}

static og_status check_operand(const og_node *node, og_quantized_ports ports, int kept, int summed,
                               og_error *err) {
    const og_type *tensor = og_input_type(node, ports.tensor);
    OG_TRY(check_parameter(node, ports.scale, tensor, kept, summed, err));
    OG_TRY(check_parameter(node, ports.zero_point, tensor, kept, summed, err));
    return og_check_same_dtype(node, ports.zero_point, ports.tensor, err);
}

static og_status check_parameters(const og_node *node, const og_type *result, og_error *err) {
    const og_product_ports *ports = ports_of(node);
    if (ports->kind == OG_PRODUCT_MATMUL) {
        OG_TRY(check_operand(node, ports->left, -2, -1, err));
        OG_TRY(check_operand(node, ports->right, -1, -2, err));
        if (og_input_type(node, ports->left.tensor)->rank == 1 ||
            og_input_type(node, ports->right.tensor)->rank == 1) {
            OG_TRY(og_check_single(node, ports->left.scale, "a scale", err));
            OG_TRY(og_check_single(node, ports->right.scale, "a scale", err));
        }
        return og_check_broadcasts(node, ports->bias, "the bias", result, err);
    }
    OG_TRY(og_check_per_tensor(node, ports->left, err));
    if (ports->kind == OG_PRODUCT_CONV) {
        OG_TRY(check_operand(node, ports->right, 0, 0, err));
        return og_check_vector(node, ports->bias, "the bias", og_dim_at(result, 1), err);
    }
    const int columns = og_attr_int(node, "transB") ? 0 : 1;
    OG_TRY(og_check_rank(node, ports->left.tensor, "A", 2, 2, err));
    OG_TRY(check_operand(node, ports->right, columns, columns, err));
    return og_check_broadcasts(node, ports->bias, "the bias", result, err);
}

og_status og_infer_quantized_product(const og_node *node, og_type *outputs, og_error *err) {
    const og_product_ports *ports = ports_of(node);
    const og_value *scale = og_input(node, ports->right.scale);
    const og_value *zero_point = og_input(node, ports->result_zero_point);
    OG_TRY(og_infer_through(node, real_op(ports->kind), og_input_type(node, ports->left.tensor),
                            og_input_type(node, ports->right.tensor), outputs, err));
    outputs->dtype = zero_point != NULL ? zero_point->type->dtype
                     : scale != NULL    ? scale->type->dtype
                                        : OG_I32;
    if ((zero_point == NULL) != (og_input(node, ports->result_scale) == NULL))
        return og_fail(err, OG_INVALID_GRAPH, "the result needs both a scale and a zero point");
    OG_TRY(og_check_per_tensor(
        node, (og_quantized_ports){OG_NO_INPUT, ports->result_scale, ports->result_zero_point},
        err));
    return check_parameters(node, outputs, err);
}

/* A vector with that many axes after it; anything else as it is. */
static og_value *moved_left(og_builder *b, og_value *x, int count) {
    return x != NULL && x->type->rank == 1 ? og_build_trailing_axes(b, x, count) : x;
}

typedef struct product {
    og_quantized left, right; /* their scales broadcast to the result */
    og_value *bias;
    og_value *sum; /* int32 if there are no scales */
} product;

static bool suits_narrow_product(og_builder *b, const product *p) {
    const og_value *left = p->left.zero_point, *right = p->right.zero_point;
    return b->status == OG_OK && og_dtype_in(p->left.tensor->type->dtype, OG_DTYPES_BYTE) &&
           og_dtype_in(p->right.tensor->type->dtype, OG_DTYPES_BYTE) &&
           (left == NULL || left->type->rank == 0) && (right == NULL || right->type->rank <= 1);
}

static void convolve(og_builder *b, const og_node *node, product *p) {
    const int spatial_axes = og_output_type(node, 0)->rank - 2;
    p->right.scale = moved_left(b, p->right.scale, spatial_axes);
    p->bias = moved_left(b, p->bias, spatial_axes);
    p->sum = og_build_narrow_product(b, node, p->left, p->right, NULL, p->right.scale == NULL);
}

static void multiply(og_builder *b, const og_node *node, product *p) {
    if (ports_of(node)->kind == OG_PRODUCT_GEMM) {
        if (og_attr_int(node, "transA"))
            p->left.tensor = og_build_swapped_last_axes(b, p->left.tensor);
        if (og_attr_int(node, "transB"))
            p->right.tensor = og_build_swapped_last_axes(b, p->right.tensor);
        p->left.scale = og_build_scaled(b, p->left.scale, og_attr_float(node, "alpha"));
    }
    if (og_input_type(node, ports_of(node)->left.tensor)->dtype == OG_F32)
        p->left = og_build_dynamically_quantized(b, p->left.tensor);
    p->left.zero_point = moved_left(b, p->left.zero_point, 1);
    p->left.scale = moved_left(b, p->left.scale, 1);
    const bool is_whole = p->right.scale == NULL;
    if (suits_narrow_product(b, p)) {
        p->sum = og_build_narrow_product(b, NULL, p->left, p->right, NULL, is_whole);
        return;
    }
    const og_exact_sum sum = og_build_exact_matmul(b, p->left, p->right);
    p->sum = is_whole ? og_build_binary(b, &og_op_whole_sum, sum.high, sum.low)
                      : og_biased(b, sum.high, sum.low);
}

og_value *og_build_quantized_product(og_builder *b, const og_node *node) {
    const og_product_ports *ports = ports_of(node);
    product p = {.bias = og_input(node, ports->bias)};
    p.left = og_quantized_inputs(b, node, ports->left);
    p.right = og_quantized_inputs(b, node, ports->right);
    const bool has_whole_bias = p.bias != NULL && p.bias->type->dtype == OG_I32;
    (ports->kind == OG_PRODUCT_CONV ? convolve : multiply)(b, node, &p);
    if (p.right.scale == NULL)
        return p.sum;
    const og_quantized result = og_quantized_inputs(
        b, node, (og_quantized_ports){OG_NO_INPUT, ports->result_scale, ports->result_zero_point});
    og_value *factor = og_build_cast(b, p.left.scale, OG_F32);
    factor = og_times(b, factor, og_build_cast(b, p.right.scale, OG_F32));
    if (result.scale != NULL)
        factor = og_build_binary(b, &og_op_div, factor, og_build_cast(b, result.scale, OG_F32));
    og_value *y = has_whole_bias ? og_times(b, og_biased(b, p.sum, p.bias), factor)
                                 : og_biased(b, og_times(b, p.sum, factor), p.bias);
    return result.scale != NULL
               ? og_build_stored(b, y, result.zero_point, og_output_type(node, 0)->dtype)
               : y;
}

void og_expand_quantized_product(og_builder *b, const og_node *node, og_value **outputs) {
    og_build_output(b, node, outputs, 0, og_build_quantized_product(b, node));
}

// clang-format off
#define NONE OG_NO_INPUT
#define BYTE OG_DTYPES_BYTE
#define NARROW (OG_DTYPES_BYTE | OG_DTYPES_SIGNED_F8)

static const og_op_def matmul_integer = {
    OG_ROW("MatMulInteger", 2, 4), .dtypes = {BYTE, BYTE, BYTE, BYTE},
    OG_QUANTIZED_PRODUCT(OG_PRODUCT_MATMUL, {0, NONE, 2}, {1, NONE, 3}, NONE, NONE, NONE)};

static const og_op_def conv_integer = {
    OG_ROW("ConvInteger", 2, 4), .dtypes = {BYTE, BYTE, BYTE, BYTE}, .attrs = {OG_CONVOLUTION_ATTRS},
    OG_QUANTIZED_PRODUCT(OG_PRODUCT_CONV, {0, NONE, 2}, {1, NONE, 3}, NONE, NONE, NONE)};

static const og_op_def linear_matmul = {
    OG_ROW("QLinearMatMul", 8, 8),
    .listed_dtypes = (const og_dtypes[]){NARROW, OG_DTYPES_SCALE, NARROW, NARROW, OG_DTYPES_SCALE,
                                         NARROW, OG_DTYPES_SCALE, NARROW},
    OG_QUANTIZED_PRODUCT(OG_PRODUCT_MATMUL, {0, 1, 2}, {3, 4, 5}, NONE, 6, 7)};

static const og_op_def linear_conv = {
    OG_ROW("QLinearConv", 8, 9), .attrs = {OG_CONVOLUTION_ATTRS},
    .listed_dtypes = (const og_dtypes[]){BYTE, OG_DTYPES_F32, BYTE, BYTE, OG_DTYPES_F32, BYTE,
                                         OG_DTYPES_F32, BYTE, OG_DTYPE_BIT(OG_I32)},
    OG_QUANTIZED_PRODUCT(OG_PRODUCT_CONV, {0, 1, 2}, {3, 4, 5}, 8, 6, 7)};
// clang-format on

const og_op_entry og_quantized_product_ops[] = {
    {&matmul_integer, 10}, {&conv_integer, 10}, {&linear_matmul, 10},
    {&linear_conv, 10},    {&og_op_whole_sum},  {0},
};

/* The ops that ONNX Runtime's quantiser writes. A QLinear op is an ONNX one between dequantising
 * its operands and quantising its result. */
#include "ops/microsoft/microsoft.h"
#include "ops/quantized/products.h"
#include "ops/window.h"

/* Each operand is three inputs: the tensor, its scale and its zero point. */
enum { PORTS = 3 };

typedef struct wrapping {
    const char *kind;
    int first_operand;
    int result_scale; /* its zero point follows */
} wrapping;

static const wrapping *wrapping_of(const og_node *node) {
    return node->op->detail;
}

static const og_op_def *wrapped_op(const og_node *node) {
    const og_attr *opset = og_attr_find(node, "opset");
    return og_op_find(NULL, opset && opset->value.i < 13 ? "Softmax-1" : wrapping_of(node)->kind);
}

/* They reach up to the result's parameters or, if those come first, to the end. */
static int count_operands(const og_node *node) {
    const wrapping *w = wrapping_of(node);
    const int end = w->result_scale > 0 ? w->result_scale : node->input_count + PORTS - 1;
    return (end - w->first_operand) / PORTS;
}

static og_quantized_ports operand_ports(const og_node *node, int operand) {
    const int first = wrapping_of(node)->first_operand + PORTS * operand;
    return (og_quantized_ports){first, first + 1, first + 2};
}

/* The result has the first operand's type, so that stands for it. */
static og_quantized_ports result_ports(const og_node *node) {
    const wrapping *w = wrapping_of(node);
    return (og_quantized_ports){w->first_operand, w->result_scale, w->result_scale + 1};
}

static og_status check_ports(const og_node *node, og_quantized_ports ports, og_error *err) {
    OG_TRY(og_check_present(node, ports.tensor, "an operand", err));
    OG_TRY(og_check_present(node, ports.scale, "a scale", err));
    if (!og_dtype_in(og_input_type(node, ports.tensor)->dtype, OG_DTYPES_BYTE) ||
        og_input_type(node, ports.scale)->dtype != OG_F32)
        return og_fail(err, OG_INVALID_GRAPH, "input %d must be 8-bit, and input %d float32",
                       ports.tensor, ports.scale);
    return og_check_per_tensor(node, ports, err);
}

static og_status infer_wrapped(const og_node *node, og_type *outputs, og_error *err) {
    if (og_attr_find(node, "channels_last") != NULL)
        OG_TRY(og_refuse_attr(node, "channels_last", err));
    OG_TRY(check_ports(node, result_ports(node), err));
    const og_op_def *op = wrapped_op(node);
    for (int i = 0; i < count_operands(node); i++) {
        const og_quantized_ports ports = operand_ports(node, i);
        OG_TRY(check_ports(node, ports, err));
        const og_type *operand = og_input_type(node, ports.tensor), so_far = outputs[0];
        if (i > 0)
            OG_TRY(og_infer_through(node, op, &so_far, operand, outputs, err));
        else if (op->inputs.min > 1)
            outputs[0] = *operand;
        else
            OG_TRY(og_infer_through(node, op, operand, NULL, outputs, err));
    }
    return OG_OK;
}

static void expand_wrapped(og_builder *b, const og_node *node, og_value **outputs) {
    const int count = count_operands(node);
    og_value **operands = og_build_alloc(b, (size_t)count, sizeof(og_value *));
    for (int i = 0; operands != NULL && i < count; i++)
        operands[i] = og_build_dequantized(b, og_quantized_inputs(b, node, operand_ports(node, i)));
    if (b->status != OG_OK)
        return;
    og_value *y = og_build_through(b, node, wrapped_op(node), (og_values){operands, count});
    const og_quantized result = og_quantized_inputs(b, node, result_ports(node));
    outputs[0] = og_build_stored(b, og_build_binary(b, &og_op_div, y, result.scale),
                                 result.zero_point, og_output_type(node, 0)->dtype);
}

/* ONNX's ops of these names, from before they took 4 and 16 bits. */
static og_status infer_conversion(const og_node *node, og_type *outputs, og_error *err) {
    return og_infer_as(node, node->op->detail, node->attrs, outputs, err);
}

static void expand_conversion(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = og_build_through(b, node, node->op->detail,
                                  OG_IN(og_input(node, 0), og_input(node, 1), og_input(node, 2)));
}

// clang-format off
#define NONE OG_NO_INPUT
#define BYTE OG_DTYPES_BYTE
#define F32 OG_DTYPES_F32
#define INT32 OG_DTYPE_BIT(OG_I32)
#define REAL OG_DTYPES_SCALE
#define WHOLE (BYTE | OG_DTYPE_BIT(OG_U16) | OG_DTYPE_BIT(OG_I16) | OG_DTYPES_PACKED_INTEGER)
#define CHANNELS_LAST {"channels_last", OG_KIND_INT}

#define ENTRY(op_type, min_inputs, max_inputs, ...) \
    {&(const og_op_def){OG_ROW(OG_MICROSOFT(op_type), min_inputs, max_inputs), __VA_ARGS__}}
#define WRAPPED(kind, max_inputs, first_operand, result_scale, ...) \
    ENTRY("QLinear" kind, 2, max_inputs, .dtypes = {BYTE | F32}, .attrs = {__VA_ARGS__}, \
          .traits = OG_TRAIT_OWN_TYPES | OG_TRAIT_MIXED_TYPES, \
          .detail = &(const wrapping){kind, first_operand, result_scale}, \
          .infer = infer_wrapped, .expand = expand_wrapped)
#define CONVERSION(op_type, op, ...) \
    ENTRY(op_type, 2, 3, .dtypes = {__VA_ARGS__}, .attrs = {{"axis", OG_KIND_INT, {.i = 1}}}, \
          .traits = OG_TRAIT_OWN_TYPES, .fusion = OG_FUSION_ELEMENTWISE, .detail = &(op), \
          .infer = infer_conversion, .expand = expand_conversion)

const og_op_entry og_microsoft_quantized_ops[] = {
    CONVERSION("QuantizeLinear", og_op_quantize, REAL, 0, WHOLE),
    CONVERSION("DequantizeLinear", og_op_dequantize, WHOLE | INT32, REAL),

    WRAPPED("Add", 8, 0, 6, {0}),
    WRAPPED("Mul", 8, 0, 6, {0}),
    WRAPPED("Concat", OG_VARIADIC, 2, 0, {"axis", OG_KIND_INT, .required = true}),
    WRAPPED("Sigmoid", 5, 0, 3, {0}),
    WRAPPED("LeakyRelu", 5, 0, 3, {"alpha", OG_KIND_FLOAT, {.f = 0.01F}}),
    WRAPPED("Softmax", 5, 0, 3, {"axis", OG_KIND_INT, .required = true},
            {"opset", OG_KIND_INT, .required = true}),
    WRAPPED("GlobalAveragePool", 5, 0, 3, CHANNELS_LAST),
    WRAPPED("AveragePool", 5, 0, 3, OG_WINDOW_ATTRS, {"kernel_shape", OG_KIND_INTS, .required = true},
            {"ceil_mode", OG_KIND_INT}, {"count_include_pad", OG_KIND_INT}, CHANNELS_LAST),

    ENTRY("DynamicQuantizeMatMul", 3, 5, .dtypes = {F32, BYTE, F32, BYTE, F32},
          OG_QUANTIZED_PRODUCT(OG_PRODUCT_MATMUL, {0, NONE, NONE}, {1, 2, 3}, 4, NONE, NONE)),
    ENTRY("MatMulIntegerToFloat", 4, 7,
          .listed_dtypes = (const og_dtypes[]){BYTE, BYTE, REAL, REAL, BYTE, BYTE, REAL},
          OG_QUANTIZED_PRODUCT(OG_PRODUCT_MATMUL, {0, 2, 4}, {1, 3, 5}, 6, NONE, NONE)),
    ENTRY("QGemm", 6, 9,
          .listed_dtypes = (const og_dtypes[]){BYTE, F32, BYTE, BYTE, F32, BYTE, INT32, F32, BYTE},
          .attrs = {{"alpha", OG_KIND_FLOAT, {.f = 1}}, {"transA", OG_KIND_INT},
                    {"transB", OG_KIND_INT}},
          OG_QUANTIZED_PRODUCT(OG_PRODUCT_GEMM, {0, 1, 2}, {3, 4, 5}, 6, 7, 8)),
    {0},
};
// clang-format on

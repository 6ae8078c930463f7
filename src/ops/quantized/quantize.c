/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear. */
#include "ops/quantized/quantize.h"

#include "ops/quantized/quantized.h"
#include "ops/scalar.h"

enum { TENSOR, SCALE, ZERO_POINT };

#define STORED                                                                                     \
    (OG_DTYPES_BYTE | OG_DTYPE_BIT(OG_U16) | OG_DTYPE_BIT(OG_I16) | OG_DTYPES_SIGNED_F8 |          \
     OG_DTYPES_PACKED)

og_status og_check_per_tensor(const og_node *node, og_quantized_ports ports, og_error *err) {
    OG_TRY(og_check_single(node, ports.scale, "a scale", err));
    OG_TRY(og_check_single(node, ports.zero_point, "a zero point", err));
    return og_check_same_dtype(node, ports.zero_point, ports.tensor, err);
}

/* Larger ones count as weights, which compiling leaves unread. */
static bool is_known_zero(const og_value *x) {
    enum { MOST_READ = 1 << 16 };
    const int64_t count = og_type_count(x->type);
    bool is_zero = x->data != NULL && count <= MOST_READ;
    for (int64_t i = 0; is_zero && i < count; i++)
        is_zero = og_load_bits(x->data, x->type->dtype, i) == 0;
    return is_zero;
}

static og_value *scalar_if_single(og_builder *b, og_value *x) {
    return x != NULL && og_type_count(x->type) == 1 ? og_build_shaped(b, x, &(og_type){0}) : x;
}

og_quantized og_quantized_inputs(og_builder *b, const og_node *node, og_quantized_ports ports) {
    og_value *zero_point = og_input(node, ports.zero_point);
    og_quantized x = {og_input(node, ports.tensor),
                      scalar_if_single(b, og_input(node, ports.scale))};
    if (zero_point != NULL && !is_known_zero(zero_point))
        x.zero_point = scalar_if_single(b, zero_point);
    return x;
}

og_value *og_build_centred(og_builder *b, og_value *q, og_value *zero_point) {
    q = og_build_cast(b, q, OG_F32);
    return zero_point != NULL ? og_minus(b, q, og_build_cast(b, zero_point, OG_F32)) : q;
}

og_value *og_build_dequantized(og_builder *b, og_quantized x) {
    og_value *centred = og_build_centred(b, x.tensor, x.zero_point);
    return og_times(b, centred, og_build_cast(b, x.scale, OG_F32));
}

og_value *og_build_stored(og_builder *b, og_value *steps, og_value *zero_point, og_dtype dtype) {
    if (og_dtype_is_float(dtype))
        return og_build_cast(b, og_biased(b, steps, zero_point), dtype);
    steps = og_biased(b, og_build_unary(b, &og_op_round, steps), zero_point);
    const double lowest = (double)og_scalar_lowest(dtype).integer;
    const double highest = (double)og_scalar_highest(dtype).integer;
    return og_build_cast(b, og_clipped(b, steps, lowest, highest), dtype);
}

/* A single scale stands for the whole tensor, whatever the attributes say. */
static og_status check_parameters(const og_node *node, og_error *err) {
    const int64_t block = og_attr_int(node, "block_size");
    if (block < 0)
        return og_fail(err, OG_INVALID_GRAPH, "block_size cannot be %" PRId64, block);
    if (og_check_single(node, SCALE, "the scale", NULL) == OG_OK &&
        og_check_single(node, ZERO_POINT, "the zero point", NULL) == OG_OK)
        return OG_OK;
    int axis;
    OG_TRY(og_node_axis(node, &axis, err));
    og_type grid = *og_input_type(node, TENSOR);
    const og_dim length = og_dim_at(&grid, axis);
    if (block == 0)
        grid = *OG_SHAPE(length);
    else
        grid.dims[axis] = length > 0 ? (length - 1) / block + 1 : length;
    OG_TRY(og_check_shape(node, SCALE, "the scale", &grid, err));
    return og_check_shape(node, ZERO_POINT, "the zero point", &grid, err);
}

/* The type that an int attribute names, or else `fallback`. */
static og_status read_dtype(const og_node *node, const char *name, og_dtype fallback,
                            og_dtypes allowed, og_dtype *out_dtype, og_error *err) {
    const int64_t code = og_attr_int(node, name) != 0 ? og_attr_int(node, name) : fallback;
    OG_TRY(og_check_dtype_code(code, err));
    *out_dtype = (og_dtype)code;
    if (!og_dtype_in(*out_dtype, allowed))
        return og_fail(err, OG_INVALID_GRAPH, "%s cannot be %s", name, og_dtype_name(*out_dtype));
    return OG_OK;
}

static og_status read_precision(const og_node *node, og_dtype *out_dtype, og_error *err) {
    const og_dtype scale = og_input_type(node, SCALE)->dtype;
    return read_dtype(node, "precision", og_dtype_in(scale, OG_DTYPES_FLOAT) ? scale : OG_F32,
                      OG_DTYPES_FLOAT, out_dtype, err);
}

static og_status infer_quantize(const og_node *node, og_type *outputs, og_error *err) {
    const og_value *zero_point = og_input(node, ZERO_POINT);
    const og_dtype usual = zero_point != NULL ? zero_point->type->dtype : OG_U8;
    og_dtype precision;
    outputs[0] = *og_input_type(node, TENSOR);
    OG_TRY(read_precision(node, &precision, err));
    OG_TRY(read_dtype(node, "output_dtype", usual,
                      zero_point != NULL ? OG_DTYPE_BIT(usual) : STORED, &outputs->dtype, err));
    return check_parameters(node, err);
}

static og_status infer_dequantize(const og_node *node, og_type *outputs, og_error *err) {
    outputs[0] = *og_input_type(node, TENSOR);
    OG_TRY(read_dtype(node, "output_dtype", og_input_type(node, SCALE)->dtype, OG_DTYPES_SCALE,
                      &outputs->dtype, err));
    return check_parameters(node, err);
}

/* A scale or a zero point in `dtype`, ready to broadcast. */
static og_value *spread(og_builder *b, const og_node *node, og_value *parameter, og_dtype dtype) {
    parameter = og_build_cast(b, parameter, dtype);
    if (parameter == NULL || parameter->type->rank == 0)
        return parameter;
    const og_type *x = og_input_type(node, TENSOR);
    const int axis = og_axis_of(node);
    const int64_t block = og_min(og_attr_int(node, "block_size"), OG_MAX_ELEMENTS);
    if (block == 0)
        return og_build_trailing_axes(b, parameter, x->rank - 1 - axis);
    if (x->rank == 2 && x->dims[axis] % block == 0) { /* as the rule for coded weights knows it */
        const og_dim *grid = parameter->type->dims;
        og_type split =
            *(axis == 0 ? OG_SHAPE(grid[0], 1, grid[1]) : OG_SHAPE(grid[0], grid[1], 1));
        parameter = og_build_shaped(b, parameter, &split);
        split.dims[axis + 1] = block;
        return og_build_shaped(b, og_build_expand(b, parameter, split.rank, split.dims), x);
    }
    og_value *positions = og_build_positions(b, x->dims[axis], 0);
    return og_build_gather(b, parameter,
                           og_build_with_scalar(b, &og_op_div, positions, (double)block), axis);
}

static og_quantized spread_inputs(og_builder *b, const og_node *node, og_dtype scale_dtype) {
    og_quantized x = og_quantized_inputs(b, node, (og_quantized_ports){TENSOR, SCALE, ZERO_POINT});
    x.scale = spread(b, node, x.scale, scale_dtype);
    x.zero_point = spread(b, node, x.zero_point, OG_F32);
    return x;
}

static void expand_quantize(og_builder *b, const og_node *node, og_value **outputs) {
    const og_dtype dtype = og_output_type(node, 0)->dtype;
    og_dtype precision = OG_F32;
    read_precision(node, &precision, NULL);
    const og_quantized x = spread_inputs(b, node, precision);
    og_value *steps =
        og_build_binary(b, &og_op_div, og_build_cast(b, x.tensor, precision), x.scale);
    if (og_dtype_is_float(dtype)) {
        steps = og_biased(b, steps, x.zero_point);
        outputs[0] = og_build(b, &og_op_cast, OG_IN(steps),
                              OG_ATTRS(OG_INT_ATTR("to", dtype),
                                       OG_INT_ATTR("saturate", og_attr_int(node, "saturate"))));
        return;
    }
    if (precision == OG_F64) /* float32 would see ties that are none */
        steps = og_build_unary(b, &og_op_round, steps);
    outputs[0] = og_build_stored(b, og_build_cast(b, steps, OG_F32), x.zero_point, dtype);
}

static void expand_dequantize(og_builder *b, const og_node *node, og_value **outputs) {
    og_build_output(b, node, outputs, 0, og_build_dequantized(b, spread_inputs(b, node, OG_F32)));
}

// clang-format off
#define GRID_ATTRS \
    {"axis", OG_KIND_INT, {.i = 1}}, {"block_size", OG_KIND_INT}, {"output_dtype", OG_KIND_INT}
// clang-format on
#define INT32 OG_DTYPE_BIT(OG_I32)
#define SCALES (OG_DTYPES_SCALE | OG_DTYPE_BIT(OG_F8_E8M0))

const og_op_def og_op_quantize = {
    OG_ROW("QuantizeLinear", 2, 3),
    .dtypes = {OG_DTYPES_SCALE | INT32, SCALES | INT32, STORED},
    .attrs = {GRID_ATTRS, {"saturate", OG_KIND_INT, {.i = 1}}, {"precision", OG_KIND_INT}},
    .traits = OG_TRAIT_OWN_TYPES,
    .fusion = OG_FUSION_ELEMENTWISE,
    .infer = infer_quantize,
    .expand = expand_quantize};

const og_op_def og_op_dequantize = {
    OG_ROW("DequantizeLinear", 2, 3), .dtypes = {STORED | INT32, SCALES}, .attrs = {GRID_ATTRS},
    .traits = OG_TRAIT_OWN_TYPES,     .fusion = OG_FUSION_ELEMENTWISE,    .infer = infer_dequantize,
    .expand = expand_dequantize};

/* The lower or upper end of x's range, which always has 0 in it. */
static og_value *range_end(og_builder *b, og_value *x, bool is_upper) {
    og_value *end = og_build_reduce(b, is_upper ? &og_op_reduce_max : &og_op_reduce_min, x,
                                    og_axis_range(0, x->type->rank));
    end = og_build_shaped(b, end, &(og_type){0});
    return og_build_with_scalar(b, is_upper ? &og_op_max : &og_op_min, end, 0);
}

og_quantized og_build_dynamically_quantized(og_builder *b, og_value *x) {
    if (x == NULL)
        return (og_quantized){0};
    og_value *low = range_end(b, x, false), *high = range_end(b, x, true);
    og_value *scale = og_build_with_scalar(b, &og_op_div, og_minus(b, high, low), UINT8_MAX);
    og_value *is_empty = og_build_with_scalar(b, &og_op_equal, scale, 0);
    scale = og_build_where(b, is_empty, og_real(b, 1), scale);
    og_value *below = og_build_binary(b, &og_op_div, og_build_unary(b, &og_op_neg, low), scale);
    og_value *zero_point = og_build_stored(b, below, NULL, OG_U8);
    og_value *steps = og_build_binary(b, &og_op_div, x, scale);
    return (og_quantized){og_build_stored(b, steps, zero_point, OG_U8), scale, zero_point};
}

static og_status infer_dynamic(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    outputs[TENSOR] = *og_input_type(node, 0);
    outputs[TENSOR].dtype = OG_U8;
    outputs[SCALE] = (og_type){OG_F32};
    outputs[ZERO_POINT] = (og_type){OG_U8};
    return OG_OK;
}

static void expand_dynamic(og_builder *b, const og_node *node, og_value **outputs) {
    const og_quantized y = og_build_dynamically_quantized(b, og_input(node, 0));
    outputs[TENSOR] = y.tensor;
    outputs[SCALE] = y.scale;
    outputs[ZERO_POINT] = y.zero_point;
}

static const og_op_def dynamic_quantize = {.name = "DynamicQuantizeLinear",
                                           .inputs = {1, 1},
                                           .outputs = {3, 3},
                                           .dtypes = {OG_DTYPES_F32},
                                           .traits = OG_TRAIT_OWN_TYPES,
                                           .infer = infer_dynamic,
                                           .expand = expand_dynamic};

const og_op_entry og_quantizing_ops[] = {
    {&og_op_quantize,
     10,
     {{"axis", 13}, {"saturate", 19}, {"block_size", 21}, {"output_dtype", 21}, {"precision", 23}}},
    {&og_op_dequantize, 10, {{"axis", 13}, {"block_size", 21}, {"output_dtype", 23}}},
    {&dynamic_quantize, 11},
    {0},
};

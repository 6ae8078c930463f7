/* Block scaling: narrow elements that share one scale for each block. */
#include "ops/hipdnn/common.h"
#include "ops/scalar.h"

#include <math.h>

/* One axis is split in two on the way. */
enum { MAX_RANK = OG_MAX_RANK - 1 };

/* `type` with the length `outer` along `axis`, and a new axis of `inner` after that. */
static og_type split_axis(const og_type *type, int axis, int64_t outer, int64_t inner) {
    og_type split = *type;
    for (int i = split.rank++; i > axis + 1; i--)
        split.dims[i] = type->dims[i - 1];
    split.dims[axis] = outer;
    split.dims[axis + 1] = inner;
    return split;
}

static og_status infer_dequantize(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, 0, "x", 1, MAX_RANK, err));
    const og_type *x = og_input_type(node, 0);
    const og_ints sizes = og_attr_ints(node, "block_size");
    if (sizes.count < 1 || sizes.count > (og_has_rank(x) ? x->rank : MAX_RANK))
        return og_fail(err, OG_INVALID_GRAPH, "block_size has %" PRId64 " entries, but x is %s",
                       sizes.count, og_shape_text(x).text);
    og_type scale = *x, y = *x;
    for (int i = 0; i < sizes.count; i++) {
        const int axis = x->rank - (int)sizes.count + i;
        if (sizes.data[i] < 1 || sizes.data[i] > INT32_MAX)
            return og_fail(err, OG_INVALID_GRAPH, "block_size[%d] cannot be %" PRId64, i,
                           sizes.data[i]);
        if (og_has_rank(x) && og_dim_is_known(x->dims[axis]))
            scale.dims[axis] = og_ceil_div(x->dims[axis], sizes.data[i]);
    }
    y.dtype = og_working_dtype(x->dtype);
    og_hipdnn_set_result(node, outputs, 0, &y);
    return og_check_shape(node, 1, "the scale", &scale, err);
}

/* Repeats each element along `axis` to fill a block, of which the last may be cut short. */
static og_value *fill_blocks(og_builder *b, og_value *scale, int axis, int64_t size,
                             int64_t length) {
    if (scale == NULL || size == 1 || size >= length)
        return scale;
    og_type filled = *scale->type;
    const og_type column = split_axis(&filled, axis, filled.dims[axis], 1);
    const og_type blocks = split_axis(&filled, axis, filled.dims[axis], size);
    filled.dims[axis] *= size;
    scale = og_build_expand(b, og_build_shaped(b, scale, &column), blocks.rank, blocks.dims);
    scale = og_build_shaped(b, scale, &filled);
    return filled.dims[axis] == length ? scale : og_build_slice(b, scale, axis, 0, length);
}

static void expand_dequantize(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *type = og_input_type(node, 0);
    const og_ints sizes = og_attr_ints(node, "block_size");
    og_value *x = og_hipdnn_operand(b, node, 0), *scale = og_hipdnn_operand(b, node, 1);
    if (og_attr_get(node, "is_negative_scale").b)
        scale = og_build_binary(b, &og_op_pow,
                                og_build_scalar(b, og_hipdnn_working_dtype(node), 0.5), scale);
    for (int i = 0; i < sizes.count; i++) {
        const int axis = type->rank - (int)sizes.count + i;
        scale = fill_blocks(b, scale, axis, sizes.data[i], type->dims[axis]);
    }
    og_hipdnn_give(b, node, outputs, 0, og_build_binary(b, &og_op_mul, x, scale));
}

const og_op_def og_op_hipdnn_dequantize = {
    OG_HIPDNN_ROW("BlockScaleDequantize", 2, 2, 1, 1, OG_TRAIT_KEEPS_LAYOUT),
    .dtypes = {OG_HIPDNN_NUMBERS},
    .attrs = {{"block_size", OG_KIND_INTS, .required = true}, {"is_negative_scale", OG_KIND_BOOL}},
    .infer = infer_dequantize, .expand = expand_dequantize};

#define QUANTIZED (OG_DTYPES_FLOAT | OG_DTYPES_F8 | OG_DTYPE_BIT(OG_F4_E2M1) | SMALL_INTEGERS)
#define SMALL_INTEGERS (OG_DTYPE_BIT(OG_I8) | OG_DTYPE_BIT(OG_I4))

static double largest_of(og_dtype dtype) {
    if (!og_dtype_is_float(dtype))
        return ldexp(1, og_dtype_bits(dtype) - 1) - 1;
    return og_largest_finite(dtype);
}

/* The least number of `dtype` that is `x` or more, or else its largest. In a float format, the next
 * positive number has the next bit pattern. */
static double round_up(double x, og_dtype dtype) {
    uint64_t bits = 0;
    if (x >= largest_of(dtype))
        return largest_of(dtype);
    og_store_double(&bits, dtype, 0, dtype == OG_F8_E8M0 && x < 0x1p-127 ? 0x1p-127 : x);
    bits += og_load_double(&bits, dtype, 0) < x;
    return og_load_double(&bits, dtype, 0);
}

static og_status infer_block_scale(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_infer_same(node, outputs, err));
    outputs[0].dtype = (og_dtype)og_attr_int(node, "to");
    return OG_OK;
}

static og_status run_block_scale(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *peaks = og_input_type(args->node, 0);
    const og_dtype to = og_output_type(args->node, 0)->dtype;
    const double largest = og_attr_float(args->node, "largest");
    for (int64_t i = 0, count = og_type_count(peaks); i < count; i++)
        og_store_double(args->outputs[0], to, i,
                        round_up(og_real_at(args->inputs[0], peaks->dtype, i) / largest, to));
    return OG_OK;
}

/* The least scales of the type "to" that bring the input's magnitudes down to "largest". */
static const og_op_def block_scale = {
    OG_ROW("BlockScale", 1, 1),
    .dtypes = {OG_DTYPES_FLOAT},
    .attrs = {{"to", OG_KIND_INT, .required = true}, {"largest", OG_KIND_FLOAT, .required = true}},
    .traits = OG_TRAIT_INTERNAL,
    .infer = infer_block_scale,
    .reference = run_block_scale};

static int block_axis(const og_node *node, int rank) {
    const og_attr *axis = og_attr_find(node, "axis");
    return axis != NULL ? (int)axis->value.i : rank - 1;
}

static int transposed_axis(const og_node *node, int rank) {
    return og_attr_get(node, "transpose").b ? block_axis(node, rank) : -1;
}

static og_status infer_quantize(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, 0, "x", 1, MAX_RANK, err));
    const og_type *x = og_input_type(node, 0);
    const int64_t size = og_attr_int(node, "block_size"), axis = og_attr_int(node, "axis");
    if (size < 1 || size > INT32_MAX)
        return og_fail(err, OG_INVALID_GRAPH, "block_size cannot be %" PRId64, size);
    if (axis < 0 || axis >= (og_has_rank(x) ? x->rank : MAX_RANK))
        return og_fail(err, OG_INVALID_GRAPH, "x %s has no axis %" PRId64, og_shape_text(x).text,
                       axis);
    og_hipdnn_set_result(node, outputs, 0, x);
    og_hipdnn_set_result(node, outputs, 1, x);
    if (og_hipdnn_declared(node, 0)->dtype == OG_DTYPE_UNSET)
        return og_fail(err, OG_INVALID_GRAPH, "y needs a declared type, which decides the scale");
    if (!og_dtype_in(outputs[0].dtype, QUANTIZED & ~OG_DTYPE_BIT(OG_F8_E8M0)) ||
        !og_dtype_in(outputs[1].dtype, OG_DTYPES_FLOAT | OG_DTYPES_F8))
        return og_fail(err, OG_UNSUPPORTED, "cannot quantize to %s with a scale of %s",
                       og_dtype_name(outputs[0].dtype), og_dtype_name(outputs[1].dtype));
    if (!og_has_rank(x))
        return OG_OK;
    og_dim *length = &outputs[1].dims[block_axis(node, x->rank)];
    if (og_max(*length, 0) % size != 0)
        return og_fail(err, OG_INVALID_GRAPH, "blocks of %" PRId64 " do not divide axis %d of x %s",
                       size, block_axis(node, x->rank), og_shape_text(x).text);
    *length = og_dim_is_known(*length) ? *length / size : OG_DIM_UNKNOWN;
    return OG_OK;
}

/* Rounds to the nearest integer, ties to even, by a sum that has no bits to spare for a fraction.
 */
static og_value *round_small(og_builder *b, og_value *x, og_dtype dtype) {
    const double shift = dtype == OG_F64 ? 0x1.8p52 : 0x1.8p23;
    return og_build_with_scalar(b, &og_op_sub, og_build_with_scalar(b, &og_op_add, x, shift),
                                shift);
}

static void expand_quantize(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *type = og_input_type(node, 0);
    const og_dtype working = og_hipdnn_working_dtype(node), to = og_output_type(node, 0)->dtype;
    const int axis = block_axis(node, type->rank);
    const int64_t size = og_attr_int(node, "block_size");
    const og_type blocks = split_axis(type, axis, type->dims[axis] / size, size);
    og_value *x = og_build_shaped(b, og_hipdnn_operand(b, node, 0), &blocks);
    og_value *peaks =
        og_build_reduce(b, &og_op_reduce_max, og_build_unary(b, &og_op_abs, x), 1U << (axis + 1));
    og_value *scale = og_build(b, &block_scale, OG_IN(peaks),
                               OG_ATTRS(OG_INT_ATTR("to", og_output_type(node, 1)->dtype),
                                        OG_FLOAT_ATTR("largest", largest_of(to))));
    og_hipdnn_give(b, node, outputs, 1, scale);

    /* A scale of 0 is that of a block of zeros. */
    scale = og_build_cast(b, scale, working);
    og_value *is_zero = og_build_cast(b, og_build_with_scalar(b, &og_op_equal, scale, 0), working);
    og_value *y = og_build_binary(b, &og_op_div, x, og_build_binary(b, &og_op_add, scale, is_zero));
    og_value *low = og_build_scalar(b, working, -largest_of(to) - !og_dtype_is_float(to));
    y = og_build(b, &og_op_clip, OG_IN(y, low, og_build_scalar(b, working, largest_of(to))),
                 OG_NO_ATTRS);
    y = og_dtype_is_float(to) ? y : round_small(b, y, working);
    og_hipdnn_give(b, node, outputs, 0, og_build_shaped(b, y, type));
}

const og_op_def og_op_hipdnn_quantize = {
    OG_HIPDNN_ROW("BlockScaleQuantize", 1, 1, 2, 2, OG_TRAIT_KEEPS_LAYOUT),
    .dtypes = {OG_HIPDNN_NUMBERS},
    .attrs = {{"block_size", OG_KIND_INT, .required = true},
              {"axis", OG_KIND_INT},
              {"transpose", OG_KIND_BOOL}},
    .innermost_axis = transposed_axis,
    .infer = infer_quantize,
    .expand = expand_quantize};

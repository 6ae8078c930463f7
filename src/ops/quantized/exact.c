#include "ops/quantized/exact.h"

#include "base/limits.h"
#include "ops/quantized/quantized.h"
#include "ops/scalar.h"

enum { LARGEST_EXACT = 1 << 24 };

/* How far an element can be from its zero point. */
static int64_t reach(og_quantized x) {
    const og_dtype dtype = x.tensor->type->dtype;
    const og_value *given = x.zero_point;
    if (given != NULL && (given->data == NULL || given->type->rank > 0))
        return UINT8_MAX;
    const int64_t zero = given != NULL ? og_load_int(given->data, dtype, 0) : 0;
    return og_max(og_scalar_highest(dtype).integer - zero, zero - og_scalar_lowest(dtype).integer);
}

/* How many products a piece may have. Those of 8-bit floats are not whole anyway. */
static int64_t most_terms(og_quantized x, og_quantized y) {
    if (og_dtype_is_float(x.tensor->type->dtype) || og_dtype_is_float(y.tensor->type->dtype))
        return OG_MAX_ELEMENTS;
    return LARGEST_EXACT / (reach(x) * reach(y));
}

/* The length of even pieces of at most `most`, in whole cache lines where that takes no more. */
static int64_t piece_length(int64_t length, int64_t most) {
    enum { LINE = 16 };
    const int64_t even = length > most ? og_ceil_div(length, og_ceil_div(length, most)) : most;
    return og_min(og_ceil_div(even, LINE) * LINE, most);
}

/* Fails the builder if the pieces of an axis would take more nodes than a model may have. */
static void check_pieces(og_builder *b, int64_t length, int64_t piece) {
    enum { NODES_PER_PIECE = 10 };
    const size_t more_nodes = (size_t)(og_max(length - 1, 0) / piece) * NODES_PER_PIECE;
    if (!og_build_check(b, og_check_node_count(b->graph->arena, more_nodes, b->err)) &&
        b->origin != NULL)
        og_error_prefix(b->err, "%s: summed exactly", og_node_text(b->origin).text);
}

static void add_piece(og_builder *b, og_exact_sum *sum, og_value *piece, bool is_one_of_two) {
    if (piece != NULL && piece->producer != NULL)
        piece->producer->sums_exactly = true;
    if (is_one_of_two) {
        *(sum->high == NULL ? &sum->high : &sum->low) = piece;
        return;
    }
    og_value *shift = og_real(b, 0x1.8p35);
    og_value *high = og_minus(b, og_plus(b, piece, shift), shift);
    sum->low = og_biased(b, og_minus(b, piece, high), sum->low);
    sum->high = og_biased(b, high, sum->high);
}

/* Cut before they are widened, so that constants are never held whole as floats. */
static og_value *centred_piece(og_builder *b, og_quantized x, int axis, int64_t start,
                               int64_t length) {
    const bool is_whole = length >= x.tensor->type->dims[axis];
    og_value *piece =
        is_whole ? x.tensor : og_build_slice(b, x.tensor, axis, start, start + length);
    return og_build_centred(b, piece, x.zero_point);
}

og_exact_sum og_build_exact_matmul(og_builder *b, og_quantized x, og_quantized y) {
    og_exact_sum sum = {0};
    if (b->status != OG_OK)
        return sum;
    const int x_axis = x.tensor->type->rank - 1, y_axis = (int)og_max(y.tensor->type->rank - 2, 0);
    const int64_t depth = x.tensor->type->dims[x_axis];
    const int64_t length = piece_length(depth, most_terms(x, y));
    check_pieces(b, depth, length);
    for (int64_t start = 0; start < og_max(depth, 1) && b->status == OG_OK; start += length) {
        og_value *left = centred_piece(b, x, x_axis, start, length);
        og_value *right = centred_piece(b, y, y_axis, start, length);
        add_piece(b, &sum, og_build_binary(b, &og_op_matmul, left, right), depth <= 2 * length);
    }
    return sum;
}

/* The same channels of each group. */
static og_value *centred_channels(og_builder *b, og_quantized x, int64_t groups, int64_t start,
                                  int64_t length) {
    og_type type = *x.tensor->type;
    const int64_t each = type.dims[1] / groups;
    if (groups == 1 || length >= each)
        return centred_piece(b, x, 1, start, groups == 1 ? length : type.dims[1]);
    const int64_t end = og_min(start + length, each);
    const int64_t plane = og_product(type.dims + 2, type.rank - 2);
    og_value *grouped = og_build_shaped(b, x.tensor, OG_SHAPE(type.dims[0], groups, each, plane));
    type.dims[1] = groups * (end - start);
    return og_build_centred(b, og_build_shaped(b, og_build_slice(b, grouped, 2, start, end), &type),
                            x.zero_point);
}

/* For a kernel so large that even one channel has too many products. */
static og_exact_sum convolve_in_double(og_builder *b, const og_node *node, og_quantized x,
                                       og_quantized w) {
    og_value *image = og_build_cast(b, og_build_centred(b, x.tensor, x.zero_point), OG_F64);
    og_value *weights = og_build_cast(b, og_build_centred(b, w.tensor, w.zero_point), OG_F64);
    og_value *sum = og_build_through(b, node, &og_op_conv, OG_IN(image, weights));
    og_value *high = og_build_cast(b, sum, OG_F32);
    og_value *low = og_minus(b, sum, og_build_cast(b, high, OG_F64));
    return (og_exact_sum){high, og_build_cast(b, low, OG_F32)};
}

og_exact_sum og_build_exact_conv(og_builder *b, const og_node *node, og_quantized x,
                                 og_quantized w) {
    og_exact_sum sum = {0};
    if (b->status != OG_OK)
        return sum;
    const og_type *kernel = w.tensor->type;
    const int64_t taps = og_max(og_product(kernel->dims + 2, kernel->rank - 2), 1);
    const int64_t channels = kernel->dims[1], most = most_terms(x, w) / taps;
    if (most == 0)
        return convolve_in_double(b, node, x, w);
    const int64_t length = piece_length(channels, most);
    check_pieces(b, channels, length);
    for (int64_t start = 0; start < og_max(channels, 1) && b->status == OG_OK; start += length) {
        og_value *image = centred_channels(b, x, og_attr_int(node, "group"), start, length);
        og_value *weights = centred_piece(b, w, 1, start, length);
        add_piece(b, &sum, og_build_through(b, node, &og_op_conv, OG_IN(image, weights)),
                  channels <= 2 * length);
    }
    return sum;
}

static og_status infer_whole_sum(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_shape(node, 1, "the low part", og_input_type(node, 0), err));
    outputs[0] = *og_input_type(node, 0);
    outputs[0].dtype = OG_I32;
    return OG_OK;
}

static void expand_whole_sum(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = og_biased(b, og_build_cast(b, og_input(node, 0), OG_I32), og_input(node, 1));
}

const og_op_def og_op_whole_sum = {OG_ROW("WholeSum", 1, 2), .dtypes = {OG_DTYPES_F32},
                                   .traits = OG_TRAIT_INTERNAL, .infer = infer_whole_sum,
                                   .expand = expand_whole_sum};

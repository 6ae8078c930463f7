/* Ops that decide on each element by its position. */
#include "ops/family.h"

/* For each element of a matrix, its column less its row. */
static og_value *build_diagonal_numbers(og_builder *b, const og_type *type) {
    og_value *rows = og_build_positions(b, og_dim_at(type, -2), 1);
    return og_build_binary(b, &og_op_sub, og_build_positions(b, og_dim_at(type, -1), 0), rows);
}

static og_status infer_trilu(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, 0, "the input", 2, OG_MAX_RANK, err));
    OG_TRY(og_check_single(node, 1, "k", err));
    return og_infer_same(node, outputs, err);
}

static void expand_trilu(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0), *k = og_input(node, 1);
    k = k != NULL ? og_build_reshape(b, k, 0, NULL) : og_build_scalar(b, OG_I64, 0);
    const og_op_def *test =
        og_attr_int(node, "upper") ? &og_op_greater_or_equal : &og_op_less_or_equal;
    og_value *kept = og_build_binary(b, test, build_diagonal_numbers(b, x->type), k);
    outputs[0] = og_build_where(b, kept, x, og_build_scalar(b, x->type->dtype, 0));
}

static const og_op_def trilu = {OG_ROW("Trilu", 1, 2), .dtypes = {OG_DTYPES_ALL, OG_DTYPES_I64},
                                .attrs = {{"upper", OG_KIND_INT, {.i = 1}}}, .infer = infer_trilu,
                                .expand = expand_trilu};

static og_status infer_eye_like(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, 0, "the input", 2, 2, err));
    outputs[0] = *og_input_type(node, 0);
    return og_read_dtype(node, "dtype", OG_DTYPES_ALL, &outputs[0].dtype, err);
}

static void expand_eye_like(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *numbers = build_diagonal_numbers(b, og_input_type(node, 0));
    og_value *ones = og_build_with_scalar(b, &og_op_equal, numbers, (double)og_attr_int(node, "k"));
    outputs[0] = og_build_result(b, node, ones);
}

static const og_op_def eye_like = {OG_ROW("EyeLike", 1, 1),
                                   .dtypes = {OG_DTYPES_ALL},
                                   .attrs = {{"dtype", OG_KIND_INT}, {"k", OG_KIND_INT}},
                                   .traits = OG_TRAIT_OWN_TYPES,
                                   .infer = infer_eye_like,
                                   .expand = expand_eye_like};

static og_status infer_one_hot(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *indices = og_input_type(node, 0);
    og_dim depth;
    OG_TRY(og_read_length(node, 1, "depth", 0, 0, &depth, err));
    OG_TRY(og_check_vector(node, 2, "values", 2, err));
    outputs[0] = og_type_unknown(og_input_type(node, 2)->dtype, OG_RANK_UNKNOWN);
    if (!og_has_rank(indices))
        return OG_OK;
    int along;
    OG_TRY(og_check_rank_limit(indices->rank + 1, err));
    OG_TRY(og_resolve_axis(og_attr_int(node, "axis"), indices->rank + 1, &along, err));
    outputs[0].rank = indices->rank + 1;
    for (int axis = 0; axis < outputs[0].rank; axis++)
        outputs[0].dims[axis] = axis == along ? depth : indices->dims[axis - (axis > along)];
    return OG_OK;
}

/* The row's detail is set where negative indices count from the end, as from opset 11. */
static void expand_one_hot(og_builder *b, const og_node *node, og_value **outputs) {
    og_type shape = *og_output_type(node, 0);
    const int axis = og_axis_of(node) + (og_attr_int(node, "axis") < 0);
    const int64_t depth = shape.dims[axis];
    shape.dims[axis] = 1;
    og_value *hot = og_build_shaped(b, og_build_cast(b, og_input(node, 0), OG_I64), &shape);
    if (node->op->detail != NULL) {
        og_value *is_negative = og_build_with_scalar(b, &og_op_less, hot, 0);
        hot = og_build_where(b, is_negative,
                             og_build_with_scalar(b, &og_op_add, hot, (double)depth), hot);
    }
    og_value *positions = og_build_positions(b, depth, shape.rank - 1 - axis);
    og_value *off = og_build_slice(b, og_input(node, 2), 0, 0, 1);
    og_value *on = og_build_slice(b, og_input(node, 2), 0, 1, 2);
    outputs[0] = og_build_where(b, og_build_binary(b, &og_op_equal, positions, hot), on, off);
}

#define ONE_HOT(name, wraps)                                                                       \
    (&(const og_op_def){OG_ROW(name, 3, 3),                                                        \
                        .dtypes = {OG_DTYPES_NUMBER, OG_DTYPES_NUMBER, OG_DTYPES_ALL},             \
                        .attrs = {{"axis", OG_KIND_INT, {.i = -1}}},                               \
                        .shape_inputs = OG_INPUT_BIT(1), .traits = OG_TRAIT_OWN_TYPES,             \
                        .detail = (wraps), .infer = infer_one_hot, .expand = expand_one_hot})

static og_status infer_reverse_sequence(const og_node *node, og_type *outputs, og_error *err) {
    const int64_t batch_axis = og_attr_int(node, "batch_axis");
    if ((batch_axis != 0 && batch_axis != 1) || og_attr_int(node, "time_axis") != 1 - batch_axis)
        return og_fail(err, OG_INVALID_GRAPH,
                       "of batch_axis and time_axis, one must be 0 and the other 1");
    OG_TRY(og_check_rank(node, 0, "the input", 2, OG_MAX_RANK, err));
    const og_dim batch = og_dim_at(og_input_type(node, 0), (int)batch_axis);
    OG_TRY(og_check_vector(node, 1, "sequence_lens", batch, err));
    return og_infer_same(node, outputs, err);
}

/* Puts the batch first, or back where it was. */
static og_value *swap_batch(og_builder *b, const og_node *node, og_value *x) {
    static const int64_t perm[OG_MAX_RANK] = {1, 0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    const int rank = og_input_type(node, 0)->rank;
    return og_attr_int(node, "batch_axis") == 0 ? x : og_build_transpose(b, x, rank, perm);
}

static void expand_reverse_sequence(og_builder *b, const og_node *node, og_value **outputs) {
    const int64_t length = og_input_type(node, 0)->dims[og_attr_int(node, "time_axis")];
    og_value *times = og_build_positions(b, length, 1);
    og_value *lasts = og_build_with_scalar(b, &og_op_sub, og_input(node, 1), 1);
    og_value *mirrored = og_build_binary(b, &og_op_sub, og_build_trailing_axes(b, lasts, 2), times);
    og_value *sources =
        og_build_where(b, og_build_with_scalar(b, &og_op_less, mirrored, 0), times, mirrored);
    og_value *y =
        og_build(b, &og_op_gather_nd, OG_IN(swap_batch(b, node, og_input(node, 0)), sources),
                 OG_ATTRS(OG_INT_ATTR("batch_dims", 1)));
    outputs[0] = swap_batch(b, node, y);
}

static const og_op_def reverse_sequence = {
    OG_ROW("ReverseSequence", 2, 2),
    .dtypes = {OG_DTYPES_ALL, OG_DTYPES_I64},
    .attrs = {{"batch_axis", OG_KIND_INT, {.i = 1}}, {"time_axis", OG_KIND_INT}},
    .fusion = OG_FUSION_INJECTIVE,
    .infer = infer_reverse_sequence,
    .expand = expand_reverse_sequence};

const og_op_entry og_position_ops[] = {
    {&trilu, 14},
    {&eye_like, 9},
    {ONE_HOT("OneHot-9", NULL), 9},
    {ONE_HOT("OneHot", "wraps"), 11},
    {&reverse_sequence, 10},
    {0},
};

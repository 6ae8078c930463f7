/* Shorthands for the builder. Like it, they take NULL values once it has failed. */
#include "base/limits.h"
#include "ops/family.h"

og_value *og_build_unary(og_builder *b, const og_op_def *op, og_value *x) {
    return og_build(b, op, OG_IN(x), OG_NO_ATTRS);
}

og_value *og_build_binary(og_builder *b, const og_op_def *op, og_value *x, og_value *y) {
    return og_build(b, op, OG_IN(x, y), OG_NO_ATTRS);
}

og_value *og_build_cast(og_builder *b, og_value *x, og_dtype dtype) {
    if (x == NULL || x->type->dtype == dtype)
        return x;
    return og_build(b, &og_op_cast, OG_IN(x), OG_ATTRS(OG_INT_ATTR("to", dtype)));
}

og_value *og_build_with_scalar(og_builder *b, const og_op_def *op, og_value *x, double y) {
    return x == NULL ? NULL : og_build_binary(b, op, x, og_build_scalar(b, x->type->dtype, y));
}

og_value *og_build_scaled(og_builder *b, og_value *x, double factor) {
    return factor == 1 ? x : og_build_with_scalar(b, &og_op_mul, x, factor);
}

og_value *og_build_reshape(og_builder *b, og_value *x, int rank, const int64_t *dims) {
    const og_attr literal_zeros = OG_INT_ATTR("allowzero", 1);
    bool has_zero = false;
    for (int axis = 0; axis < rank; axis++)
        has_zero |= dims[axis] == 0;
    return og_build(b, &og_op_reshape, OG_IN(x, og_build_ints(b, dims, rank)),
                    (og_attrs){&literal_zeros, has_zero});
}

og_value *og_build_expand(og_builder *b, og_value *x, int rank, const int64_t *dims) {
    return og_build_binary(b, &og_op_expand, x, og_build_ints(b, dims, rank));
}

og_value *og_build_transpose(og_builder *b, og_value *x, int rank, const int64_t *perm) {
    return og_build(b, &og_op_transpose, OG_IN(x), OG_ATTRS(OG_INTS_ATTR("perm", perm, rank)));
}

og_value *og_build_slice(og_builder *b, og_value *x, int axis, int64_t start, int64_t end) {
    og_value *starts = og_build_ints(b, &start, 1);
    og_value *ends = og_build_ints(b, &end, 1);
    og_value *axes = og_build_ints(b, &(int64_t){axis}, 1);
    return og_build(b, &og_op_slice, OG_IN(x, starts, ends, axes), OG_NO_ATTRS);
}

og_value *og_build_attr_ints(og_builder *b, const og_node *node, const char *name) {
    const og_attr *attr = og_attr_find(node, name);
    return attr == NULL ? NULL : og_build_ints(b, attr->value.ints.data, attr->value.ints.count);
}

og_value *og_build_reduce(og_builder *b, const og_op_def *op, og_value *x, unsigned axes) {
    int64_t list[OG_MAX_RANK], count = 0;
    for (int axis = 0; axis < OG_MAX_RANK; axis++)
        if (axes >> axis & 1)
            list[count++] = axis;
    return count == 0 ? x : og_build(b, op, OG_IN(x), OG_ATTRS(OG_INTS_ATTR("axes", list, count)));
}

og_value *og_build_trailing_axes(og_builder *b, og_value *x, int count) {
    if (x == NULL || count <= 0)
        return x;
    og_type shape = *x->type;
    for (int i = 0; i < count; i++)
        shape.dims[shape.rank++] = 1;
    return og_build_reshape(b, x, shape.rank, shape.dims);
}

og_value *og_build_working(og_builder *b, const og_node *node, int input) {
    og_value *x = og_input(node, input);
    if (x == NULL || !og_dtype_is_float(x->type->dtype))
        return x;
    return og_build_cast(b, x, og_working_dtype(x->type->dtype));
}

og_value *og_build_real(og_builder *b, const og_node *node, int input) {
    og_value *x = og_build_working(b, node, input);
    return x == NULL || og_dtype_is_float(x->type->dtype) ? x : og_build_cast(b, x, OG_F64);
}

og_value *og_build_result(og_builder *b, const og_node *node, og_value *x) {
    const og_type *type = og_output_type(node, 0);
    return og_build_shaped(b, og_build_cast(b, x, type->dtype), type);
}

og_value *og_build_shaped(og_builder *b, og_value *x, const og_type *type) {
    if (x == NULL || og_same_shape(x->type, type))
        return x;
    return og_build_reshape(b, x, type->rank, type->dims);
}

og_value *og_build_where(og_builder *b, og_value *condition, og_value *yes, og_value *no) {
    return og_build(b, &og_op_where, OG_IN(condition, yes, no), OG_NO_ATTRS);
}

og_value *og_build_gather(og_builder *b, og_value *x, og_value *indices, int64_t axis) {
    return og_build(b, &og_op_gather, OG_IN(x, indices), OG_ATTRS(OG_INT_ATTR("axis", axis)));
}

og_value *og_build_concat(og_builder *b, og_values pieces, int64_t axis) {
    return og_build(b, &og_op_concat, pieces, OG_ATTRS(OG_INT_ATTR("axis", axis)));
}

static og_status check_table(og_builder *b, og_dim bytes) {
    OG_TRY_LIMIT(b->graph->arena, folded_bytes, (size_t)bytes, "a table for it would take over %s",
                 b->err);
    return OG_OK;
}

void *og_build_table(og_builder *b, int64_t count, size_t item_size) {
    if (b->status == OG_OK &&
        !og_build_check(b, check_table(b, og_dim_mul(count, (og_dim)item_size))) &&
        b->origin != NULL)
        og_error_prefix(b->err, "%s", og_node_text(b->origin).text);
    return b->status == OG_OK ? og_build_alloc(b, (size_t)count, item_size) : NULL;
}

og_value *og_build_filled(og_builder *b, og_dtype dtype, const og_type *type, double value) {
    return og_build_expand(b, og_build_scalar(b, dtype, value), type->rank, type->dims);
}

og_value *og_build_positions(og_builder *b, int64_t count, int trailing_axes) {
    og_value *zero = og_build_scalar(b, OG_I64, 0), *one = og_build_scalar(b, OG_I64, 1);
    og_value *limit = og_build_scalar(b, OG_I64, (double)count);
    return og_build_trailing_axes(
        b, og_build(b, &og_op_range, OG_IN(zero, limit, one), OG_NO_ATTRS), trailing_axes);
}

og_value *og_build_swapped_last_axes(og_builder *b, og_value *x) {
    if (x == NULL)
        return NULL;
    const int rank = x->type->rank;
    int64_t perm[OG_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        perm[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return og_build_transpose(b, x, rank, perm);
}

og_value *og_build_diagonal(og_builder *b, og_value *x) {
    if (x == NULL)
        return NULL;
    og_type joined = *x->type;
    const int64_t length = joined.dims[--joined.rank];
    const int64_t end = joined.dims[joined.rank - 1] *= length;
    og_value *inputs[] = {og_build_shaped(b, x, &joined), og_build_ints(b, &(int64_t){0}, 1),
                          og_build_ints(b, &end, 1), og_build_ints(b, &(int64_t){-1}, 1),
                          og_build_ints(b, &(int64_t){length + 1}, 1)};
    return og_build(b, &og_op_slice, (og_values){inputs, OG_COUNT_OF(inputs)}, OG_NO_ATTRS);
}

/* What rounding takes off 1 + x is added back by the logarithm's slope there. */
og_value *og_build_log1p(og_builder *b, og_value *x) {
    og_value *sum = og_build_with_scalar(b, &og_op_add, x, 1);
    og_value *lost = og_build_binary(b, &og_op_sub, x, og_build_with_scalar(b, &og_op_sub, sum, 1));
    og_value *mend = og_build_binary(b, &og_op_div, lost, sum);
    return og_build_binary(b, &og_op_add, og_build_unary(b, &og_op_log, sum), mend);
}

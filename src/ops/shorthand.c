/* Shorthands for the builder. Like it, they take NULL values once it has failed. */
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

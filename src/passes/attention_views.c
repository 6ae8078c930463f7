#include "passes/attention_views.h"

#include "ops/params.h"

/* The first of two axes that are exchanged, counted from the end. */
enum { LAST_AXES = -2, HEADS_AND_ROWS = -3 };

og_value *og_before_widening(og_value *value) {
    og_value *narrow = og_match_input(value, &og_op_cast);
    return narrow != NULL && og_dtype_in(narrow->type->dtype, OG_DTYPES_FLOAT) ? narrow : value;
}

og_value *og_skip_roundings(og_value *value, og_dtype *rounding) {
    while (og_match_private(value, &og_op_cast) != NULL && value->type->dtype == OG_F32) {
        const og_value *narrow = og_before_widening(value);
        const og_node *cast = narrow != value ? og_match_private(narrow, &og_op_cast) : NULL;
        if (cast == NULL || og_input_type(cast, 0)->dtype != OG_F32 ||
            (*rounding != OG_F32 && *rounding != narrow->type->dtype))
            break;
        *rounding = narrow->type->dtype;
        value = og_input(cast, 0);
    }
    return value;
}

static void swap_order(int rank, int first, int64_t *perm) {
    for (int axis = 0; axis < rank; axis++)
        perm[axis] = axis + (axis == rank + first) - (axis == rank + first + 1);
}

static og_value *match_swap(og_value *value, int first, og_dtype *rounding) {
    const og_node *transpose =
        og_match_private(og_skip_roundings(value, rounding), &og_op_transpose);
    if (transpose == NULL || value->type->rank < -first)
        return NULL;
    int64_t perm[OG_MAX_RANK], wanted[OG_MAX_RANK];
    og_transpose_perm(transpose, perm);
    swap_order(value->type->rank, first, wanted);
    for (int axis = 0; axis < value->type->rank; axis++)
        if (perm[axis] != wanted[axis])
            return NULL;
    return og_input(transpose, 0);
}

static og_value *match_reshape(og_value *value, og_dtype *rounding) {
    const og_node *reshape = og_match_private(og_skip_roundings(value, rounding), &og_op_reshape);
    return reshape != NULL ? og_input(reshape, 0) : NULL;
}

/* For two types of as many elements: whether the second has the first's last axis split in two. */
static bool splits_last_axis(const og_type *whole, const og_type *split) {
    for (int axis = 0; axis < whole->rank - 1 && axis < split->rank; axis++)
        if (whole->dims[axis] != split->dims[axis])
            return false;
    return split->rank == whole->rank + 1 && og_type_count(whole) > 0;
}

og_value *og_match_transposed(og_value *value, og_dtype *rounding) {
    return match_swap(value, LAST_AXES, rounding);
}

og_value *og_match_unfolded(og_value *value, og_dtype *rounding) {
    og_value *split = match_swap(value, HEADS_AND_ROWS, rounding);
    og_value *whole = match_reshape(split, rounding);
    return whole != NULL && splits_last_axis(whole->type, split->type)
               ? og_skip_roundings(whole, rounding)
               : NULL;
}

og_value *og_match_folded(og_value *value, og_dtype *rounding) {
    og_value *split = match_reshape(value, rounding);
    return split != NULL && splits_last_axis(value->type, split->type)
               ? match_swap(split, HEADS_AND_ROWS, rounding)
               : NULL;
}

static og_value *build_head_swap(og_builder *b, og_value *x) {
    if (x == NULL)
        return NULL;
    int64_t perm[OG_MAX_RANK];
    swap_order(x->type->rank, HEADS_AND_ROWS, perm);
    return og_build_transpose(b, x, x->type->rank, perm);
}

og_value *og_build_unfolded(og_builder *b, og_value *x, int64_t heads) {
    og_type split = *x->type;
    split.dims[split.rank] = split.dims[split.rank - 1] / heads;
    split.dims[split.rank++ - 1] = heads;
    return build_head_swap(b, og_build_reshape(b, x, split.rank, split.dims));
}

og_value *og_build_folded(og_builder *b, og_value *x, const og_type *type) {
    return og_build_reshape(b, build_head_swap(b, x), type->rank, type->dims);
}

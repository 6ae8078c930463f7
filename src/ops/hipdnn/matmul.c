/* The matrix product. Of two batch lengths one divides the other, and the shorter repeats in
 * blocks, as shared heads do in attention. */
#include "ops/hipdnn/common.h"

static bool divides(og_dim a, og_dim b) {
    return a == b || (a > 0 && b % a == 0);
}

static og_status multiply_shapes(const og_type *a, const og_type *b, og_type *c, og_error *err) {
    const char *problem = a->rank != b->rank ? "the ranks differ"
                          : og_dims_conflict(og_dim_at(a, -1), og_dim_at(b, -2))
                              ? "the inner lengths differ"
                              : NULL;
    *c = *a;
    c->dims[c->rank - 1] = og_dim_at(b, -1);
    for (int axis = 0; problem == NULL && axis < a->rank - 2; axis++) {
        const og_dim left = a->dims[axis], right = b->dims[axis];
        if (!og_dim_is_known(left) || !og_dim_is_known(right))
            c->dims[axis] = right == 1 || left == right ? left : left == 1 ? right : OG_DIM_UNKNOWN;
        else if (divides(left, right) || divides(right, left))
            c->dims[axis] = divides(left, right) ? right : left;
        else
            problem = "neither batch length divides the other";
    }
    if (problem != NULL)
        return og_fail(err, OG_INVALID_GRAPH, "shapes %s and %s cannot be multiplied: %s",
                       og_shape_text(a).text, og_shape_text(b).text, problem);
    return OG_OK;
}

static og_status infer(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, 0, "a", 2, OG_MAX_RANK, err));
    OG_TRY(og_check_rank(node, 1, "b", 2, OG_MAX_RANK, err));
    const og_type *a = og_input_type(node, 0), *b = og_input_type(node, 1);
    og_type c = og_type_unknown(a->dtype, OG_RANK_UNKNOWN);
    if (og_has_rank(a) && og_has_rank(b))
        OG_TRY(multiply_shapes(a, b, &c, err));
    og_hipdnn_set_result(node, outputs, 0, &c);
    return OG_OK;
}

/* An operand in which each axis that repeats in blocks is split in two, so that it broadcasts. */
static og_value *split_batches(og_builder *b, const og_node *node, int input) {
    const og_type *own = og_input_type(node, input), *other = og_input_type(node, 1 - input);
    int64_t dims[2 * OG_MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < own->rank; axis++) {
        const int64_t blocks = og_min(own->dims[axis], other->dims[axis]);
        const bool splits =
            axis < own->rank - 2 && blocks > 1 && own->dims[axis] != other->dims[axis];
        if (splits)
            dims[rank++] = blocks;
        dims[rank++] = own->dims[axis] / (splits ? blocks : 1);
    }
    og_value *x = og_hipdnn_operand(b, node, input);
    return rank == own->rank ? x : og_build_reshape(b, x, rank, dims);
}

static void expand(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *left = split_batches(b, node, 0), *right = split_batches(b, node, 1);
    og_hipdnn_give(b, node, outputs, 0, og_build_binary(b, &og_op_matmul, left, right));
}

const og_op_def og_op_hipdnn_matmul = {
    OG_HIPDNN_ROW("Matmul", 2, 2, 1, 1, 0), .dtypes = {OG_HIPDNN_NUMBERS},
    .fusion = OG_FUSION_OUT_FUSIBLE, .infer = infer, .expand = expand};

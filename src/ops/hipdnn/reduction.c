/* Reductions. There is no list of axes: those that the result declares as 1 are reduced. */
#include "ops/hipdnn/common.h"

typedef enum mode { ADD, MUL, MIN, MAX, AMAX, AVG, NORM1, NORM2, MUL_NO_ZEROS } mode;
static const char *const modes[] = {"add", "mul",   "min",   "max",          "amax",
                                    "avg", "norm1", "norm2", "mul_no_zeros", NULL};

static const og_op_def *const primitives[] = {
    [ADD] = &og_op_reduce_sum,   [MUL] = &og_op_reduce_prod,  [MIN] = &og_op_reduce_min,
    [MAX] = &og_op_reduce_max,   [AMAX] = &og_op_reduce_max,  [AVG] = &og_op_reduce_mean,
    [NORM1] = &og_op_reduce_sum, [NORM2] = &og_op_reduce_sum, [MUL_NO_ZEROS] = &og_op_reduce_prod};

static unsigned reduced_axes(const og_node *node) {
    const og_type *declared = og_hipdnn_declared(node, 0);
    unsigned axes = 0;
    for (int axis = 0; axis < declared->rank; axis++)
        axes |= (unsigned)(declared->dims[axis] == 1) << axis;
    return axes;
}

static og_status infer(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0), *declared = og_hipdnn_declared(node, 0);
    const unsigned axes = reduced_axes(node);
    if (axes == 0 || og_dims_conflict(x->rank, declared->rank))
        return og_fail(err, OG_INVALID_GRAPH,
                       "the result must be declared with the input's shape %s, but 1 for the axes "
                       "to reduce; it has %s",
                       og_shape_text(x).text, og_shape_text(declared).text);
    og_type type = {x->dtype, declared->rank};
    for (int axis = 0; axis < type.rank; axis++)
        type.dims[axis] = axes >> axis & 1 ? 1 : og_dim_at(x, axis);
    og_hipdnn_set_result(node, outputs, 0, &type);
    return OG_OK;
}

static og_value *terms_of(og_builder *b, mode chosen, og_value *x) {
    if (chosen == AMAX || chosen == NORM1)
        return og_build_unary(b, &og_op_abs, x);
    if (chosen == NORM2)
        return og_build_binary(b, &og_op_mul, x, x);
    if (chosen != MUL_NO_ZEROS || x == NULL)
        return x;
    og_value *is_zero = og_build_with_scalar(b, &og_op_equal, x, 0);
    return og_build_binary(b, &og_op_add, x, og_build_cast(b, is_zero, x->type->dtype));
}

static void expand(og_builder *b, const og_node *node, og_value **outputs) {
    const mode chosen = (mode)og_attr_choice(node, "mode");
    og_value *terms = terms_of(b, chosen, og_hipdnn_operand(b, node, 0));
    og_value *total = og_build_reduce(b, primitives[chosen], terms, reduced_axes(node));
    og_hipdnn_give(b, node, outputs, 0,
                   chosen == NORM2 ? og_build_unary(b, &og_op_sqrt, total) : total);
}

static int channel_axis(const og_node *node, int rank) {
    (void)node;
    return rank > 2 ? 1 : -1;
}

const og_op_def og_op_hipdnn_reduction = {
    OG_HIPDNN_ROW("Reduction", 1, 1, 1, 1, OG_TRAIT_SHAPED_BY_RESULTS),
    .dtypes = {OG_DTYPES_ANY},
    .attrs = {{"mode", OG_KIND_STRING, .required = true, .choices = modes},
              {"is_deterministic", OG_KIND_BOOL}},
    .fusion = OG_FUSION_REDUCTION,
    .innermost_axis = channel_axis,
    .infer = infer,
    .expand = expand};

/* Reductions, and the softmaxes with their gradients. */
#include "ops/fused_attention.h"
#include "ops/onednn/recipe.h"

/* An empty attribute, which dumps have by default, gives way to the input. */
static og_status read_axes(const og_node *node, og_list *out_list, og_error *err) {
    const bool yields = og_input(node, 1) != NULL && og_attr_ints(node, "axes").count == 0;
    return og_list_read(node, 1, yields ? "the axis list" : "axes", out_list, err);
}

static og_status infer_reduce(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    const bool keeps = og_attr_bool(node, "keep_dims");
    og_list list;
    OG_TRY(read_axes(node, &list, err));
    outputs[0] = og_type_unknown(x->dtype, keeps ? x->rank : OG_RANK_UNKNOWN);
    if (!list.known || !og_has_rank(x))
        return OG_OK;
    og_axes axes;
    OG_TRY(og_axes_resolve(&list, x->rank, 0, &axes, err));
    outputs[0].rank = 0;
    for (int axis = 0; axis < x->rank; axis++)
        if (keeps || !(axes.bits >> axis & 1))
            outputs[0].dims[outputs[0].rank++] = axes.bits >> axis & 1 ? 1 : x->dims[axis];
    return OG_OK;
}

/* Without axes, every reduction is the identity. */
static void expand_reduce(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0);
    og_list list;
    og_axes axes;
    read_axes(node, &list, NULL);
    og_axes_resolve(&list, x->type->rank, 0, &axes, NULL);
    x = og_build_reduce(b, og_recipe_op(node), x, axes.bits);
    outputs[0] = og_build_shaped(b, x, og_output_type(node, 0));
}

static og_status infer_softmax(const og_node *node, og_type *outputs, og_error *err) {
    int axis;
    OG_TRY(og_node_axis(node, &axis, err));
    outputs[1] = *og_input_type(node, 0);
    outputs[1].dtype = OG_F32;
    outputs[1].dims[axis] = 1;
    return og_infer_alike(node, outputs, err);
}

static og_value *along_axis(og_builder *b, const og_node *node, const og_op_def *op, og_value *x) {
    return og_build_reduce(b, op, x, 1U << og_axis_of(node));
}

static void expand_along_axis(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = og_build(b, og_recipe_op(node), OG_IN(og_input(node, 0)),
                          OG_ATTRS(OG_INT_ATTR("axis", og_axis_of(node))));
}

static void expand_softmax(og_builder *b, const og_node *node, og_value **outputs) {
    const bool zeroes = og_attr_choice(node, "mode") == 1;
    const og_softmax_options options = {zeroes ? OG_EMPTY_ROWS_ZERO : OG_EMPTY_ROWS_NAN, 0,
                                        1 + (og_output(node, 1) != NULL)};
    og_value **results =
        og_build_full_softmax(b, og_input(node, 0), NULL, og_axis_of(node), options);
    for (int i = 0; results != NULL && i < options.output_count; i++)
        outputs[i] = results[i];
}

static void expand_softmax_gradient(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *dy = og_input(node, 0), *y = og_input(node, 1);
    og_value *sum = along_axis(b, node, &og_op_reduce_sum, og_times(b, dy, y));
    outputs[0] = og_times(b, y, og_minus(b, dy, sum));
}

static void expand_log_softmax_gradient(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *dy = og_input(node, 0), *sum = along_axis(b, node, &og_op_reduce_sum, dy);
    outputs[0] =
        og_minus(b, dy, og_times(b, og_build_unary(b, &og_op_exp, og_input(node, 1)), sum));
}

static const char *const softmax_modes[] = {"none", "inf_as_zero", NULL};

// clang-format off
#define REDUCE(kind, ...) \
    OG_ONEDNN(kind, 1, 2, 1, 1, .dtypes = {OG_ONEDNN_FLOATS, OG_DTYPES_INDEX}, \
              .attrs = {{"axes", OG_KIND_INTS}, {"keep_dims", OG_KIND_BOOL}}, \
              .shape_inputs = OG_INPUT_BIT(1), .fusion = OG_FUSION_REDUCTION, \
              OG_RECIPE(infer_reduce, expand_reduce, .like = __VA_ARGS__))
#define AXIS(fallback) {"axis", OG_KIND_INT, {.i = (fallback)}}

const og_op_entry og_onednn_reductions[] = {
    REDUCE("ReduceL1", "ReduceL1"),
    REDUCE("ReduceL2", "ReduceL2"),
    REDUCE("ReduceMax", "ReduceMax"),
    REDUCE("ReduceMean", "ReduceMean"),
    REDUCE("ReduceMin", "ReduceMin"),
    REDUCE("ReduceProd", "ReduceProd"),
    REDUCE("ReduceSum", "ReduceSum"),
    OG_ONEDNN("SoftMax", 1, 1, 1, 2, .dtypes = {OG_ONEDNN_FLOATS},
              .attrs = {AXIS(1), {"mode", OG_KIND_STRING, .choices = softmax_modes}},
              OG_RECIPE(infer_softmax, expand_softmax, .like = "Softmax")),
    OG_ONEDNN("SoftMaxBackward", 2, 2, 1, 1, .dtypes = {OG_ONEDNN_FLOATS}, .attrs = {AXIS(1)},
              OG_RECIPE(infer_softmax, expand_softmax_gradient)),
    OG_ONEDNN("LogSoftmax", 1, 1, 1, 1, .dtypes = {OG_ONEDNN_FLOATS}, .attrs = {AXIS(-1)},
              OG_RECIPE(infer_softmax, expand_along_axis, .like = "LogSoftmax")),
    OG_ONEDNN("LogSoftmaxBackward", 2, 2, 1, 1, .dtypes = {OG_ONEDNN_FLOATS}, .attrs = {AXIS(-1)},
              OG_RECIPE(infer_softmax, expand_log_softmax_gradient)),
    {0},
};
// clang-format on

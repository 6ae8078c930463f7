/* Ops that keep every element, in row-major order, and change at most the shape. */
#include "ops/family.h"
#include "ops/flow/flow.h"

#include <stdio.h>

static bool view_in_order(const og_node *node, int output, const int64_t *input_strides,
                          og_view *out_view) {
    const og_type *x = og_input_type(node, 0), *y = og_output_type(node, output);
    out_view->offset = 0;
    return og_reshape_strides(x->rank, x->dims, input_strides, y->rank, y->dims, out_view->strides);
}

#define KEEPS_ORDER .traits = OG_TRAIT_RESHAPE, .view = view_in_order

const og_op_def og_op_identity = {OG_ROW("Identity", 1, 1),
                                  .dtypes = {OG_DTYPES_ANY},
                                  .traits = OG_TRAIT_RESHAPE | OG_TRAIT_CONTAINERS,
                                  .infer = og_infer_same,
                                  .view = view_in_order,
                                  .shortcut = og_pass_container};

static og_status refuse_target(const og_type *x, const og_list *target, const char *reason,
                               og_error *err) {
    char text[OG_MAX_RANK * 21 + 1] = "";
    for (int i = 0, length = 0; i < target->count; i++)
        length += snprintf(text + length, sizeof text - (size_t)length, "%s%" PRId64,
                           i > 0 ? "," : "", og_list_int(target, i));
    return og_fail(err, OG_INVALID_GRAPH, "cannot reshape %s to [%s]: %s", og_shape_text(x).text,
                   text, reason);
}

/* Sets the length of the axis `open`, if there is one, and checks the number of elements. */
static og_status fit_elements(const og_type *x, const og_list *target, int open, og_type *y,
                              og_error *err) {
    const og_dim count = og_element_count(x), fixed = og_element_count(y);
    const bool known = og_dim_is_known(count) && og_dim_is_known(fixed);
    if (open >= 0 && fixed == 0)
        return refuse_target(x, target, "any length would do for the -1", err);
    if (known && (open >= 0 ? count % fixed != 0 : count != fixed))
        return refuse_target(x, target, "the numbers of elements differ", err);
    if (open >= 0)
        y->dims[open] = fixed == 1 ? count : known ? count / fixed : OG_DIM_UNKNOWN;
    return OG_OK;
}

static og_status infer_reshape(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    og_list target;
    OG_TRY(og_list_read(node, 1, "shape", &target, err));
    OG_TRY(og_check_rank_limit(target.count, err));
    outputs[0] = og_type_unknown(x->dtype, (int)target.count);
    if (!target.known)
        return OG_OK;
    const bool zero_copies = node->op != &og_op_reshape || !og_attr_int(node, "allowzero");
    int open = -1;
    for (int axis = 0; axis < outputs[0].rank; axis++) {
        og_dim length = og_list_int(&target, axis);
        if (length < -1 || (length == -1 && open >= 0))
            return refuse_target(x, &target, "only one length may be negative, and only -1", err);
        if (length == -1) {
            open = axis;
            length = 1;
        } else if (length == 0 && zero_copies) {
            if (og_has_rank(x) && axis >= x->rank)
                return refuse_target(x, &target, "a 0 copies an axis that is not there", err);
            length = og_dim_at(x, axis);
        }
        outputs[0].dims[axis] = length;
    }
    return fit_elements(x, &target, open, outputs, err);
}

const og_op_def og_op_reshape = {OG_ROW("Reshape", 2, 2),
                                 .dtypes = {OG_DTYPES_ANY, OG_DTYPES_I64},
                                 .attrs = {{"allowzero", OG_KIND_INT}},
                                 .shape_inputs = OG_INPUT_BIT(1),
                                 .infer = infer_reshape,
                                 KEEPS_ORDER};

static const og_op_def reshape_1 = {OG_ROW("Reshape-1", 1, 1), .dtypes = {OG_DTYPES_ALL},
                                    .attrs = {{"shape", OG_KIND_INTS}}, .infer = infer_reshape,
                                    KEEPS_ORDER};

static og_status infer_flatten(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    outputs[0] = og_type_unknown(x->dtype, 2);
    if (!og_has_rank(x))
        return OG_OK;
    int axis = x->rank;
    if (og_attr_int(node, "axis") != x->rank)
        OG_TRY(og_node_axis(node, &axis, err));
    outputs[0].dims[0] = og_dim_product(x->dims, axis);
    outputs[0].dims[1] = og_dim_product(x->dims + axis, x->rank - axis);
    return OG_OK;
}

static const og_op_def flatten = {OG_ROW("Flatten", 1, 1), .dtypes = {OG_DTYPES_ANY},
                                  .attrs = {{"axis", OG_KIND_INT, {.i = 1}}},
                                  .infer = infer_flatten, KEEPS_ORDER};

static og_status infer_squeeze(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    og_list list;
    OG_TRY(og_list_read(node, 1, "axes", &list, err));
    outputs[0] = og_type_unknown(x->dtype, OG_RANK_UNKNOWN);
    if (!og_has_rank(x) || !list.known || (list.count == 0 && !og_type_is_static(x)))
        return OG_OK;
    og_axes axes;
    OG_TRY(og_axes_resolve(&list, x->rank, 0, &axes, err));
    outputs[0].rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (list.count == 0 ? x->dims[axis] != 1 : !(axes.bits >> axis & 1))
            outputs[0].dims[outputs[0].rank++] = x->dims[axis];
        else if (og_dims_conflict(x->dims[axis], 1))
            return og_fail(err, OG_INVALID_GRAPH, "axis %d of %s does not have length 1", axis,
                           og_shape_text(x).text);
    }
    return OG_OK;
}

static og_status infer_unsqueeze(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    og_list list;
    OG_TRY(og_list_read(node, 1, "axes", &list, err));
    if (!list.given)
        return og_fail(err, OG_INVALID_GRAPH, "'axes' is missing");
    const bool ranked = og_has_rank(x) && og_dim_is_known(list.count);
    const int64_t rank = ranked ? x->rank + list.count : OG_RANK_UNKNOWN;
    OG_TRY(og_check_rank_limit(rank, err));
    outputs[0] = og_type_unknown(x->dtype, (int)rank);
    if (!ranked || !list.known)
        return OG_OK;
    og_axes axes;
    OG_TRY(og_axes_resolve(&list, (int)rank, 0, &axes, err));
    for (int axis = 0, from = 0; axis < rank; axis++)
        outputs[0].dims[axis] = axes.bits >> axis & 1 ? 1 : x->dims[from++];
    return OG_OK;
}

#define TAKES_AXES(name, inference)                                                                \
    (&(const og_op_def){OG_ROW(name, 1, 2), .dtypes = {OG_DTYPES_ANY, OG_DTYPES_I64},              \
                        .attrs = {{"axes", OG_KIND_INTS}}, .shape_inputs = OG_INPUT_BIT(1),        \
                        .infer = (inference), KEEPS_ORDER})

const og_op_entry og_reshaping_ops[] = {
    {&og_op_identity, 1},
    {&reshape_1, 1, {OG_CONSUMED_INPUTS}},
    {&og_op_reshape, 5, {{"allowzero", 14}}},
    {&flatten, 1},
    {TAKES_AXES("Squeeze", infer_squeeze), 1, {{"axes", 1, 13}}},
    {TAKES_AXES("Unsqueeze", infer_unsqueeze), 1, {{"axes", 1, 13}}},
    {0},
};

/* Views that reorder, skip or repeat elements. */
#include "ops/family.h"

static og_status resolve_perm(const og_node *node, og_axes *out_perm, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    og_list list;
    OG_TRY(og_list_read(node, OG_NO_INPUT, "perm", &list, err));
    if (list.given && og_dims_conflict(list.count, x->rank))
        return og_fail(err, OG_INVALID_GRAPH, "perm has %" PRId64 " axes, but the input is %s",
                       list.count, og_shape_text(x).text);
    OG_TRY(og_check_rank_limit(list.count, err));
    OG_TRY(og_axes_resolve(&list, list.given ? (int)list.count : x->rank, x->rank, out_perm, err));
    for (int i = 0; !list.given && i < x->rank; i++)
        out_perm->items[i] = x->rank - 1 - i;
    return OG_OK;
}

void og_transpose_perm(const og_node *node, int64_t *perm) {
    og_axes axes = {0};
    resolve_perm(node, &axes, NULL);
    for (int i = 0; i < axes.count; i++)
        perm[i] = axes.items[i];
}

int og_axis_before_view(const og_node *view, int axis) {
    const og_type *from = og_input_type(view, 0), *to = og_output_type(view, 0);
    if (view->op == &og_op_transpose) {
        int64_t perm[OG_MAX_RANK] = {0};
        og_transpose_perm(view, perm);
        return (int)perm[axis];
    }
    if (view->op == &og_op_expand)
        return (int)og_max(axis - (to->rank - from->rank), -1);
    for (int i = 0; i < from->rank && (view->op->traits & OG_TRAIT_RESHAPE); i++)
        if (from->dims[i] == to->dims[axis] &&
            og_product(from->dims, i) == og_product(to->dims, axis))
            return i;
    return -1;
}

static og_status infer_transpose(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    outputs[0] = *x;
    og_axes perm;
    OG_TRY(resolve_perm(node, &perm, err));
    if (perm.count > 0)
        outputs[0].rank = perm.count;
    for (int i = 0; i < perm.count; i++)
        outputs[0].dims[i] = og_dim_at(x, perm.items[i]);
    return OG_OK;
}

static bool view_transpose(const og_node *node, int output, const int64_t *input_strides,
                           og_view *out_view) {
    int64_t perm[OG_MAX_RANK] = {0};
    og_transpose_perm(node, perm);
    out_view->offset = 0;
    for (int i = 0; i < og_output_type(node, output)->rank; i++)
        out_view->strides[i] = input_strides[perm[i]];
    return true;
}

const og_op_def og_op_transpose = {OG_ROW("Transpose", 1, 1), .dtypes = {OG_DTYPES_ANY},
                                   .attrs = {{"perm", OG_KIND_INTS}}, .infer = infer_transpose,
                                   .view = view_transpose};

/* The positions that a Slice takes along one axis. */
typedef struct progression {
    int64_t first, step;
    og_dim count;
} progression;

static progression clamp_slice(og_dim length, int64_t start, int64_t end, int64_t step) {
    if (!og_dim_is_known(length))
        return (progression){0, 1,
                             start == 0 && end == INT64_MAX && step == 1 ? length : OG_DIM_UNKNOWN};
    start += start < 0 ? length : 0;
    end += end < 0 ? length : 0;
    start = og_clamp(start, 0, step > 0 ? length : length - 1);
    end = step > 0 ? og_clamp(end, 0, length) : og_clamp(end, -1, length - 1);
    const int64_t distance = step > 0 ? end - start : start - end;
    if (distance <= 0 || length == 0)
        return (progression){0, 1, 0};
    step = og_clamp(step, -distance, distance); /* a longer one takes the same single element */
    return (progression){start, step, og_ceil_div(distance, step > 0 ? step : -step)};
}

/* Fills in each axis of the input. */
static og_status resolve_slice(const og_node *node, progression *taken, og_error *err) {
    enum { STARTS, ENDS, AXES, STEPS, LIST_COUNT };
    static const char *const names[LIST_COUNT] = {"starts", "ends", "axes", "steps"};
    const og_type *x = og_input_type(node, 0);
    og_list lists[LIST_COUNT];
    bool known = og_has_rank(x);
    for (int i = 0; i < LIST_COUNT; i++) {
        OG_TRY(og_list_read(node, 1 + i, names[i], &lists[i], err));
        if (lists[i].given && og_dims_conflict(lists[i].count, lists[STARTS].count))
            return og_fail(err, OG_INVALID_GRAPH,
                           "there are %" PRId64 " starts, but %" PRId64 " %s", lists[STARTS].count,
                           lists[i].count, names[i]);
        known &= lists[i].known;
    }
    og_axes axes = {.bits = ~0U};
    if (og_has_rank(x) && lists[AXES].known && og_dim_is_known(lists[STARTS].count))
        OG_TRY(og_axes_resolve(&lists[AXES], x->rank, lists[STARTS].count, &axes, err));
    for (int axis = 0; axis < x->rank; axis++)
        taken[axis] = (progression){0, 1, axes.bits >> axis & 1 ? OG_DIM_UNKNOWN : x->dims[axis]};
    for (int i = 0; known && i < axes.count; i++) {
        const int axis = axes.items[i];
        const int64_t step = lists[STEPS].given ? og_list_int(&lists[STEPS], i) : 1;
        if (step == 0)
            return og_fail(err, OG_INVALID_GRAPH, "the step along axis %d is 0", axis);
        taken[axis] = clamp_slice(x->dims[axis], og_list_int(&lists[STARTS], i),
                                  og_list_int(&lists[ENDS], i), step);
    }
    return OG_OK;
}

static og_status infer_slice(const og_node *node, og_type *outputs, og_error *err) {
    progression taken[OG_MAX_RANK] = {{0}};
    OG_TRY(resolve_slice(node, taken, err));
    outputs[0] = *og_input_type(node, 0);
    for (int axis = 0; axis < outputs[0].rank; axis++)
        outputs[0].dims[axis] = taken[axis].count;
    return OG_OK;
}

static bool view_slice(const og_node *node, int output, const int64_t *input_strides,
                       og_view *out_view) {
    progression taken[OG_MAX_RANK] = {{0}};
    resolve_slice(node, taken, NULL);
    out_view->offset = 0;
    for (int axis = 0; axis < og_output_type(node, output)->rank; axis++) {
        out_view->offset += taken[axis].first * input_strides[axis];
        out_view->strides[axis] = taken[axis].step * input_strides[axis];
    }
    return true;
}

const og_op_def og_op_slice = {OG_ROW("Slice", 3, 5),
                               .dtypes = {OG_DTYPES_ADDRESSED, OG_DTYPES_INDEX, OG_DTYPES_INDEX,
                                          OG_DTYPES_INDEX, OG_DTYPES_INDEX},
                               .shape_inputs = OG_INPUT_BIT(1) | OG_INPUT_BIT(2) | OG_INPUT_BIT(3) |
                                               OG_INPUT_BIT(4),
                               .infer = infer_slice, .view = view_slice};

static void expand_slice_1(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *starts = og_build_attr_ints(b, node, "starts");
    og_value *ends = og_build_attr_ints(b, node, "ends");
    og_value *axes = og_build_attr_ints(b, node, "axes");
    outputs[0] =
        og_build(b, &og_op_slice, OG_IN(og_input(node, 0), starts, ends, axes), OG_NO_ATTRS);
}

static const og_op_def slice_1 = {OG_ROW("Slice-1", 1, 1),
                                  .dtypes = {OG_DTYPES_ALL},
                                  .attrs = {{"starts", OG_KIND_INTS, .required = true},
                                            {"ends", OG_KIND_INTS, .required = true},
                                            {"axes", OG_KIND_INTS}},
                                  .traits = OG_TRAIT_INLINE,
                                  .infer = infer_slice,
                                  .expand = expand_slice_1};

static og_status split_as_listed(const og_node *node, const og_list *lengths, int axis,
                                 og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    if (og_dims_conflict(lengths->count, node->output_count))
        return og_fail(err, OG_INVALID_GRAPH, "split lists %" PRId64 " parts for %d outputs",
                       lengths->count, node->output_count);
    og_dim total = 0;
    for (int i = 0; i < node->output_count; i++) {
        const og_dim length = lengths->known ? og_list_int(lengths, i) : OG_DIM_UNKNOWN;
        if (lengths->known && length < 0)
            return og_fail(err, OG_INVALID_GRAPH, "part %d has length %" PRId64, i, length);
        outputs[i].dims[axis] = length;
        total = og_dim_add(total, length);
    }
    if (og_dims_conflict(total, og_dim_at(x, axis)))
        return og_fail(err, OG_INVALID_GRAPH, "the parts add up to %" PRId64 " along axis %d of %s",
                       total, axis, og_shape_text(x).text);
    return OG_OK;
}

static og_status split_evenly(const og_node *node, int axis, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    const og_attr *parts = og_attr_find(node, "num_outputs");
    const og_dim length = og_dim_at(x, axis);
    const int count = node->output_count;
    if (parts != NULL && parts->value.i != count)
        return og_fail(err, OG_INVALID_GRAPH, "num_outputs is %" PRId64 ", but there are %d",
                       parts->value.i, count);
    if (parts == NULL && og_dim_is_known(length) && length % count != 0)
        return og_fail(err, OG_INVALID_GRAPH, "axis %d of %s does not split into %d equal parts",
                       axis, og_shape_text(x).text, count);
    const int64_t most = og_ceil_div(og_max(length, 0), count);
    for (int i = 0; i < count; i++)
        outputs[i].dims[axis] =
            og_dim_is_known(length) ? og_clamp(length - i * most, 0, most) : OG_DIM_UNKNOWN;
    return OG_OK;
}

static og_status infer_split(const og_node *node, og_type *outputs, og_error *err) {
    int axis;
    og_list lengths;
    OG_TRY(og_node_axis(node, &axis, err));
    OG_TRY(og_list_read(node, 1, "split", &lengths, err));
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = *og_input_type(node, 0);
    if (lengths.count == 0)
        return split_evenly(node, axis, outputs, err);
    if (og_attr_find(node, "num_outputs") != NULL)
        return og_fail(err, OG_INVALID_GRAPH, "has both split and num_outputs");
    return split_as_listed(node, &lengths, axis, outputs, err);
}

static bool view_split(const og_node *node, int output, const int64_t *input_strides,
                       og_view *out_view) {
    const int axis = og_axis_of(node);
    out_view->offset = 0;
    for (int i = 0; i < output; i++)
        out_view->offset += og_output_type(node, i)->dims[axis] * input_strides[axis];
    for (int i = 0; i < og_input_type(node, 0)->rank; i++)
        out_view->strides[i] = input_strides[i];
    return true;
}

/* A part's view adds up the lengths before it, so very many parts become Slices. */
static bool split_into_slices(og_builder *b, const og_node *node, og_value **outputs) {
    enum { MOST_VIEWS = 256 };
    if (node->output_count <= MOST_VIEWS || !og_type_is_static(og_input_type(node, 0)) ||
        !og_shape_inputs_known(node))
        return false;
    const int axis = og_axis_of(node);
    int64_t start = 0;
    for (int i = 0; i < node->output_count; i++) {
        const int64_t end = start + og_output_type(node, i)->dims[axis];
        outputs[i] = og_build_slice(b, og_input(node, 0), axis, start, end);
        start = end;
    }
    return true;
}

static int count_parts(const og_node *node) {
    const int64_t count =
        og_max(og_attr_int(node, "num_outputs"), og_attr_ints(node, "split").count);
    return count <= OG_MAX_PORTS ? (int)count : 0;
}

static const og_op_def split = {
    .name = "Split",
    .inputs = {1, 2},
    .outputs = {1, OG_VARIADIC},
    .dtypes = {OG_DTYPES_ADDRESSED, OG_DTYPES_I64 | OG_DTYPES_FLOAT}, /* floats in opset 1 */
    .attrs = {{"axis", OG_KIND_INT}, {"split", OG_KIND_INTS}, {"num_outputs", OG_KIND_INT}},
    .shape_inputs = OG_INPUT_BIT(1),
    .output_count = count_parts,
    .infer = infer_split,
    .view = view_split,
    .shortcut = split_into_slices};

static og_status infer_expand(const og_node *node, og_type *outputs, og_error *err) {
    og_list list;
    og_type target;
    outputs[0] = *og_input_type(node, 0);
    OG_TRY(og_list_read(node, 1, "shape", &list, err));
    OG_TRY(og_list_as_shape(&list, outputs[0].dtype, &target, err));
    return og_broadcast(outputs, &target, err);
}

static bool view_expand(const og_node *node, int output, const int64_t *input_strides,
                        og_view *out_view) {
    const og_type *x = og_input_type(node, 0);
    out_view->offset = 0;
    og_broadcast_strides(x->rank, x->dims, input_strides, og_output_type(node, output)->rank,
                         out_view->strides);
    return true;
}

const og_op_def og_op_expand = {OG_ROW("Expand", 2, 2), .dtypes = {OG_DTYPES_ANY, OG_DTYPES_I64},
                                .shape_inputs = OG_INPUT_BIT(1), .infer = infer_expand,
                                .view = view_expand};

const og_op_entry og_strided_ops[] = {
    {&og_op_transpose, 1}, {&slice_1, 1},
    {&og_op_slice, 10},    {&split, 1, {{"split", 1, 13}, {"num_outputs", 18}}},
    {&og_op_expand, 8},    {0},
};

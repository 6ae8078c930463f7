/* PyTorch's attention, in terms of FusedAttention. */
#include "ops/attention.h"

#include <math.h>

enum { QUERIES, KEYS, VALUES, MASK };
static const char *const roles[] = {"q", "k", "v"};

/* Grouping heads takes one more axis. */
enum { MOST_AXES = OG_MAX_RANK - 1 };

static og_dim heads_of(const og_type *type) {
    return type->rank >= 3 ? og_dim_at(type, -3) : 1;
}

static og_status refuse_pair(const og_node *node, int a, int b, const char *cause, og_error *err) {
    return og_fail(err, OG_INVALID_GRAPH, "%s has shape %s and %s has %s: %s", roles[a],
                   og_shape_text(og_input_type(node, a)).text, roles[b],
                   og_shape_text(og_input_type(node, b)).text, cause);
}

/* Broadcasts `result`, which starts as q's type, with the axes before the heads of k or v. */
static og_status take_in(const og_node *node, int input, og_type *result, og_error *err) {
    og_type other = *og_input_type(node, input);
    if (other.rank != result->rank)
        return refuse_pair(node, QUERIES, input, "their ranks differ", err);
    const og_dim heads = heads_of(result), shared = heads_of(&other);
    if (heads > 0 && og_dim_is_known(shared) && (shared == 0 || heads % shared != 0))
        return refuse_pair(node, QUERIES, input, "its heads do not divide q's", err);
    for (int axis = (int)og_max(other.rank - 3, 0); axis < other.rank; axis++)
        other.dims[axis] = 1;
    if (og_broadcast(result, &other, NULL) != OG_OK)
        return refuse_pair(node, QUERIES, input, "the leading axes do not broadcast", err);
    return OG_OK;
}

static og_status infer_attention(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *q = og_input_type(node, QUERIES), *k = og_input_type(node, KEYS);
    const og_type *v = og_input_type(node, VALUES);
    for (int i = QUERIES; i <= VALUES; i++)
        OG_TRY(og_check_rank(node, i, roles[i], 2, MOST_AXES, err));
    outputs[0] = og_type_unknown(q->dtype, q->rank);
    if (!og_has_rank(q) || !og_has_rank(k) || !og_has_rank(v))
        return OG_OK;
    if (og_dims_conflict(og_dim_at(q, -1), og_dim_at(k, -1)))
        return refuse_pair(node, QUERIES, KEYS, "their last lengths differ", err);
    if (og_dims_conflict(og_dim_at(k, -2), og_dim_at(v, -2)))
        return refuse_pair(node, KEYS, VALUES, "each key needs one value", err);
    og_type scores = *q;
    OG_TRY(take_in(node, KEYS, &scores, err));
    outputs[0] = scores;
    OG_TRY(take_in(node, VALUES, outputs, err));
    scores.dims[q->rank - 1] = og_dim_at(k, -2);
    outputs[0].dims[q->rank - 1] = og_dim_at(v, -1);
    return og_check_broadcasts(node, MASK, "the mask", &scores, err);
}

og_value *og_build_added_mask(og_builder *b, og_value *mask, og_dtype dtype) {
    if (mask == NULL || mask->type->dtype != OG_BOOL)
        return og_build_cast(b, mask, dtype);
    og_value *seen = og_build_scalar(b, dtype, 0), *hidden = og_build_scalar(b, dtype, -INFINITY);
    return og_build_where(b, mask, seen, hidden);
}

og_type og_with_split_heads(const og_type *type, int64_t outer, int64_t inner) {
    const int axis = type->rank - 3;
    og_type split = *type;
    split.rank++;
    split.dims[axis] = outer;
    split.dims[axis + 1] = inner;
    split.dims[axis + 2] = type->dims[axis + 1];
    split.dims[axis + 3] = type->dims[axis + 2];
    return split;
}

static og_value *reshape_to(og_builder *b, og_value *x, og_type type) {
    return og_build_reshape(b, x, type.rank, type.dims);
}

og_value *og_build_grouped_heads(og_builder *b, og_value *x, og_head_groups split) {
    const int64_t heads = split.heads, groups = split.groups;
    if (x == NULL || x->type->rank < 3 || groups == 0)
        return x;
    const og_type *type = x->type;
    const int64_t own = heads_of(type);
    if (own != heads)
        x = reshape_to(b, x, og_with_split_heads(type, own, 1));
    if (own == 1 || own == groups)
        return x;
    if (own != heads)
        x = og_build_expand(b, x, type->rank + 1, og_with_split_heads(type, own, heads / own).dims);
    return reshape_to(b, x, og_with_split_heads(type, groups, heads / groups));
}

og_head_groups og_head_groups_of(const og_type *q, const og_type *k, const og_type *v) {
    const int64_t heads = heads_of(q), shared[] = {heads_of(k), heads_of(v)};
    for (size_t i = 0; i < OG_COUNT_OF(shared); i++)
        if (shared[i] != 1 && shared[i] != heads)
            return (og_head_groups){heads, shared[i]};
    return (og_head_groups){heads, 0};
}

static double scale_of(const og_node *node) {
    const og_attr *scale = og_attr_find(node, "scale");
    const int64_t depth = og_dim_at(og_input_type(node, QUERIES), -1);
    return scale != NULL ? scale->value.f : 1 / sqrt((double)og_max(depth, 1));
}

static void expand_attention(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *type = og_output_type(node, 0);
    if (og_type_count(type) == 0) {
        outputs[0] = og_build_constant(b, type, "");
        return;
    }
    const og_dtype working = og_working_dtype(type->dtype);
    const og_head_groups split = og_head_groups_of(
        og_input_type(node, QUERIES), og_input_type(node, KEYS), og_input_type(node, VALUES));
    og_attention a = og_plain_attention();
    for (int i = QUERIES; i <= MASK; i++) {
        og_value *x =
            (i == MASK ? og_build_added_mask : og_build_cast)(b, og_input(node, i), working);
        a.inputs[i] = og_build_grouped_heads(b, x, split);
    }
    a.inputs[KEYS] = og_build_swapped_last_axes(b, a.inputs[KEYS]);
    a.scale = scale_of(node);
    if (og_attr_get(node, "is_causal").b)
        a.band.after = 0;
    if (og_input(node, MASK) != NULL)
        a.softmax.empty_rows = OG_EMPTY_AND_NAN_ROWS_ZERO;
    og_value **y = og_build_attention(b, &a);
    if (y != NULL)
        outputs[0] =
            og_build_cast(b, split.groups > 0 ? reshape_to(b, y[0], *type) : y[0], type->dtype);
}

const og_op_def og_op_scaled_attention = {
    OG_ROW("ScaledDotProductAttention", 3, 4),
    .dtypes = {OG_DTYPES_FLOAT, [MASK] = OG_DTYPES_FLOAT | OG_DTYPES_BOOL},
    .attrs = {{"scale", OG_KIND_FLOAT}, {"is_causal", OG_KIND_BOOL}}, .infer = infer_attention,
    .expand = expand_attention};

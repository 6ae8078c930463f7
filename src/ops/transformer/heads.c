#include "ops/transformer/heads.h"

#include <math.h>

static const int64_t heads_and_tokens_swapped[] = {OG_BATCH, OG_TOKENS, OG_HEADS, OG_WIDTH};

og_status og_infer_split_heads(const og_node *node, const og_type *x, const char *name,
                               og_type *out_type, og_error *err) {
    const int64_t heads = og_attr_int(node, name);
    if (heads < 0 || heads > OG_MAX_ELEMENTS || (heads == 0 && x->rank == 3))
        return og_fail(err, OG_INVALID_GRAPH, "%s cannot be %" PRId64, name, heads);
    if (og_has_rank(x) && x->rank != 3 && x->rank != 4)
        return og_fail(err, OG_INVALID_GRAPH, "shape %s has neither 3 nor 4 axes",
                       og_shape_text(x).text);
    const og_dim joined = og_dim_at(x, -1);
    if (x->rank == 3 ? og_max(joined, 0) % heads != 0
                     : heads > 0 && og_dims_conflict(og_dim_at(x, OG_HEADS), heads))
        return og_fail(err, OG_INVALID_GRAPH, "shape %s does not fit %s = %" PRId64,
                       og_shape_text(x).text, name, heads);
    if (x->rank == 3) {
        const og_dim width = og_dim_is_known(joined) ? joined / heads : OG_DIM_UNKNOWN;
        *out_type = (og_type){x->dtype, 4, {x->dims[0], heads, x->dims[1], width}};
    } else {
        *out_type = og_has_rank(x) ? *x : og_type_unknown(x->dtype, 4);
    }
    return OG_OK;
}

og_type og_merged_heads_type(const og_type *x) {
    const og_dim joined = og_dim_mul(x->dims[OG_HEADS], x->dims[OG_WIDTH]);
    return (og_type){x->dtype, 3, {x->dims[OG_BATCH], x->dims[OG_TOKENS], joined}};
}

og_status og_infer_past(const og_node *node, int input, const char *role, og_type *x,
                        og_error *err) {
    if (og_input(node, input) == NULL)
        return OG_OK;
    const og_dim tokens = x->dims[OG_TOKENS];
    x->dims[OG_TOKENS] = OG_DIM_UNKNOWN;
    OG_TRY(og_check_shape(node, input, role, x, err));
    x->dims[OG_TOKENS] = og_dim_add(og_dim_at(og_input_type(node, input), OG_TOKENS), tokens);
    return OG_OK;
}

og_status og_infer_heads(og_heads_types *types, og_error *err) {
    const og_dim *q = types->q.dims, *k = types->k.dims, *v = types->v.dims;
    const bool heads_divide = !og_dim_is_known(q[OG_HEADS]) || !og_dim_is_known(k[OG_HEADS]) ||
                              (k[OG_HEADS] > 0 && q[OG_HEADS] % k[OG_HEADS] == 0);
    if (!heads_divide ||
        og_shapes_conflict(&types->k,
                           OG_SHAPE(q[OG_BATCH], v[OG_HEADS], v[OG_TOKENS], q[OG_WIDTH])) ||
        og_dims_conflict(q[OG_BATCH], v[OG_BATCH]))
        return og_fail(err, OG_INVALID_GRAPH,
                       "split into heads, queries %s, keys %s and values %s do not fit",
                       og_shape_text(&types->q).text, og_shape_text(&types->k).text,
                       og_shape_text(&types->v).text);
    types->scores = types->result = types->q;
    types->scores.dims[OG_WIDTH] = k[OG_TOKENS];
    types->result.dims[OG_WIDTH] = v[OG_WIDTH];
    return OG_OK;
}

og_status og_check_short_mask(const og_node *node, int input, const char *role,
                              const og_type *scores, og_error *err) {
    og_type covered = *scores;
    const og_value *mask = og_input(node, input);
    if (mask != NULL && mask->type->rank > 0 && og_dim_is_known(covered.dims[OG_WIDTH]))
        covered.dims[OG_WIDTH] = og_min(covered.dims[OG_WIDTH], og_dim_at(mask->type, -1));
    return og_check_broadcasts(node, input, role, &covered, err);
}

og_value *og_build_split_heads(og_builder *b, og_value *x, int64_t heads) {
    if (x == NULL || x->type->rank == 4)
        return x;
    const og_dim *dims = x->type->dims;
    x = og_build_shaped(b, x, OG_SHAPE(dims[0], dims[1], heads, dims[2] / heads));
    return og_build_transpose(b, x, 4, heads_and_tokens_swapped);
}

og_value *og_build_merged_heads(og_builder *b, og_value *x) {
    if (x == NULL)
        return NULL;
    const og_type merged = og_merged_heads_type(x->type);
    return og_build_shaped(b, og_build_transpose(b, x, 4, heads_and_tokens_swapped), &merged);
}

og_value *og_build_after_past(og_builder *b, og_value *past, og_value *x) {
    return past != NULL ? og_build_concat(b, OG_IN(past, x), OG_TOKENS) : x;
}

og_heads og_plain_heads(const og_node *node, og_value *q, og_value *k, og_value *v) {
    const double scale = og_attr_float(node, "scale");
    const int64_t depth = q != NULL ? og_max(q->type->dims[OG_WIDTH], 1) : 1;
    const bool is_double = (q && q->type->dtype == OG_F64) || (v && v->type->dtype == OG_F64);
    return (og_heads){q,
                      k,
                      v,
                      .working = is_double ? OG_F64 : OG_F32,
                      .scale = scale != 0 ? scale : 1 / sqrt((double)depth),
                      .before = OG_UNBOUNDED,
                      .after = OG_UNBOUNDED};
}

static og_value *build_mask(og_builder *b, const og_heads *h) {
    og_value *mask = og_build_added_mask(b, h->mask, h->working);
    const int64_t keys = h->k->type->dims[OG_TOKENS];
    if (mask == NULL || mask->type->rank == 0 || og_dim_at(mask->type, -1) == keys)
        return mask;
    og_type rest = *mask->type;
    rest.dims[rest.rank - 1] = keys - rest.dims[rest.rank - 1];
    return og_build_concat(b, OG_IN(mask, og_build_filled(b, h->working, &rest, -INFINITY)), -1);
}

/* A scalar or a vector, as a tensor that varies along just that axis of the scores. */
static og_value *along(og_builder *b, og_value *x, int axis, og_dtype dtype) {
    return og_build_trailing_axes(b, og_build_cast(b, x, dtype), OG_WIDTH - axis);
}

static void cap_scores(og_builder *b, og_attention *a, double cap) {
    og_value *limit = og_build_scalar(b, a->inputs[OG_ATTENTION_QUERIES]->type->dtype, cap);
    og_type type = *a->inputs[OG_ATTENTION_QUERIES]->type;
    type.dims[type.rank - 1] = og_dim_at(a->inputs[OG_ATTENTION_KEYS]->type, -1);
    og_value *x = og_adjusted_so_far(b, a, OG_ADJUST_SCORES, &type);
    x = og_build_adjusting(b, a, OG_ADJUST_SCORES, &og_op_div, OG_IN(x, limit), OG_NO_ATTRS);
    x = og_build_adjusting(b, a, OG_ADJUST_SCORES, &og_op_tanh, OG_IN(x), OG_NO_ATTRS);
    og_build_adjusting(b, a, OG_ADJUST_SCORES, &og_op_mul, OG_IN(x, limit), OG_NO_ATTRS);
}

/* With all steps up to that stage. Heads that share keys get an axis of their own. */
static og_attention describe(og_builder *b, const og_heads *h, og_scores_stage stage) {
    og_attention a = og_plain_attention();
    a.scale = h->scale;
    a.softmax.empty_rows = OG_EMPTY_ROWS_ZERO;
    a.inputs[OG_ATTENTION_QUERIES] = og_build_cast(b, h->q, h->working);
    a.inputs[OG_ATTENTION_KEYS] = og_build_cast(b, h->k, h->working);
    a.inputs[OG_ATTENTION_VALUES] = og_build_cast(b, h->v, h->working);
    if (stage >= OG_SCORES_MASKED) {
        a.inputs[OG_ATTENTION_MASK] = build_mask(b, h);
        a.inputs[OG_ATTENTION_SINK] = along(b, h->sink, OG_HEADS, h->working);
        a.inputs[OG_ATTENTION_QUERY_LENGTH] = along(b, h->query_lengths, OG_BATCH, OG_I32);
        a.inputs[OG_ATTENTION_KEY_LENGTH] = along(b, h->key_lengths, OG_BATCH, OG_I32);
        a.band.before = h->before == OG_UNBOUNDED ? h->before : h->before - h->offset;
        a.band.after = h->after == OG_UNBOUNDED ? h->after : h->after + h->offset;
        a.band.aligns_lengths = a.band.ends_at_lengths = h->key_lengths != NULL;
    }
    const og_head_groups groups = og_head_groups_of(h->q->type, h->k->type, h->v->type);
    for (int i = 0; i < OG_ATTENTION_INPUTS; i++)
        a.inputs[i] = og_build_grouped_heads(b, a.inputs[i], groups);
    a.inputs[OG_ATTENTION_KEYS] = og_build_swapped_last_axes(b, a.inputs[OG_ATTENTION_KEYS]);
    if (stage >= OG_SCORES_CAPPED && h->soft_cap > 0 && b->status == OG_OK)
        cap_scores(b, &a, h->soft_cap);
    return a;
}

static og_type queries_with_width(const og_heads *h, int64_t width) {
    og_type type = *h->q->type;
    type.dims[OG_WIDTH] = width;
    return type;
}

og_value *og_build_heads(og_builder *b, const og_heads *h) {
    if (b->status != OG_OK)
        return NULL;
    const og_type type = queries_with_width(h, h->v->type->dims[OG_WIDTH]);
    if (og_type_count(&type) == 0 || h->k->type->dims[OG_TOKENS] == 0)
        return og_build_filled(b, h->working, &type, 0);
    const og_attention a = describe(b, h, OG_SCORES_WEIGHTS);
    og_value **results = og_build_attention(b, &a);
    return results != NULL ? og_build_shaped(b, results[0], &type) : NULL;
}

og_value *og_build_heads_scores(og_builder *b, const og_heads *h, og_scores_stage stage) {
    if (b->status != OG_OK)
        return NULL;
    const og_type type = queries_with_width(h, h->k->type->dims[OG_TOKENS]);
    if (og_type_count(&type) == 0)
        return og_build_filled(b, h->working, &type, 0);
    const og_attention a = describe(b, h, stage);
    og_value *scores = og_build_binary(b, &og_op_matmul, a.inputs[OG_ATTENTION_QUERIES],
                                       a.inputs[OG_ATTENTION_KEYS]);
    scores = og_build_attention_scores(b, &a, scores);
    if (stage == OG_SCORES_WEIGHTS && scores != NULL) {
        og_value **weights = og_build_full_softmax(b, scores, a.inputs[OG_ATTENTION_SINK],
                                                   scores->type->rank - 1, a.softmax);
        scores = weights != NULL ? weights[0] : NULL;
    }
    return og_build_shaped(b, scores, &type);
}

/* How hipDNN's forward and backward attention come by their scores. */
#include "ops/hipdnn/attention.h"

#include <math.h>

og_value *og_sdpa_input(const og_sdpa *s, int port) {
    return og_build_cast(s->b, og_input(s->node, port), s->scores.dtype);
}

og_value *og_sdpa_scalar(const og_sdpa *s, int port) {
    og_value *x = og_input(s->node, port);
    return x != NULL ? og_build_reshape(s->b, x, 0, s->scores.dims) : NULL;
}

og_value *og_sdpa_lengths(const og_sdpa *s, int port) {
    og_value *x = og_input(s->node, port);
    return x != NULL ? og_build_reshape(s->b, x, 4, (int64_t[]){s->scores.dims[0], 1, 1, 1}) : NULL;
}

og_value *og_sdpa_dropout_scale(const og_sdpa *s) {
    const double probability = og_attr_float(s->node, "dropout_probability");
    if (og_input(s->node, s->ports->dropout_mask) == NULL)
        return NULL;
    if (og_input(s->node, s->ports->dropout_scale) != NULL || probability == 0)
        return og_sdpa_scalar(s, s->ports->dropout_scale);
    return og_build_scalar(s->b, s->scores.dtype, 1 / (1 - probability));
}

og_value *og_sdpa_adjusted(og_sdpa *s, og_adjustment which) {
    const og_dim *dims = s->scores.dims;
    const int64_t groups = s->split.groups;
    og_type type = s->scores;
    if (groups > 0)
        type = (og_type){type.dtype, 5, {dims[0], groups, dims[1] / groups, dims[2], dims[3]}};
    return og_adjusted_so_far(s->b, &s->attention, which, &type);
}

og_value *og_sdpa_convert(og_sdpa *s, og_adjustment which, og_value *x, og_dtype dtype) {
    if (x != NULL && x->graph == s->b->graph)
        x = og_build_grouped_heads(s->b, x, s->split);
    if (x == NULL || x->type->dtype == dtype)
        return x;
    return og_build_adjusting(s->b, &s->attention, which, &og_op_cast, OG_IN(x),
                              OG_ATTRS(OG_INT_ATTR("to", dtype)));
}

static og_value *combine(og_sdpa *s, og_adjustment which, const og_op_def *op, og_value *x,
                         og_value *y) {
    return og_build_adjusting(s->b, &s->attention, which, op, OG_IN(x, y), OG_NO_ATTRS);
}

void og_sdpa_adjust(og_sdpa *s, og_adjustment which, const og_op_def *op, og_value *operand) {
    if (operand == NULL)
        return;
    og_value *so_far = og_sdpa_adjusted(s, which);
    combine(s, which, op, so_far, og_sdpa_convert(s, which, operand, s->scores.dtype));
}

/* The slopes of the ALiBi paper, as in cuDNN: those for the largest power of two of heads, and then
 * every other one of those for twice as many. */
static og_value *build_slopes(const og_sdpa *s) {
    const og_type type = {s->scores.dtype, 3, {s->scores.dims[1], 1, 1}};
    const int64_t heads = type.dims[0], whole = (int64_t)1 << ilogb((double)heads);
    void *slopes = og_build_table(s->b, heads, og_dtype_size(type.dtype));
    for (int64_t h = 0; slopes != NULL && h < heads; h++) {
        const double step = h < whole ? (double)h + 1 : (double)(h - whole) + 0.5;
        og_store_double(slopes, type.dtype, h, exp2(-8 * step / (double)whole));
    }
    return slopes != NULL ? og_build_constant(s->b, &type, slopes) : NULL;
}

static void add_alibi(og_sdpa *s) {
    og_builder *b = s->b;
    const og_type *type = &s->scores;
    og_value *scores = og_sdpa_adjusted(s, OG_ADJUST_SCORES);
    og_value *queries = og_build_cast(b, og_build_positions(b, type->dims[2], 1), type->dtype);
    og_value *keys = og_build_cast(b, og_build_positions(b, type->dims[3], 0), type->dtype);
    og_value *slopes = og_build_grouped_heads(b, build_slopes(s), s->split);
    og_value *distances = combine(s, OG_ADJUST_SCORES, &og_op_sub, keys, queries);
    combine(s, OG_ADJUST_SCORES, &og_op_add, scores,
            combine(s, OG_ADJUST_SCORES, &og_op_mul, distances, slopes));
}

static og_band band_of(const og_sdpa *s) {
    const og_node *node = s->node;
    const bool flag_aligns = og_attr_get(node, "causal_mask_bottom_right").b;
    const bool is_causal = flag_aligns || og_attr_get(node, "causal_mask").b;
    const bool aligns = flag_aligns || og_attr_choice(node, "diagonal_alignment") != 0;
    const bool has_lengths = og_input(node, s->ports->seq_len_q) != NULL;
    const int64_t offset = aligns && !has_lengths ? s->scores.dims[3] - s->scores.dims[2] : 0;
    const int64_t left = og_attr_int(node, "left_bound"), right = og_attr_int(node, "right_bound");
    og_band band = {OG_UNBOUNDED, OG_UNBOUNDED, aligns && has_lengths, has_lengths};
    if (left >= 0 && left <= OG_MAX_ELEMENTS)
        band.before = left - !og_attr_get(node, "left_bound_inclusive").b - offset;
    if ((right >= 0 || is_causal) && right <= OG_MAX_ELEMENTS)
        band.after = og_max(right, 0) + offset;
    return band;
}

void og_sdpa_describe_scores(og_sdpa *s) {
    og_attention *a = &s->attention;
    const og_sdpa_ports *ports = s->ports;
    const og_attr *scale = og_attr_find(s->node, "attn_scale_value");
    *a = og_plain_attention();
    a->inputs[OG_ATTENTION_FACTOR] = og_sdpa_scalar(s, ports->scale);
    if (scale != NULL)
        a->scale = scale->value.f;
    else if (og_input(s->node, ports->scale) == NULL)
        a->scale = 1 / sqrt((double)og_input_type(s->node, OG_SDPA_Q)->dims[3]);
    a->band = band_of(s);
    a->softmax.empty_rows = OG_EMPTY_ROWS_ZERO;
    a->inputs[OG_ATTENTION_QUERY_LENGTH] =
        og_build_grouped_heads(s->b, og_sdpa_lengths(s, ports->seq_len_q), s->split);
    a->inputs[OG_ATTENTION_KEY_LENGTH] =
        og_build_grouped_heads(s->b, og_sdpa_lengths(s, ports->seq_len_kv), s->split);
    a->inputs[OG_ATTENTION_MASK] =
        og_build_grouped_heads(s->b, og_sdpa_input(s, ports->attn_mask), s->split);
    if (og_attr_get(s->node, "alibi_mask").b)
        add_alibi(s);
}

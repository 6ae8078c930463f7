/* hipDNN's backward attention, in terms of matrix products. The heads that share a key are so many
 * more rows to those, so nothing is repeated for them, and their gradients add up by themselves. */
#include "ops/hipdnn/attention.h"

#include <math.h>

// clang-format off
enum {
    Q, K, V, O, DO, STATS, SCALE, ATTN_MASK, SEQ_LEN_Q, SEQ_LEN_KV, SEED, OFFSET, DROPOUT_MASK,
    DROPOUT_SCALE, DROPOUT_SCALE_INV, INPUT_COUNT
};
enum { DQ, DK, DV, DBIAS, OUTPUT_COUNT };
// clang-format on

static const og_sdpa_ports ports = {ATTN_MASK,  SCALE,        SEQ_LEN_Q,
                                    SEQ_LEN_KV, DROPOUT_MASK, DROPOUT_SCALE};

static og_status infer_backward(const og_node *node, og_type *outputs, og_error *err) {
    og_sdpa_types types;
    OG_TRY(og_sdpa_read_types(node, &types, err));
    OG_TRY(og_sdpa_check(node, &ports, &types, err));
    const og_type result = og_sdpa_rows_type(&types, types.operands[V].dims[3]);
    og_type statistics = og_sdpa_rows_type(&types, 1);
    statistics.rank = og_input_type(node, STATS)->rank == 3 ? 3 : 4;
    OG_TRY(og_check_shape(node, O, "o", &result, err));
    OG_TRY(og_check_shape(node, DO, "do", &result, err));
    OG_TRY(og_check_shape(node, STATS, "stats", &statistics, err));
    OG_TRY(og_check_single(node, DROPOUT_SCALE_INV, "dropout_scale_inv", err));
    for (int i = DQ; i <= DV; i++)
        outputs[i] = types.operands[i];
    if (og_output(node, DBIAS) == NULL)
        return OG_OK;
    if (og_input(node, ATTN_MASK) == NULL)
        return og_fail(err, OG_INVALID_GRAPH, "dbias needs an attn_mask");
    outputs[DBIAS] = *og_input_type(node, ATTN_MASK);
    return OG_OK;
}

/* [B, H, rows, columns] with `heads` heads instead, and as many rows as that takes. */
static og_value *with_heads(og_builder *b, og_value *x, int64_t heads) {
    if (x == NULL || x->type->dims[1] == heads)
        return x;
    const og_dim *dims = x->type->dims;
    return og_build_reshape(b, x, 4,
                            (int64_t[]){dims[0], heads, dims[1] * dims[2] / heads, dims[3]});
}

/* x, which has the queries' heads, times the matrices that they share. */
static og_value *times_shared(const og_sdpa *s, og_value *x, og_value *shared) {
    if (shared == NULL)
        return NULL;
    og_builder *b = s->b;
    x = with_heads(b, x, shared->type->dims[1]);
    return with_heads(b, og_build_binary(b, &og_op_matmul, x, shared), s->scores.dims[1]);
}

/* The gradient of k or v: the transpose of `matrix` times `rows`. */
static og_value *sum_over_queries(const og_sdpa *s, int operand, og_value *matrix, og_value *rows) {
    og_builder *b = s->b;
    const int64_t heads = og_input_type(s->node, operand)->dims[1];
    matrix = og_build_swapped_last_axes(b, with_heads(b, matrix, heads));
    return og_build_binary(b, &og_op_matmul, matrix, with_heads(b, rows, heads));
}

/* `factor` may be NULL. */
static og_value *times(const og_sdpa *s, og_value *x, og_value *factor) {
    factor = og_build_cast(s->b, factor, s->scores.dtype);
    return factor != NULL ? og_build_binary(s->b, &og_op_mul, x, factor) : x;
}

static og_value *drop_out(const og_sdpa *s, og_value *x) {
    return times(s, times(s, x, og_input(s->node, DROPOUT_MASK)), og_sdpa_dropout_scale(s));
}

static og_value *rescale(const og_sdpa *s, og_value *x) {
    x = og_build_scaled(s->b, x, s->attention.scale);
    return times(s, x, s->attention.inputs[OG_ATTENTION_FACTOR]);
}

/* A masked score has no weight, even in a dead row, whose statistic is -infinity too. */
static og_value *build_weights(const og_sdpa *s, og_value *q, og_value *k) {
    og_builder *b = s->b;
    const og_dim *dims = s->scores.dims;
    og_value *product = times_shared(s, q, og_build_swapped_last_axes(b, k));
    og_value *scores = og_build_attention_scores(b, &s->attention, product);
    og_value *statistics =
        og_build_reshape(b, og_sdpa_input(s, STATS), 4, (int64_t[]){dims[0], dims[1], dims[2], 1});
    og_value *is_masked = og_build_with_scalar(b, &og_op_equal, scores, -INFINITY);
    og_value *weights =
        og_build_unary(b, &og_op_exp, og_build_binary(b, &og_op_sub, scores, statistics));
    return og_build_where(b, is_masked, og_build_scalar(b, s->scores.dtype, 0), weights);
}

static og_value *sum_down_to(const og_sdpa *s, og_value *x, const og_type *type) {
    unsigned axes = 0;
    for (int axis = -4; axis < 0; axis++)
        if (s->scores.dims[4 + axis] > 1 && (axis < -type->rank || og_dim_at(type, axis) == 1))
            axes |= 1U << (4 + axis);
    x = og_build_reduce(s->b, &og_op_reduce_sum, x, axes);
    return og_build_reshape(s->b, x, type->rank, type->dims);
}

static void expand_backward(og_builder *b, const og_node *node, og_value **outputs) {
    og_sdpa s = {b, node, &ports, *og_input_type(node, Q)};
    s.scores.dtype = og_working_dtype(s.scores.dtype);
    s.scores.dims[3] = og_input_type(node, K)->dims[2];
    og_sdpa_describe_scores(&s);
    og_value *in[DO + 1];
    for (int i = Q; i <= DO; i++) {
        og_value *lengths = og_sdpa_lengths(&s, i == K || i == V ? SEQ_LEN_KV : SEQ_LEN_Q);
        in[i] = og_build_cut_rows(b, og_sdpa_input(&s, i), lengths, 0);
    }
    og_value *weights = build_weights(&s, in[Q], in[K]);
    og_value *mean = og_build_reduce(b, &og_op_reduce_sum, times(&s, in[DO], in[O]), 1U << 3);
    og_value *d_weights =
        drop_out(&s, times_shared(&s, in[DO], og_build_swapped_last_axes(b, in[V])));
    og_value *d_scores = times(&s, og_build_binary(b, &og_op_sub, d_weights, mean), weights);
    outputs[DQ] = rescale(&s, times_shared(&s, d_scores, in[K]));
    outputs[DK] = rescale(&s, sum_over_queries(&s, K, d_scores, in[Q]));
    outputs[DV] = sum_over_queries(&s, V, drop_out(&s, weights), in[DO]);
    if (og_output(node, DBIAS) != NULL)
        outputs[DBIAS] = sum_down_to(&s, d_scores, og_output_type(node, DBIAS));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            outputs[i] = og_build_cast(b, outputs[i], og_output_type(node, i)->dtype);
}

static const og_attr_spec attrs[] = {
    OG_SDPA_MASKING_ATTRS, OG_SDPA_ALIGNMENT_ATTR, OG_SDPA_INCLUSIVE_ATTR, {0}};

// clang-format off
static const og_dtypes dtypes[INPUT_COUNT] = {
    [Q] = OG_DTYPES_FLOAT, [K] = OG_DTYPES_FLOAT, [V] = OG_DTYPES_FLOAT, [O] = OG_DTYPES_FLOAT,
    [DO] = OG_DTYPES_FLOAT, [STATS] = OG_DTYPES_FLOAT,
    [SCALE] = OG_DTYPES_FLOAT, [ATTN_MASK] = OG_DTYPES_FLOAT,
    [SEQ_LEN_Q] = OG_SDPA_DTYPES_I32, [SEQ_LEN_KV] = OG_SDPA_DTYPES_I32,
    [SEED] = OG_DTYPES_INDEX, [OFFSET] = OG_DTYPES_INDEX, [DROPOUT_MASK] = OG_DTYPES_ALL,
    [DROPOUT_SCALE] = OG_DTYPES_FLOAT, [DROPOUT_SCALE_INV] = OG_DTYPES_FLOAT};
// clang-format on

const og_op_def og_op_hipdnn_sdpa_backward = {.name = "hipdnn.SdpaBackward",
                                              .inputs = {STATS + 1, INPUT_COUNT},
                                              .outputs = {DV + 1, OUTPUT_COUNT},
                                              .listed_dtypes = dtypes,
                                              .listed_attrs = attrs,
                                              .traits = OG_TRAIT_OWN_TYPES,
                                              .infer = infer_backward,
                                              .expand = expand_backward};

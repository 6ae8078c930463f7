/* ONNX's Attention, in terms of FusedAttention. */
#include "ops/transformer/heads.h"
#include "ops/transformer/transformer.h"

enum { QUERIES, KEYS, VALUES, MASK, PAST_KEYS, PAST_VALUES, KEY_LENGTHS, INPUTS };
enum { RESULT, PRESENT_KEYS, PRESENT_VALUES, SCORES, OUTPUTS };

static og_status check_range(const og_node *node, const char *name, int64_t lowest, int64_t highest,
                             og_error *err) {
    const int64_t value = og_attr_int(node, name);
    if (value < lowest || value > highest)
        return og_fail(err, OG_INVALID_GRAPH, "%s cannot be %" PRId64, name, value);
    return OG_OK;
}

static og_status check_options(const og_node *node, og_error *err) {
    const int64_t precision = og_attr_int(node, "softmax_precision");
    if (precision != 0 && (precision < 0 || precision > OG_BF16 ||
                           !og_dtype_in((og_dtype)precision, OG_DTYPES_FLOAT)))
        return og_fail(err, OG_INVALID_GRAPH, "softmax_precision cannot be %" PRId64, precision);
    OG_TRY(check_range(node, "qk_matmul_output_mode", OG_SCORES_SCALED, OG_SCORES_WEIGHTS, err));
    OG_TRY(check_range(node, "left_window_size", -1, INT64_MAX, err));
    OG_TRY(check_range(node, "right_window_size", -1, INT64_MAX, err));
    if (og_input(node, PAST_KEYS) == NULL && og_input(node, PAST_VALUES) == NULL)
        return OG_OK;
    OG_TRY(og_check_present(node, PAST_KEYS, "past_key", err));
    OG_TRY(og_check_present(node, PAST_VALUES, "past_value", err));
    if (og_input(node, KEY_LENGTHS) != NULL)
        return og_fail(err, OG_INVALID_GRAPH, "nonpad_kv_seqlen excludes past_key and past_value");
    return og_check_same_dtype(node, PAST_VALUES, VALUES, err);
}

static og_status infer_attention(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *q = og_input_type(node, QUERIES);
    og_heads_types types;
    OG_TRY(check_options(node, err));
    OG_TRY(og_infer_split_heads(node, q, "q_num_heads", &types.q, err));
    OG_TRY(og_infer_split_heads(node, og_input_type(node, KEYS), "kv_num_heads", &types.k, err));
    OG_TRY(og_infer_split_heads(node, og_input_type(node, VALUES), "kv_num_heads", &types.v, err));
    OG_TRY(og_infer_heads(&types, err));
    OG_TRY(og_infer_past(node, PAST_KEYS, "past_key", &types.k, err));
    OG_TRY(og_infer_past(node, PAST_VALUES, "past_value", &types.v, err));
    OG_TRY(og_infer_heads(&types, err));
    OG_TRY(og_check_short_mask(node, MASK, "attn_mask", &types.scores, err));
    OG_TRY(og_check_vector(node, KEY_LENGTHS, "nonpad_kv_seqlen", types.q.dims[OG_BATCH], err));
    const og_type all[] = {q->rank == 3   ? og_merged_heads_type(&types.result)
                           : q->rank == 4 ? types.result
                                          : *q,
                           types.k, types.v, types.scores};
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = all[i];
    return OG_OK;
}

static int64_t window_size(const og_node *node, const char *name) {
    const int64_t size = og_attr_int(node, name);
    return size < 0 || size > OG_MAX_ELEMENTS ? OG_UNBOUNDED : size;
}

static og_value *build_present(og_builder *b, const og_node *node, int input, int past) {
    og_value *x = og_build_split_heads(b, og_input(node, input), og_attr_int(node, "kv_num_heads"));
    return og_build_after_past(b, og_input(node, past), x);
}

static void expand_attention(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *given = og_input(node, QUERIES);
    og_value *q = og_build_split_heads(b, given, og_attr_int(node, "q_num_heads"));
    og_value *k = build_present(b, node, KEYS, PAST_KEYS);
    og_heads h = og_plain_heads(node, q, k, build_present(b, node, VALUES, PAST_VALUES));
    if (og_attr_int(node, "softmax_precision") == OG_F64)
        h.working = OG_F64;
    h.soft_cap = og_attr_float(node, "softcap");
    h.mask = og_input(node, MASK);
    h.before = window_size(node, "left_window_size");
    h.after = og_attr_int(node, "is_causal") ? 0 : window_size(node, "right_window_size");
    if (og_input(node, PAST_KEYS) != NULL)
        h.offset = og_input_type(node, PAST_KEYS)->dims[OG_TOKENS];
    h.key_lengths = og_input(node, KEY_LENGTHS);
    if (h.key_lengths != NULL)
        h.query_lengths = og_build_scalar(b, OG_I32, (double)og_dim_at(given->type, -2));
    og_value *y = og_build_heads(b, &h);
    og_build_output(b, node, outputs, RESULT,
                    given->type->rank == 3 ? og_build_merged_heads(b, y) : y);
    og_build_output(b, node, outputs, PRESENT_KEYS, h.k);
    og_build_output(b, node, outputs, PRESENT_VALUES, h.v);
    if (og_output(node, SCORES) != NULL) {
        const og_scores_stage stage = (og_scores_stage)og_attr_int(node, "qk_matmul_output_mode");
        og_build_output(b, node, outputs, SCORES, og_build_heads_scores(b, &h, stage));
    }
}

static const og_dtypes attention_dtypes[INPUTS] = {[QUERIES] = OG_DTYPES_FLOAT,
                                                   [VALUES] = OG_DTYPES_FLOAT,
                                                   [MASK] = OG_DTYPES_ALL,
                                                   [PAST_VALUES] = OG_DTYPES_FLOAT,
                                                   [KEY_LENGTHS] = OG_DTYPES_I64};

static const og_op_def attention = {.name = "Attention",
                                    .inputs = {3, INPUTS},
                                    .outputs = {1, OUTPUTS},
                                    .listed_dtypes = attention_dtypes,
                                    .attrs = {{"q_num_heads", OG_KIND_INT},
                                              {"kv_num_heads", OG_KIND_INT},
                                              {"scale", OG_KIND_FLOAT},
                                              {"softcap", OG_KIND_FLOAT},
                                              {"is_causal", OG_KIND_INT},
                                              {"left_window_size", OG_KIND_INT, {.i = -1}},
                                              {"right_window_size", OG_KIND_INT, {.i = -1}},
                                              {"softmax_precision", OG_KIND_INT},
                                              {"qk_matmul_output_mode", OG_KIND_INT}},
                                    .infer = infer_attention,
                                    .expand = expand_attention};

const og_op_entry og_attention_ops[] = {
    {&attention, 23, {{"left_window_size", 25}, {"right_window_size", 25}}},
    {0},
};

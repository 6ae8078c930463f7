/* GroupQueryAttention, and the RotaryEmbedding that it may have built in. */
#include "ops/microsoft/microsoft.h"
#include "ops/transformer/heads.h"

// clang-format off
enum {
    QUERIES, KEYS, VALUES, PAST_KEYS, PAST_VALUES, LAST_POSITIONS, TOTAL_LENGTH, COSINES, SINES,
    POSITIONS, SCORE_BIAS, SINK, KEY_SCALE, VALUE_SCALE, QUERY_GAIN, KEY_GAIN, QUERY_LENGTHS, INPUTS
};
// clang-format on
enum { RESULT, PRESENT_KEYS, PRESENT_VALUES, SCORES, OUTPUTS };

static og_status check_options(const og_node *node, og_error *err) {
    OG_TRY(og_refuse_attr(node, "sliding_window_cache", err));
    OG_TRY(og_refuse_attr(node, "kv_cache_bit_width", err));
    OG_TRY(og_refuse_attr(node, "qk_output", err));
    OG_TRY(og_refuse_input(node, KEY_SCALE, "k_scale", err));
    OG_TRY(og_refuse_input(node, VALUE_SCALE, "v_scale", err));
    if (og_output(node, SCORES) != NULL)
        return og_fail(err, OG_UNSUPPORTED, "output_qk is not supported");
    const int64_t window = og_attr_int(node, "local_window_size");
    if (window != -1 && (window < 1 || !og_attr_int(node, "causal")))
        return og_fail(err, OG_INVALID_GRAPH, "local_window_size cannot be %" PRId64 "%s", window,
                       window < 1 ? "" : " unless causal is set");
    OG_TRY(og_check_present(node, LAST_POSITIONS, "seqlens_k", err));
    OG_TRY(og_check_present(node, TOTAL_LENGTH, "total_sequence_length", err));
    static const int pairs[] = {KEYS, PAST_KEYS, QUERY_GAIN};
    for (const int *first = pairs; first < pairs + OG_COUNT_OF(pairs); first++)
        if ((og_input(node, *first) == NULL) != (og_input(node, *first + 1) == NULL))
            return og_fail(err, OG_INVALID_GRAPH, "inputs %d and %d come only together", *first,
                           *first + 1);
    return og_check_single(node, TOTAL_LENGTH, "total_sequence_length", err);
}

static const char *heads_name(int operand) {
    return operand == QUERIES ? "num_heads" : "kv_num_heads";
}

/* Without keys and values of their own, the first input has all three side by side. */
static og_type operand_type(const og_node *node, int operand) {
    const bool is_packed = og_input(node, KEYS) == NULL;
    og_type type = *og_input_type(node, is_packed ? QUERIES : operand);
    if (!og_has_rank(&type))
        return og_type_unknown(type.dtype, 3);
    const int64_t heads = og_clamp(og_attr_int(node, "num_heads"), 1, OG_MAX_ELEMENTS);
    const int64_t shared = og_clamp(og_attr_int(node, "kv_num_heads"), 1, OG_MAX_ELEMENTS);
    const og_dim width = type.dims[2] >= 0 ? type.dims[2] / (heads + 2 * shared) : OG_DIM_UNKNOWN;
    if (is_packed)
        type.dims[2] = og_dim_mul(width, operand == QUERIES ? heads : shared);
    return type;
}

static og_status infer_operands(const og_node *node, og_heads_types *types, og_error *err) {
    static const char *const roles[] = {"the query", "the key", "the value"};
    og_type *const parts[] = {&types->q, &types->k, &types->v};
    og_dim columns = 0;
    for (int i = QUERIES; i <= VALUES; i++) {
        OG_TRY(og_check_rank(node, i, roles[i], 3, 3, err));
        const og_type type = operand_type(node, i);
        OG_TRY(og_infer_split_heads(node, &type, heads_name(i), parts[i], err));
        columns = og_dim_add(columns, type.dims[2]);
    }
    const og_dim *q = types->q.dims;
    if (og_input(node, KEYS) == NULL)
        OG_TRY(og_check_shape(node, QUERIES, "the packed input",
                              OG_SHAPE(q[OG_BATCH], q[OG_TOKENS], columns), err));
    OG_TRY(og_check_shape(node, KEYS, "the key",
                          OG_SHAPE(q[OG_BATCH], q[OG_TOKENS], OG_DIM_UNKNOWN), err));
    return og_infer_heads(types, err);
}

/* A cache keeps its length if the tokens fit, and otherwise grows to their total. */
static og_status infer_caches(const og_node *node, og_heads_types *types, og_error *err) {
    const og_value *total = og_input(node, TOTAL_LENGTH), *past = og_input(node, PAST_KEYS);
    const og_dim tokens = types->q.dims[OG_TOKENS];
    const og_dim held = past != NULL ? og_dim_at(past->type, OG_TOKENS) : 0;
    types->k.dims[OG_TOKENS] = types->v.dims[OG_TOKENS] = held;
    OG_TRY(og_check_shape(node, PAST_KEYS, "past_key", &types->k, err));
    OG_TRY(og_check_shape(node, PAST_VALUES, "past_value", &types->v, err));
    types->k.dims[OG_TOKENS] = types->v.dims[OG_TOKENS] = OG_DIM_UNKNOWN;
    if (total->data == NULL)
        return og_infer_heads(types, err);
    const int64_t length = og_load_int(total->data, OG_I32, 0);
    if (length < og_max(tokens, 0))
        return og_fail(err, OG_INVALID_GRAPH, "total_sequence_length cannot be %" PRId64, length);
    if (og_dim_is_known(held))
        types->k.dims[OG_TOKENS] = types->v.dims[OG_TOKENS] = og_max(held, length);
    return og_infer_heads(types, err);
}

static og_status infer_group_query(const og_node *node, og_type *outputs, og_error *err) {
    og_heads_types types;
    OG_TRY(check_options(node, err));
    OG_TRY(infer_operands(node, &types, err));
    OG_TRY(infer_caches(node, &types, err));
    const og_dim *q = types.q.dims;
    const og_type *last = og_input_type(node, LAST_POSITIONS);
    if (og_dims_conflict(og_element_count(last), q[OG_BATCH]))
        return og_check_vector(node, LAST_POSITIONS, "seqlens_k", q[OG_BATCH], err);
    OG_TRY(og_check_vector(node, QUERY_LENGTHS, "query_seqlens", q[OG_BATCH], err));
    OG_TRY(og_check_vector(node, SINK, "head_sink", q[OG_HEADS], err));
    OG_TRY(og_check_vector(node, QUERY_GAIN, "q_norm_weight", q[OG_WIDTH], err));
    OG_TRY(og_check_vector(node, KEY_GAIN, "k_norm_weight", q[OG_WIDTH], err));
    OG_TRY(og_check_short_mask(node, SCORE_BIAS, "attention_bias", &types.scores, err));
    if (og_attr_int(node, "do_rotary")) {
        OG_TRY(og_check_rotary_tables(node, COSINES, OG_DIM_UNKNOWN, q[OG_WIDTH], err));
        OG_TRY(og_check_shape(node, POSITIONS, "position_ids", OG_SHAPE(q[OG_BATCH], q[OG_TOKENS]),
                              err));
    }
    const og_type all[OUTPUTS] = {og_merged_heads_type(&types.result), types.k, types.v};
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = all[i];
    return OG_OK;
}

static og_value *build_operand(og_builder *b, const og_node *node, int operand) {
    og_value *x = og_input(node, operand);
    if (og_input(node, KEYS) == NULL) {
        int64_t start = 0;
        for (int i = QUERIES; i < operand; i++)
            start += operand_type(node, i).dims[2];
        x = og_build_slice(b, og_input(node, QUERIES), 2, start,
                           start + operand_type(node, operand).dims[2]);
    }
    x = og_build_split_heads(b, x, og_attr_int(node, heads_name(operand)));
    if (operand == VALUES || og_input(node, QUERY_GAIN) == NULL)
        return x;
    const og_attr *own = og_attr_find(node, operand == KEYS ? "k_norm_epsilon" : "q_norm_epsilon");
    const double epsilon = own != NULL ? own->value.f : og_attr_float(node, "qk_norm_epsilon");
    return og_build(b, &og_op_rms_norm, OG_IN(x, og_input(node, QUERY_GAIN + operand)),
                    OG_ATTRS(OG_FLOAT_ATTR("epsilon", epsilon)));
}

static int64_t total_length(const og_node *node) {
    return og_load_int(og_input(node, TOTAL_LENGTH)->data, OG_I32, 0);
}

/* Of a first prompt's position_ids, only the very first counts. */
static og_value *build_positions(og_builder *b, const og_node *node, og_value *starts) {
    const int64_t tokens = og_input_type(node, QUERIES)->dims[1];
    og_value *given = og_input(node, POSITIONS);
    if (given != NULL && (total_length(node) > tokens || og_input(node, QUERY_LENGTHS) != NULL))
        return given;
    if (given != NULL && og_type_count(given->type) > 0)
        starts = og_build_slice(b, og_build_slice(b, given, 0, 0, 1), 1, 0, 1);
    return og_build_token_positions(b, starts, tokens);
}

static og_value *build_present(og_builder *b, const og_node *node, og_value *past, og_value *x,
                               og_value *starts) {
    if (x == NULL)
        return NULL;
    og_type empty = *x->type;
    empty.dims[OG_TOKENS] = 0;
    const int64_t held = past != NULL ? past->type->dims[OG_TOKENS] : 0;
    past = past != NULL ? past : og_build_constant(b, &empty, "");
    return og_build_cache_update(b, past, x, starts, og_max(held, total_length(node)));
}

/* Each sample's new tokens end at its own length, and any padding follows them. */
static void expand_group_query(og_builder *b, const og_node *node, og_value **outputs) {
    const og_dim *dims = og_input_type(node, QUERIES)->dims;
    og_value *last = og_build_shaped(b, og_input(node, LAST_POSITIONS), OG_SHAPE(dims[0]));
    og_value *lengths = og_build_with_scalar(b, &og_op_add, last, 1);
    og_value *counts = og_input(node, QUERY_LENGTHS);
    counts = counts ? counts : og_build_with_scalar(b, &og_op_min, lengths, (double)dims[1]);
    og_value *starts = og_minus(b, lengths, counts);
    og_value *q = build_operand(b, node, QUERIES), *k = build_operand(b, node, KEYS);
    if (og_attr_int(node, "do_rotary")) {
        const og_rotation rotation = {og_input(node, COSINES), og_input(node, SINES),
                                      build_positions(b, node, starts),
                                      og_attr_int(node, "rotary_interleaved") != 0};
        q = og_build_rotated(b, q, &rotation);
        k = og_build_rotated(b, k, &rotation);
    }
    k = build_present(b, node, og_input(node, PAST_KEYS), k, starts);
    og_value *v = build_operand(b, node, VALUES);
    og_heads h =
        og_plain_heads(node, q, k, build_present(b, node, og_input(node, PAST_VALUES), v, starts));
    const int64_t window = og_attr_int(node, "local_window_size");
    h.before = window > 0 && window <= OG_MAX_ELEMENTS ? window - 1 : OG_UNBOUNDED;
    h.after = og_attr_int(node, "causal") ? 0 : OG_UNBOUNDED;
    h.query_lengths = counts;
    h.key_lengths = lengths;
    h.soft_cap = og_attr_float(node, "softcap");
    h.mask = og_input(node, SCORE_BIAS);
    h.sink = og_input(node, SINK);
    if (h.sink == NULL && og_attr_int(node, "smooth_softmax") == 1)
        h.sink = og_real(b, 0);
    og_build_output(b, node, outputs, RESULT, og_build_merged_heads(b, og_build_heads(b, &h)));
    og_build_output(b, node, outputs, PRESENT_KEYS, h.k);
    og_build_output(b, node, outputs, PRESENT_VALUES, h.v);
}

static const char *const unquantized[] = {"NONE", NULL};

static const og_attr_spec group_query_attrs[] = {
    {"num_heads", OG_KIND_INT, .required = true},
    {"kv_num_heads", OG_KIND_INT, .required = true},
    {"scale", OG_KIND_FLOAT},
    {"softcap", OG_KIND_FLOAT},
    {"causal", OG_KIND_INT, {.i = 1}},
    {"local_window_size", OG_KIND_INT, {.i = -1}},
    {"smooth_softmax", OG_KIND_INT, {.i = -1}},
    {"do_rotary", OG_KIND_INT},
    {"rotary_interleaved", OG_KIND_INT},
    {"qk_norm_epsilon", OG_KIND_FLOAT, {.f = 1e-6F}},
    {"q_norm_epsilon", OG_KIND_FLOAT},
    {"k_norm_epsilon", OG_KIND_FLOAT},
    {"qk_output", OG_KIND_INT},
    {"sliding_window_cache", OG_KIND_INT},
    {"kv_cache_bit_width", OG_KIND_INT},
    {"k_quant_type", OG_KIND_STRING, .choices = unquantized},
    {"v_quant_type", OG_KIND_STRING, .choices = unquantized},
    {0}};

static const og_dtypes group_query_dtypes[INPUTS] = {
    [QUERIES] = OG_DTYPES_FLOAT,           [LAST_POSITIONS] = OG_DTYPE_BIT(OG_I32),
    [TOTAL_LENGTH] = OG_DTYPE_BIT(OG_I32), [POSITIONS] = OG_DTYPES_I64,
    [KEY_SCALE] = OG_DTYPES_FLOAT,         [VALUE_SCALE] = OG_DTYPES_FLOAT,
    [QUERY_LENGTHS] = OG_DTYPE_BIT(OG_I32)};

static const og_op_def group_query = {.name = OG_MICROSOFT("GroupQueryAttention"),
                                      .inputs = {1, INPUTS},
                                      .outputs = {1, OUTPUTS},
                                      .listed_dtypes = group_query_dtypes,
                                      .listed_attrs = group_query_attrs,
                                      .shape_inputs = OG_INPUT_BIT(TOTAL_LENGTH),
                                      .infer = infer_group_query,
                                      .expand = expand_group_query};

enum { ROTATED, ROTARY_POSITIONS, ROTARY_COSINES, ROTARY_SINES };

/* Without a count of heads, each is as wide as the tables rotate. */
static og_dim count_heads(const og_node *node) {
    const og_dim width = og_dim_mul(og_dim_at(og_input_type(node, ROTARY_COSINES), 1), 2);
    const og_dim joined = og_dim_at(og_input_type(node, ROTATED), -1);
    if (og_attr_int(node, "num_heads") != 0 || og_input_type(node, ROTATED)->rank != 3)
        return og_attr_int(node, "num_heads");
    return width > 0 && og_dim_is_known(joined) ? joined / width : OG_DIM_UNKNOWN;
}

/* One number in the place of all positions is that of the first token. */
static bool has_first_position(const og_node *node) {
    return og_input_type(node, ROTARY_POSITIONS)->rank < 2;
}

static og_status infer_rotary(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_refuse_attr(node, "is_packed_batching", err));
    OG_TRY(og_refuse_attr(node, "scale", err));
    OG_TRY(og_check_rank(node, ROTATED, "the input", 3, 4, err));
    OG_TRY(og_check_rank(node, ROTARY_COSINES, "cos_cache", 2, 2, err));
    outputs[0] = *og_input_type(node, ROTATED);
    if (!og_type_is_static(outputs) || !og_type_is_static(og_input_type(node, ROTARY_COSINES)))
        return OG_OK;
    const int64_t heads = count_heads(node), given = og_attr_int(node, "rotary_embedding_dim");
    const int64_t joined = og_dim_at(outputs, -1);
    if (outputs->rank == 3 && (heads < 1 || joined % heads != 0))
        return og_fail(err, OG_INVALID_GRAPH, "shape %s does not split into heads",
                       og_shape_text(outputs).text);
    const int64_t width = outputs->rank == 3 ? joined / heads : joined;
    OG_TRY(
        og_check_rotary_tables(node, ROTARY_COSINES, (given > 0 ? given : width) / 2, width, err));
    return has_first_position(node)
               ? og_check_single(node, ROTARY_POSITIONS, "position_ids", err)
               : og_check_shape(node, ROTARY_POSITIONS, "position_ids",
                                OG_SHAPE(outputs->dims[0], og_dim_at(outputs, -2)), err);
}

static void expand_rotary(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, ROTATED);
    og_rotation rotation = {og_input(node, ROTARY_COSINES), og_input(node, ROTARY_SINES),
                            og_input(node, ROTARY_POSITIONS),
                            og_attr_int(node, "interleaved") != 0};
    if (has_first_position(node))
        rotation.positions =
            og_build_token_positions(b, rotation.positions, og_dim_at(x->type, -2));
    og_value *y = og_build_rotated(b, og_build_split_heads(b, x, count_heads(node)), &rotation);
    outputs[0] = x->type->rank == 3 ? og_build_merged_heads(b, y) : y;
}

static const og_op_def rotary = {OG_ROW(OG_MICROSOFT("RotaryEmbedding"), 4, 4),
                                 .dtypes = {OG_DTYPES_FLOAT, OG_DTYPES_I64},
                                 .attrs = {{"interleaved", OG_KIND_INT},
                                           {"num_heads", OG_KIND_INT},
                                           {"rotary_embedding_dim", OG_KIND_INT},
                                           {"is_packed_batching", OG_KIND_INT},
                                           {"scale", OG_KIND_FLOAT, {.f = 1}}},
                                 .infer = infer_rotary, .expand = expand_rotary};

const og_op_entry og_microsoft_group_query_ops[] = {{&group_query}, {&rotary}, {0}};

/* hipDNN's forward attention, in terms of FusedAttention. */
#include "ops/hipdnn/attention.h"

#include <math.h>

// clang-format off
enum {
    Q, K, V, ATTN_MASK, SCALE, SEQ_LEN_Q, SEQ_LEN_KV, SEED, OFFSET, DROPOUT_MASK, DROPOUT_SCALE,
    PAGE_TABLE_K, PAGE_TABLE_V, BLOCK_MASK, SINK_TOKEN, DESCALE_Q, DESCALE_K, DESCALE_V, DESCALE_S,
    SCALE_S, SCALE_O, INPUT_COUNT
};
enum { O, STATS, MAX, SUM_EXP, RNG_DUMP, AMAX_S, AMAX_O, OUTPUT_COUNT };
// clang-format on

/* A bit of the block mask stands for a square of scores with this side. */
enum { MASKED_BLOCK = 128 };

static const og_sdpa_ports ports = {ATTN_MASK,  SCALE,        SEQ_LEN_Q,
                                    SEQ_LEN_KV, DROPOUT_MASK, DROPOUT_SCALE};

static const og_value *page_table_of(const og_node *node, int operand) {
    return og_input(node, PAGE_TABLE_K + operand - K);
}

/* Turns the type of a pool of pages into that of all the slots that the table names. */
static og_status unpage_type(const og_node *node, int operand, og_sdpa_types *types,
                             og_error *err) {
    const char *role = operand == K ? "page_table_k" : "page_table_v";
    const og_dim batch = types->operands[Q].dims[0];
    const og_type shape = {.rank = 4, .dims = {batch, 1, OG_DIM_UNKNOWN, 1}};
    OG_TRY(og_check_shape(node, PAGE_TABLE_K + operand - K, role, &shape, err));
    if (og_input(node, SEQ_LEN_KV) == NULL)
        return og_fail(err, OG_INVALID_GRAPH, "%s needs seq_len_q and seq_len_kv", role);
    og_type *type = &types->operands[operand];
    type->dims[0] = batch;
    type->dims[2] = og_dim_mul(type->dims[2], og_dim_at(page_table_of(node, operand)->type, 2));
    return og_type_check(type, err);
}

/* How many keys there are, if any are paged. */
static og_dim count_keys(const og_node *node, const og_sdpa_types *types) {
    const og_dim k = types->operands[K].dims[2], v = types->operands[V].dims[2];
    if (page_table_of(node, K) == NULL || page_table_of(node, V) == NULL)
        return page_table_of(node, K) == NULL ? k : v;
    if (og_attr_find(node, "max_seq_len_kv") != NULL)
        return og_max(og_attr_int(node, "max_seq_len_kv"), 0);
    return og_dim_is_known(k) && og_dim_is_known(v) ? og_min(k, v) : OG_DIM_UNKNOWN;
}

static og_status read_types(const og_node *node, og_sdpa_types *types, og_error *err) {
    OG_TRY(og_sdpa_read_types(node, types, err));
    for (int i = K; i <= V; i++)
        if (page_table_of(node, i) != NULL)
            OG_TRY(unpage_type(node, i, types, err));
    const og_dim keys = count_keys(node, types);
    for (int i = K; i <= V; i++) {
        og_dim *slots = &types->operands[i].dims[2];
        if (page_table_of(node, i) == NULL)
            continue;
        if (keys == 0)
            return og_fail(err, OG_INVALID_GRAPH,
                           "max_seq_len_kv and the page tables must allow at least one key");
        if (og_dim_is_known(*slots) && *slots < keys)
            return og_fail(err, OG_INVALID_GRAPH,
                           "page_table_%c has room for %" PRId64 " keys, but there are %" PRId64,
                           i == K ? 'k' : 'v', *slots, keys);
        *slots = keys;
    }
    return OG_OK;
}

static og_dim count_blocks(og_dim length, int64_t block) {
    return og_dim_is_known(length) ? og_ceil_div(length, block) : OG_DIM_UNKNOWN;
}

static og_status check_block_mask(const og_node *node, const og_type *scores, og_error *err) {
    og_type shape = *scores;
    shape.dims[2] = count_blocks(scores->dims[2], MASKED_BLOCK);
    shape.dims[3] = count_blocks(scores->dims[3], (int64_t)MASKED_BLOCK * CHAR_BIT);
    for (int axis = 0; axis < 2 && og_input(node, BLOCK_MASK) != NULL; axis++)
        if (og_input_type(node, BLOCK_MASK)->rank == 4 &&
            og_input_type(node, BLOCK_MASK)->dims[axis] == 1)
            shape.dims[axis] = 1;
    return og_check_shape(node, BLOCK_MASK, "block_mask", &shape, err);
}

static og_status check_own_ports(const og_node *node, const og_type *scores, og_error *err) {
    static const char *const factors[] = {"descale_q", "descale_k", "descale_v",
                                          "descale_s", "scale_s",   "scale_o"};
    for (int i = DESCALE_Q; i <= SCALE_O; i++)
        OG_TRY(og_check_single(node, i, factors[i - DESCALE_Q], err));
    const og_type sinks = {.rank = 4, .dims = {1, scores->dims[1], 1, 1}};
    OG_TRY(og_check_shape(node, SINK_TOKEN, "sink_token", &sinks, err));
    if (og_output(node, RNG_DUMP) != NULL)
        return og_fail(err, OG_UNSUPPORTED,
                       "rng_dump is not supported: hipDNN's random stream is not specified");
    if (og_output(node, AMAX_S) != NULL && og_input(node, SINK_TOKEN) != NULL)
        return og_fail(err, OG_UNSUPPORTED, "amax_s is not supported with a sink_token");
    return check_block_mask(node, scores, err);
}

static og_dtype working_dtype(const og_node *node) {
    return og_working_dtype(og_input_type(node, Q)->dtype);
}

/* Statistics may be declared without their last axis, and a maximum with any rank. */
static og_type summary_type(const og_node *node, int output, const og_sdpa_types *types) {
    const int declared = node->outputs[output]->declared->rank;
    og_type type = og_sdpa_rows_type(types, 1);
    type.dtype = working_dtype(node);
    if (output < AMAX_S) {
        type.rank = declared == 3 ? 3 : 4;
        return type;
    }
    type.rank = declared == OG_RANK_UNKNOWN ? 4 : declared;
    for (int axis = 0; axis < type.rank; axis++)
        type.dims[axis] = 1;
    return type;
}

static og_status infer_sdpa(const og_node *node, og_type *outputs, og_error *err) {
    og_sdpa_types types;
    OG_TRY(read_types(node, &types, err));
    OG_TRY(og_sdpa_check(node, &ports, &types, err));
    const og_type scores = og_sdpa_rows_type(&types, types.operands[K].dims[2]);
    OG_TRY(check_own_ports(node, &scores, err));
    outputs[O] = og_sdpa_rows_type(&types, types.operands[V].dims[3]);
    if (og_dtype_in(node->outputs[O]->declared->dtype, OG_SDPA_DTYPES))
        outputs[O].dtype = node->outputs[O]->declared->dtype;
    for (int i = STATS; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            outputs[i] = summary_type(node, i, &types);
    return OG_OK;
}

/* The table as [B, pages], for a Gather that then checks it. An entry past the length may be
 * anything. A negative one must not pass for one that counts from the end. */
static og_value *build_page_numbers(const og_sdpa *s, int operand) {
    og_builder *b = s->b;
    const og_dim *pool = og_input_type(s->node, operand)->dims;
    og_value *table = og_input(s->node, PAGE_TABLE_K + operand - K);
    const int64_t dims[] = {table->type->dims[0], table->type->dims[2]};
    table = og_build_cast(b, table, OG_I64);
    table = og_build_where(b, og_build_with_scalar(b, &og_op_less, table, 0),
                           og_build_with_scalar(b, &og_op_sub, table, (double)pool[0]), table);
    og_value *starts = og_build_scaled(b, og_build_positions(b, dims[1], 1), (double)pool[2]);
    og_value *lengths = og_build_cast(b, og_sdpa_lengths(s, SEQ_LEN_KV), OG_I64);
    table = og_build_where(b, og_build_binary(b, &og_op_less, starts, lengths), table,
                           og_build_scalar(b, OG_I64, 0));
    return og_build_reshape(b, table, 2, dims);
}

static og_value *unpage(const og_sdpa *s, int operand) {
    og_builder *b = s->b;
    og_value *pool = og_input(s->node, operand);
    const og_dim *dims = pool->type->dims;
    const int64_t slots = page_table_of(s->node, operand)->type->dims[2] * dims[2];
    if (og_dtype_in(pool->type->dtype, OG_DTYPES_F8))
        pool = og_sdpa_input(s, operand);
    og_value *pages = og_build_gather(b, pool, build_page_numbers(s, operand), 0);
    pages = og_build_transpose(b, pages, 5, (int64_t[]){0, 2, 1, 3, 4});
    pages = og_build_reshape(b, pages, 4, (int64_t[]){s->scores.dims[0], dims[1], slots, dims[3]});
    return og_build_slice(b, pages, 2, 0, s->scores.dims[3]);
}

/* x times an input of one element, if that is present. */
static og_value *times_input(const og_sdpa *s, og_value *x, int port) {
    og_value *factor = og_build_cast(s->b, og_sdpa_scalar(s, port), s->scores.dtype);
    return factor != NULL ? og_build_binary(s->b, &og_op_mul, x, factor) : x;
}

static og_value *build_operand(const og_sdpa *s, int operand) {
    const bool is_paged = operand != Q && page_table_of(s->node, operand) != NULL;
    og_value *x = is_paged ? unpage(s, operand) : og_input(s->node, operand);
    x = og_build_grouped_heads(s->b, x, s->split);
    x = operand == K ? og_build_swapped_last_axes(s->b, x) : x;
    return times_input(s, og_build_cast(s->b, x, s->scores.dtype), DESCALE_Q + operand);
}

/* For each of `count` positions, the number of the block of that size that it is in. */
static og_value *build_block_numbers(og_builder *b, int64_t count, int64_t block) {
    return og_build_with_scalar(b, &og_op_div, og_build_positions(b, count, 0), (double)block);
}

static void apply_block_mask(og_sdpa *s) {
    static const uint8_t bits[CHAR_BIT] = {1, 2, 4, 8, 16, 32, 64, 128};
    og_builder *b = s->b;
    const int64_t queries = s->scores.dims[2], keys = s->scores.dims[3];
    og_value *bytes =
        og_build_gather(b, og_input(s->node, BLOCK_MASK),
                        build_block_numbers(b, keys, (int64_t)MASKED_BLOCK * CHAR_BIT), 3);
    og_value *places =
        og_build_with_scalar(b, &og_op_mod, build_block_numbers(b, keys, MASKED_BLOCK), CHAR_BIT);
    places =
        og_build_gather(b, og_build_constant(b, &(og_type){OG_U8, 1, {CHAR_BIT}}, bits), places, 0);
    og_value *is_seen =
        og_build_with_scalar(b, &og_op_mod, og_build_binary(b, &og_op_div, bytes, places), 2);
    is_seen = og_build_gather(b, og_build_cast(b, is_seen, OG_BOOL),
                              build_block_numbers(b, queries, MASKED_BLOCK), 2);
    is_seen = og_build_grouped_heads(b, is_seen, s->split);
    og_value *hidden = og_build_scalar(b, s->scores.dtype, -INFINITY);
    og_value *scores = og_sdpa_adjusted(s, OG_ADJUST_SCORES);
    og_build_adjusting(b, &s->attention, OG_ADJUST_SCORES, &og_op_where,
                       OG_IN(is_seen, scores, hidden), OG_NO_ATTRS);
}

/* Dropout, and the rounding of weights that are multiplied with 8-bit values. */
static void adjust_weights(og_sdpa *s) {
    const og_dtype stored = og_input_type(s->node, V)->dtype;
    og_sdpa_adjust(s, OG_ADJUST_WEIGHTS, &og_op_mul, og_input(s->node, DROPOUT_MASK));
    og_sdpa_adjust(s, OG_ADJUST_WEIGHTS, &og_op_mul, og_sdpa_dropout_scale(s));
    og_sdpa_adjust(s, OG_ADJUST_WEIGHTS, &og_op_mul, og_sdpa_scalar(s, SCALE_S));
    if (og_input(s->node, SCALE_S) != NULL && og_dtype_in(stored, OG_DTYPES_F8)) {
        og_value *weights = og_sdpa_adjusted(s, OG_ADJUST_WEIGHTS);
        weights = og_sdpa_convert(s, OG_ADJUST_WEIGHTS, weights, stored);
        og_sdpa_convert(s, OG_ADJUST_WEIGHTS, weights, s->scores.dtype);
    }
    og_sdpa_adjust(s, OG_ADJUST_WEIGHTS, &og_op_mul, og_sdpa_scalar(s, DESCALE_S));
}

static int count_results(const og_node *node) {
    if (og_output(node, MAX) || og_output(node, SUM_EXP) || og_output(node, AMAX_S))
        return OG_SOFTMAX_OUTPUTS;
    return 1 + (og_output(node, STATS) != NULL);
}

static og_value *largest_of_all(og_builder *b, og_value *x) {
    return x != NULL ? og_build_reduce(b, &og_op_reduce_max, x, og_axis_range(0, x->type->rank))
                     : NULL;
}

/* `results` are FusedAttention's. */
static og_value *build_output(const og_sdpa *s, og_value *const *results, int output) {
    og_builder *b = s->b;
    if (output == O)
        return times_input(s, results[OG_SOFTMAX_RESULT], SCALE_O);
    if (output == AMAX_O)
        return largest_of_all(b, og_build_unary(b, &og_op_abs, results[OG_SOFTMAX_RESULT]));
    if (output != AMAX_S)
        return results[OG_SOFTMAX_LOG_SUM + output - STATS];
    og_value *sums = results[OG_SOFTMAX_SUM]; /* a row's largest weight is 1 over its sum */
    return largest_of_all(b, og_build_where(b, og_build_with_scalar(b, &og_op_equal, sums, 0), sums,
                                            og_build_unary(b, &og_op_reciprocal, sums)));
}

static void expand_sdpa(og_builder *b, const og_node *node, og_value **outputs) {
    og_sdpa_types types;
    if (!og_build_check(b, read_types(node, &types, b->err)))
        return;
    og_sdpa s = {b, node, &ports, og_sdpa_rows_type(&types, types.operands[K].dims[2]),
                 og_head_groups_of(&types.operands[Q], &types.operands[K], &types.operands[V])};
    s.scores.dtype = working_dtype(node);
    og_sdpa_describe_scores(&s);
    for (int i = Q; i <= V; i++)
        s.attention.inputs[i] = build_operand(&s, i);
    s.attention.inputs[OG_ATTENTION_SINK] =
        og_build_grouped_heads(b, og_sdpa_input(&s, SINK_TOKEN), s.split);
    if (og_input(node, BLOCK_MASK) != NULL)
        apply_block_mask(&s);
    adjust_weights(&s);
    s.attention.softmax.output_count = count_results(node);
    og_value **results = og_build_attention(b, &s.attention);
    for (int i = 0; results != NULL && i < node->output_count; i++) {
        if (node->outputs[i] == NULL)
            continue;
        const og_type *type = og_output_type(node, i);
        og_value *result = og_build_cast(b, build_output(&s, results, i), type->dtype);
        outputs[i] = og_build_reshape(b, result, type->rank, type->dims);
    }
}

static const char *const core_modes[] = {"unset",         "float",    "half",     "bfloat16",
                                         "double",        "fp8_e4m3", "fp8_e5m2", "fp8_e4m3_fnuz",
                                         "fp8_e5m2_fnuz", NULL};
static const char *const implementations[] = {"AUTO", "COMPOSITE", "UNIFIED", NULL};

/* Whether there are statistics goes by the outputs. The core mode and implementation are hints. */
static const og_attr_spec attrs[] = {{"generate_stats", OG_KIND_BOOL},
                                     OG_SDPA_MASKING_ATTRS,
                                     {"max_seq_len_kv", OG_KIND_INT},
                                     OG_SDPA_ALIGNMENT_ATTR,
                                     {"mma_core_mode", OG_KIND_STRING, .choices = core_modes},
                                     {"implementation", OG_KIND_STRING, .choices = implementations},
                                     OG_SDPA_INCLUSIVE_ATTR,
                                     {0}};

// clang-format off
static const og_dtypes dtypes[INPUT_COUNT] = {
    [Q] = OG_SDPA_DTYPES, [K] = OG_SDPA_DTYPES, [V] = OG_SDPA_DTYPES,
    [ATTN_MASK] = OG_DTYPES_FLOAT, [SCALE] = OG_DTYPES_FLOAT, [SINK_TOKEN] = OG_DTYPES_FLOAT,
    [SEQ_LEN_Q] = OG_SDPA_DTYPES_I32, [SEQ_LEN_KV] = OG_SDPA_DTYPES_I32,
    [SEED] = OG_DTYPES_INDEX, [OFFSET] = OG_DTYPES_INDEX,
    [DROPOUT_MASK] = OG_DTYPES_ALL, [DROPOUT_SCALE] = OG_DTYPES_FLOAT,
    [PAGE_TABLE_K] = OG_SDPA_DTYPES_I32, [PAGE_TABLE_V] = OG_SDPA_DTYPES_I32,
    [BLOCK_MASK] = OG_DTYPE_BIT(OG_U8),
    [DESCALE_Q] = OG_DTYPES_FLOAT, [DESCALE_K] = OG_DTYPES_FLOAT, [DESCALE_V] = OG_DTYPES_FLOAT,
    [DESCALE_S] = OG_DTYPES_FLOAT, [SCALE_S] = OG_DTYPES_FLOAT, [SCALE_O] = OG_DTYPES_FLOAT};
// clang-format on

const og_op_def og_op_hipdnn_sdpa = {.name = "hipdnn.Sdpa",
                                     .inputs = {3, INPUT_COUNT},
                                     .outputs = {1, OUTPUT_COUNT},
                                     .listed_dtypes = dtypes,
                                     .listed_attrs = attrs,
                                     .traits = OG_TRAIT_OWN_TYPES,
                                     .infer = infer_sdpa,
                                     .expand = expand_sdpa};

/* Attention and QAttention, which project their input first, and MultiHeadAttention. */
#include "ops/microsoft/microsoft.h"
#include "ops/quantized/products.h"
#include "ops/transformer/heads.h"

/* Where the three ops have the inputs that they share. */
typedef struct mask_ports {
    int mask, bias;
} mask_ports;

/* The mask is 0 for the keys to hide, or holds each sample's end and then maybe each one's start.
 */
static og_status check_masks(const og_node *node, mask_ports ports, const og_type *scores,
                             og_error *err) {
    const og_dim batch = scores->dims[OG_BATCH], keys = scores->dims[OG_WIDTH];
    OG_TRY(og_check_rank(node, ports.bias, "attention_bias", 4, 4, err));
    OG_TRY(og_check_broadcasts(node, ports.bias, "attention_bias", scores, err));
    OG_TRY(og_check_rank(node, ports.mask, "the mask", 1, 3, err));
    const og_type *mask = og_input(node, ports.mask) ? og_input_type(node, ports.mask) : NULL;
    if (mask == NULL || !og_has_rank(mask))
        return OG_OK;
    if (mask->rank == 1)
        return og_dims_conflict(mask->dims[0], og_dim_mul(batch, 2))
                   ? og_check_vector(node, ports.mask, "the mask", batch, err)
                   : OG_OK;
    return og_check_shape(node, ports.mask, "the mask",
                          mask->rank == 2 ? OG_SHAPE(batch, keys)
                                          : OG_SHAPE(batch, scores->dims[OG_TOKENS], keys),
                          err);
}

static og_value *build_seen_keys(og_builder *b, og_value *given, int64_t batch, int64_t keys) {
    const og_type *type = given->type;
    og_value *mask = og_build_cast(b, given, OG_F32);
    if (type->rank > 1) {
        mask =
            og_build_shaped(b, mask, OG_SHAPE(batch, 1, type->rank == 3 ? type->dims[1] : 1, keys));
        return og_build_with_scalar(b, &og_op_greater, mask, 0);
    }
    og_value *positions = og_build_cast(b, og_build_positions(b, keys, 0), OG_F32);
    mask = og_build_trailing_axes(b, mask, 3);
    og_value *seen =
        og_build_binary(b, &og_op_less, positions, og_build_slice(b, mask, 0, 0, batch));
    if (type->dims[0] == batch)
        return seen;
    og_value *starts = og_build_slice(b, mask, 0, batch, 2 * batch);
    return og_build_binary(b, &og_op_and, seen,
                           og_build_binary(b, &og_op_greater_or_equal, positions, starts));
}

/* Hidden keys are only made unlikely, so a query that sees none still has weights. */
static og_heads describe(og_builder *b, const og_node *node, mask_ports ports, og_value *const *qkv,
                         int64_t past) {
    og_heads h = og_plain_heads(node, qkv[0], qkv[1], qkv[2]);
    if (b->status != OG_OK)
        return h;
    h.mask = og_build_cast(b, og_input(node, ports.bias), OG_F32);
    if (og_input(node, ports.mask) != NULL) {
        og_value *seen = build_seen_keys(b, og_input(node, ports.mask), h.k->type->dims[OG_BATCH],
                                         h.k->type->dims[OG_TOKENS]);
        og_value *penalty = og_real(b, og_attr_float(node, "mask_filter_value"));
        h.mask = og_biased(b, og_build_where(b, seen, og_real(b, 0), penalty), h.mask);
    }
    if (og_attr_int(node, "unidirectional") && h.q->type->dims[OG_TOKENS] > 1)
        h.after = 0;
    h.offset = past;
    return h;
}

enum { X, WEIGHTS, BIAS };

typedef struct projecting_ports {
    og_product_ports product; /* first, for a quantised one's functions */
    mask_ports masks;
    int past, past_length;
} projecting_ports;

static bool is_quantized(const og_node *node) {
    return !og_dtype_is_float(og_input_type(node, X)->dtype);
}

/* The lengths of Q, K and V among the projection's columns. */
static og_status split_columns(const og_node *node, og_dim columns, og_dim *lengths,
                               og_error *err) {
    const og_attr *given = og_attr_find(node, "qkv_hidden_sizes");
    bool fits = given == NULL || given->value.ints.count == 3;
    og_dim sum = 0;
    for (int i = 0; fits && i < 3; i++) {
        const og_dim third = og_dim_is_known(columns) ? columns / 3 : OG_DIM_UNKNOWN;
        lengths[i] = given != NULL ? given->value.ints.data[i] : third;
        fits = given == NULL || lengths[i] >= 0;
        sum = og_dim_add(sum, lengths[i]);
    }
    if (!fits || og_dims_conflict(sum, columns))
        return og_fail(err, OG_INVALID_GRAPH, "the weights' columns do not split into Q, K and V");
    return OG_OK;
}

static og_status infer_projection(const og_node *node, og_heads_types *types, og_error *err) {
    og_type projected;
    OG_TRY(og_check_rank(node, X, "the input", 3, 3, err));
    OG_TRY(og_check_rank(node, WEIGHTS, "the weight tensor", 2, 2, err));
    OG_TRY(is_quantized(node) ? og_infer_quantized_product(node, &projected, err)
                              : og_infer_product(og_input_type(node, X),
                                                 og_input_type(node, WEIGHTS), &projected, err));
    if (!og_has_rank(&projected))
        projected = og_type_unknown(projected.dtype, 3);
    og_dim lengths[3];
    OG_TRY(og_check_vector(node, BIAS, "the bias", projected.dims[2], err));
    OG_TRY(split_columns(node, projected.dims[2], lengths, err));
    og_type *const parts[] = {&types->q, &types->k, &types->v};
    for (int i = 0; i < 3; i++) {
        projected.dims[2] = lengths[i];
        OG_TRY(og_infer_split_heads(node, &projected, "num_heads", parts[i], err));
    }
    return OG_OK;
}

/* The past and the present are keys and values, stacked. */
static og_status infer_projecting(const og_node *node, og_type *outputs, og_error *err) {
    const projecting_ports *ports = node->op->detail;
    OG_TRY(og_refuse_attr(node, "do_rotary", err));
    OG_TRY(og_refuse_attr(node, "past_present_share_buffer", err));
    OG_TRY(og_refuse_input(node, ports->past_length, "past_sequence_length", err));
    og_heads_types types;
    OG_TRY(infer_projection(node, &types, err));
    og_dim *k = types.k.dims, *v = types.v.dims;
    og_type state = {types.k.dtype, 5, {2, k[OG_BATCH], k[OG_HEADS], OG_DIM_UNKNOWN, k[OG_WIDTH]}};
    const og_value *past = og_input(node, ports->past);
    OG_TRY(og_check_shape(node, ports->past, "past", &state, err));
    if ((past != NULL || og_output(node, 1) != NULL) && og_dims_conflict(k[OG_WIDTH], v[OG_WIDTH]))
        return og_fail(err, OG_INVALID_GRAPH, "keys and values of two widths cannot be stacked");
    state.dims[3] = k[OG_TOKENS] = v[OG_TOKENS] =
        past != NULL ? og_dim_add(og_dim_at(past->type, 3), k[OG_TOKENS]) : k[OG_TOKENS];
    OG_TRY(og_infer_heads(&types, err));
    outputs[0] = og_merged_heads_type(&types.result);
    if (node->output_count > 1)
        outputs[1] = state;
    return check_masks(node, ports->masks, &types.scores, err);
}

static og_value *build_projection(og_builder *b, const og_node *node) {
    if (is_quantized(node))
        return og_build_quantized_product(b, node);
    og_value *x = og_build_working(b, node, X), *weights = og_build_working(b, node, WEIGHTS);
    return og_biased(b, og_build_binary(b, &og_op_matmul, x, weights), og_input(node, BIAS));
}

/* Puts the past before the keys and the values, which then are views of what it gives. */
static og_value *build_present(og_builder *b, og_value *past, og_value **keys_and_values) {
    if (b->status != OG_OK)
        return NULL;
    og_type type = *keys_and_values[0]->type;
    og_value *layers[2];
    for (int i = 0; i < 2; i++)
        layers[i] =
            og_build_shaped(b, keys_and_values[i],
                            OG_SHAPE(1, type.dims[0], type.dims[1], type.dims[2], type.dims[3]));
    og_value *present = og_build_concat(b, (og_values){layers, 2}, 0);
    if (past == NULL)
        return present;
    present = og_build_concat(b, OG_IN(og_build_cast(b, past, type.dtype), present), 3);
    type.dims[OG_TOKENS] += past->type->dims[3];
    for (int i = 0; i < 2; i++)
        keys_and_values[i] = og_build_shaped(b, og_build_slice(b, present, 0, i, i + 1), &type);
    return present;
}

static void expand_projecting(og_builder *b, const og_node *node, og_value **outputs) {
    const projecting_ports *ports = node->op->detail;
    og_value *projected = build_projection(b, node), *past = og_input(node, ports->past), *qkv[3];
    og_dim lengths[3] = {0}, start = 0;
    split_columns(node, og_input_type(node, WEIGHTS)->dims[1], lengths, NULL);
    for (int i = 0; i < 3; start += lengths[i++])
        qkv[i] = og_build_split_heads(b, og_build_slice(b, projected, 2, start, start + lengths[i]),
                                      og_attr_int(node, "num_heads"));
    if (past != NULL || og_output(node, 1) != NULL)
        og_build_output(b, node, outputs, 1, build_present(b, past, qkv + 1));
    const og_heads h = describe(b, node, ports->masks, qkv, past != NULL ? past->type->dims[3] : 0);
    og_build_output(b, node, outputs, 0, og_build_merged_heads(b, og_build_heads(b, &h)));
}

enum { QUERIES, KEYS, VALUES, QKV_BIAS, MASK, SCORE_BIAS, PAST_KEYS, PAST_VALUES };
enum { PAST_LENGTH = PAST_VALUES + 1, BEAMS, INPUTS };
enum { RESULT, PRESENT_KEYS, PRESENT_VALUES, SCORES, OUTPUTS };

static og_status infer_multi_head(const og_node *node, og_type *outputs, og_error *err) {
    static const char *const roles[] = {"the query", "the key", "the value"};
    OG_TRY(og_refuse_input(node, PAST_LENGTH, "past_sequence_length", err));
    OG_TRY(og_refuse_input(node, BEAMS, "cache_indirection", err));
    if (og_input(node, KEYS) == NULL || og_input(node, VALUES) == NULL)
        return og_fail(err, OG_UNSUPPORTED, "packed queries, keys and values are not supported");
    og_heads_types types;
    og_type *const parts[] = {&types.q, &types.k, &types.v};
    og_dim columns = 0;
    for (int i = QUERIES; i <= VALUES; i++) {
        OG_TRY(og_check_rank(node, i, roles[i], 3, i == QUERIES ? 3 : 4, err));
        OG_TRY(og_infer_split_heads(node, og_input_type(node, i), "num_heads", parts[i], err));
        columns = og_dim_add(columns, og_merged_heads_type(parts[i]).dims[2]);
    }
    OG_TRY(og_check_vector(node, QKV_BIAS, "the bias", columns, err));
    OG_TRY(og_infer_past(node, PAST_KEYS, "past_key", &types.k, err));
    OG_TRY(og_infer_past(node, PAST_VALUES, "past_value", &types.v, err));
    OG_TRY(og_infer_heads(&types, err));
    const og_type all[] = {og_merged_heads_type(&types.result), types.k, types.v, types.scores};
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = all[i];
    return check_masks(node, (mask_ports){MASK, SCORE_BIAS}, &types.scores, err);
}

/* Keys and values that are split into heads have had their bias already. */
static void expand_multi_head(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *bias = og_input(node, QKV_BIAS), *past = og_input(node, PAST_KEYS), *qkv[3];
    for (int64_t i = QUERIES, start = 0; i <= VALUES; i++) {
        og_value *x = og_input(node, (int)i);
        const og_type *type = x->type;
        const int64_t end = start + (type->rank == 3 ? *type : og_merged_heads_type(type)).dims[2];
        if (bias != NULL && type->rank == 3)
            x = og_plus(b, x, og_build_slice(b, bias, 0, start, end));
        qkv[i] = og_build_split_heads(b, x, og_attr_int(node, "num_heads"));
        start = end;
    }
    qkv[KEYS] = og_build_after_past(b, past, qkv[KEYS]);
    qkv[VALUES] = og_build_after_past(b, og_input(node, PAST_VALUES), qkv[VALUES]);
    const og_heads h = describe(b, node, (mask_ports){MASK, SCORE_BIAS}, qkv,
                                past != NULL ? past->type->dims[OG_TOKENS] : 0);
    og_build_output(b, node, outputs, RESULT, og_build_merged_heads(b, og_build_heads(b, &h)));
    og_build_output(b, node, outputs, PRESENT_KEYS, h.k);
    og_build_output(b, node, outputs, PRESENT_VALUES, h.v);
    if (og_output(node, SCORES) != NULL)
        og_build_output(b, node, outputs, SCORES, og_build_heads_scores(b, &h, OG_SCORES_MASKED));
}

// clang-format off
#define NONE OG_NO_INPUT
#define REAL OG_DTYPES_SCALE
#define BYTE OG_DTYPES_BYTE
#define INT32 OG_DTYPE_BIT(OG_I32)
#define COMMON_ATTRS \
    {"num_heads", OG_KIND_INT, .required = true}, {"scale", OG_KIND_FLOAT}, \
    {"unidirectional", OG_KIND_INT}, {"mask_filter_value", OG_KIND_FLOAT, {.f = -10000}}
#define PROJECTING_ATTRS \
    COMMON_ATTRS, {"do_rotary", OG_KIND_INT}, {"past_present_share_buffer", OG_KIND_INT}

static const og_op_def attention = {
    OG_MICROSOFT("Attention"), .inputs = {2, 7}, .outputs = {1, 2},
    .listed_dtypes = (const og_dtypes[]){REAL, 0, 0, INT32, 0, 0, INT32},
    .attrs = {PROJECTING_ATTRS, {"qkv_hidden_sizes", OG_KIND_INTS}},
    .detail = &(const projecting_ports){.masks = {3, 5}, .past = 4, .past_length = 6},
    .infer = infer_projecting, .expand = expand_projecting};

static const og_op_def quantized_attention = {
    OG_MICROSOFT("QAttention"), .inputs = {5, 9}, .outputs = {1, 2},
    .listed_dtypes = (const og_dtypes[]){BYTE, BYTE, REAL, REAL, REAL, INT32, BYTE, BYTE, REAL},
    .attrs = {PROJECTING_ATTRS}, .traits = OG_TRAIT_OWN_TYPES,
    .detail = &(const projecting_ports){
        {OG_PRODUCT_MATMUL, {X, 3, 6}, {WEIGHTS, 4, 7}, BIAS, NONE, NONE}, {5, NONE}, 8, NONE},
    .infer = infer_projecting, .expand = expand_projecting};

static const og_op_def multi_head = {
    OG_MICROSOFT("MultiHeadAttention"), .inputs = {1, INPUTS}, .outputs = {1, OUTPUTS},
    .listed_dtypes = (const og_dtypes[INPUTS]){REAL, [MASK] = INT32, [PAST_LENGTH] = INT32, INT32},
    .attrs = {COMMON_ATTRS}, .infer = infer_multi_head, .expand = expand_multi_head};
// clang-format on

const og_op_entry og_microsoft_attention_ops[] = {
    {&attention}, {&quantized_attention}, {&multi_head}, {0}};

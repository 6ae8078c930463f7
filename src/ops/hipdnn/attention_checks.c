/* The checks that hipDNN's forward and backward attention share. */
#include "ops/hipdnn/attention.h"

const char *const og_sdpa_alignments[] = {"TOP_LEFT", "BOTTOM_RIGHT", NULL};

static const char *const roles[] = {"q", "k", "v"};

og_status og_sdpa_read_types(const og_node *node, og_sdpa_types *out_types, og_error *err) {
    for (int i = OG_SDPA_Q; i <= OG_SDPA_V; i++) {
        const og_type *type = og_input_type(node, i);
        OG_TRY(og_check_rank(node, i, roles[i], 4, 4, err));
        out_types->operands[i] = og_has_rank(type) ? *type : og_type_unknown(type->dtype, 4);
        for (int axis = 0; axis < type->rank; axis++)
            if (type->dims[axis] == 0)
                return og_fail(err, OG_INVALID_GRAPH, "%s has shape %s, but cannot be empty",
                               roles[i], og_shape_text(type).text);
    }
    return OG_OK;
}

static og_status refuse_pair(const og_sdpa_types *types, int a, int b, const char *cause,
                             og_error *err) {
    return og_fail(err, OG_INVALID_GRAPH, "%s has shape %s and %s has %s: %s", roles[a],
                   og_shape_text(&types->operands[a]).text, roles[b],
                   og_shape_text(&types->operands[b]).text, cause);
}

static og_status check_operands(const og_sdpa_types *types, og_error *err) {
    const og_dim *q = types->operands[OG_SDPA_Q].dims, *k = types->operands[OG_SDPA_K].dims;
    for (int i = OG_SDPA_K; i <= OG_SDPA_V; i++) {
        const og_dim *other = types->operands[i].dims;
        if (og_dims_conflict(q[0], other[0]))
            return refuse_pair(types, OG_SDPA_Q, i, "their batches differ", err);
        if (q[1] > 0 && other[1] > 0 && q[1] % other[1] != 0)
            return refuse_pair(types, OG_SDPA_Q, i, "its heads do not divide q's", err);
    }
    if (og_dims_conflict(q[3], k[3]))
        return refuse_pair(types, OG_SDPA_Q, OG_SDPA_K, "their last lengths differ", err);
    if (og_dims_conflict(k[2], types->operands[OG_SDPA_V].dims[2]))
        return refuse_pair(types, OG_SDPA_K, OG_SDPA_V, "each key needs one value", err);
    return OG_OK;
}

static og_status check_lengths(const og_node *node, int input, const char *role, og_dim batch,
                               og_error *err) {
    const bool is_vector = og_input(node, input) != NULL && og_input_type(node, input)->rank == 1;
    const og_type shape = {.rank = is_vector ? 1 : 4, .dims = {batch, 1, 1, 1}};
    return og_check_shape(node, input, role, &shape, err);
}

static og_status check_padding(const og_node *node, const og_sdpa_ports *ports, og_dim batch,
                               og_error *err) {
    const bool has_lengths = og_input(node, ports->seq_len_q) != NULL;
    if (has_lengths != (og_input(node, ports->seq_len_kv) != NULL))
        return og_fail(err, OG_INVALID_GRAPH, "has only one of seq_len_q and seq_len_kv");
    if (!has_lengths && og_attr_get(node, "padding_mask").b)
        return og_fail(err, OG_INVALID_GRAPH, "padding_mask needs seq_len_q and seq_len_kv");
    OG_TRY(check_lengths(node, ports->seq_len_q, "seq_len_q", batch, err));
    return check_lengths(node, ports->seq_len_kv, "seq_len_kv", batch, err);
}

static og_status check_bounds(const og_node *node, og_error *err) {
    static const char *const names[] = {"left_bound", "right_bound"};
    for (size_t i = 0; i < OG_COUNT_OF(names); i++)
        if (og_attr_int(node, names[i]) < -1)
            return og_fail(err, OG_INVALID_GRAPH, "%s is %" PRId64 ", but must be -1 or more",
                           names[i], og_attr_int(node, names[i]));
    if (og_attr_int(node, "left_bound") == 0 && !og_attr_get(node, "left_bound_inclusive").b)
        return og_fail(err, OG_INVALID_GRAPH, "left_bound can be 0 only with left_bound_inclusive");
    return OG_OK;
}

static og_status check_dropout(const og_node *node, const og_sdpa_ports *ports,
                               const og_type *scores, og_error *err) {
    const double probability = og_attr_float(node, "dropout_probability");
    if (!(probability >= 0 && probability < 1))
        return og_fail(err, OG_INVALID_GRAPH, "dropout_probability is %g, but must be in [0, 1)",
                       probability);
    if (probability > 0 && og_input(node, ports->dropout_mask) == NULL)
        return og_fail(err, OG_UNSUPPORTED,
                       "dropout_probability without a dropout_mask is not supported: hipDNN's "
                       "random stream is not specified");
    OG_TRY(og_check_single(node, ports->dropout_scale, "dropout_scale", err));
    return og_check_broadcasts(node, ports->dropout_mask, "dropout_mask", scores, err);
}

og_status og_sdpa_check(const og_node *node, const og_sdpa_ports *ports, const og_sdpa_types *types,
                        og_error *err) {
    OG_TRY(check_operands(types, err));
    const og_type scores = og_sdpa_rows_type(types, types->operands[OG_SDPA_K].dims[2]);
    OG_TRY(og_type_check(&scores, err));
    if (og_input(node, ports->scale) != NULL && og_attr_find(node, "attn_scale_value") != NULL)
        return og_fail(err, OG_INVALID_GRAPH, "has both a scale and attn_scale_value");
    OG_TRY(og_check_single(node, ports->scale, "scale", err));
    OG_TRY(og_check_broadcasts(node, ports->attn_mask, "attn_mask", &scores, err));
    OG_TRY(check_padding(node, ports, scores.dims[0], err));
    OG_TRY(check_bounds(node, err));
    return check_dropout(node, ports, &scores, err);
}

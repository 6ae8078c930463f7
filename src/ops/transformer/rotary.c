/* Rotary position embeddings. */
#include "ops/transformer/heads.h"
#include "ops/transformer/transformer.h"

enum { X, COSINES, SINES, POSITIONS };

static og_status check_pairs(og_dim pairs, og_dim width, og_error *err) {
    if (og_dim_is_known(pairs) && og_dim_is_known(width) && pairs > width / 2)
        return og_fail(err, OG_INVALID_GRAPH,
                       "%" PRId64 " pairs cannot be rotated in heads of width %" PRId64, pairs,
                       width);
    return OG_OK;
}

og_status og_check_rotary_tables(const og_node *node, int input, og_dim pairs, og_dim width,
                                 og_error *err) {
    OG_TRY(og_check_present(node, input, "cos_cache", err));
    OG_TRY(og_check_present(node, input + 1, "sin_cache", err));
    OG_TRY(og_check_shape(node, input, "cos_cache", OG_SHAPE(OG_DIM_UNKNOWN, pairs), err));
    OG_TRY(og_check_shape(node, input + 1, "sin_cache", og_input_type(node, input), err));
    return check_pairs(og_dim_at(og_input_type(node, input), 1), width, err);
}

og_value *og_build_token_positions(og_builder *b, og_value *starts, int64_t count) {
    if (starts == NULL)
        return NULL;
    starts = og_build_shaped(b, starts, OG_SHAPE(og_type_count(starts->type), 1));
    return count == 1 ? starts : og_biased(b, starts, og_build_positions(b, count, 0));
}

/* A table's rows for the tokens, ready to broadcast to the halves of the pairs. */
static og_value *build_rows(og_builder *b, og_value *table, const og_rotation *r, og_dtype dtype) {
    if (r->positions != NULL)
        table = og_build_gather(b, table, r->positions, 0);
    if (table == NULL)
        return NULL;
    const og_dim *dims = table->type->dims;
    table = og_build_shaped(b, table, OG_SHAPE(dims[0], 1, dims[1], dims[2]));
    return og_build_cast(b, table, dtype);
}

/* The first or the second element of each pair. */
static og_value *build_half(og_builder *b, og_value *x, const og_rotation *r, int which) {
    const int64_t pairs = og_dim_at(r->cosines->type, -1);
    if (!r->is_interleaved)
        return og_build_slice(b, x, OG_WIDTH, which * pairs, (which + 1) * pairs);
    og_value *start = og_build_ints(b, &(int64_t){which}, 1);
    og_value *end = og_build_ints(b, &(int64_t){2 * pairs}, 1);
    og_value *axis = og_build_ints(b, &(int64_t){OG_WIDTH}, 1);
    og_value *step = og_build_ints(b, &(int64_t){2}, 1);
    return og_build(b, &og_op_slice, OG_IN(x, start, end, axis, step), OG_NO_ATTRS);
}

og_value *og_build_rotated(og_builder *b, og_value *x, const og_rotation *rotation) {
    if (b->status != OG_OK || rotation->cosines == NULL)
        return NULL;
    og_type type = *x->type;
    const og_dtype working = og_working_dtype(type.dtype);
    const int64_t width = type.dims[OG_WIDTH];
    const int64_t turned = type.dims[OG_WIDTH] = 2 * og_dim_at(rotation->cosines->type, -1);
    og_value *cosines = build_rows(b, rotation->cosines, rotation, working);
    og_value *sines = build_rows(b, rotation->sines, rotation, working);
    og_value *u = og_build_cast(b, build_half(b, x, rotation, 0), working);
    og_value *v = og_build_cast(b, build_half(b, x, rotation, 1), working);
    og_value *halves[2];
    for (int i = 0; i < 2; i++) {
        og_value *of_u = og_times(b, u, i == 0 ? cosines : sines);
        og_value *of_v = og_times(b, v, i == 0 ? sines : cosines);
        og_value *half = og_build_cast(b, (i == 0 ? og_minus : og_plus)(b, of_u, of_v), type.dtype);
        halves[i] = og_build_trailing_axes(b, half, rotation->is_interleaved);
    }
    og_value *y = og_build_shaped(b, og_build_concat(b, (og_values){halves, 2}, -1), &type);
    return turned == width
               ? y
               : og_build_concat(b, OG_IN(y, og_build_slice(b, x, OG_WIDTH, turned, width)),
                                 OG_WIDTH);
}

static og_status infer_rotary(const og_node *node, og_type *outputs, og_error *err) {
    const int64_t given = og_attr_int(node, "rotary_embedding_dim");
    og_type x;
    outputs[0] = *og_input_type(node, X);
    OG_TRY(og_infer_split_heads(node, outputs, "num_heads", &x, err));
    const og_dim turned = given != 0 ? given : x.dims[OG_WIDTH];
    if (given < 0 || og_max(turned, 0) % 2 != 0)
        return og_fail(err, OG_INVALID_GRAPH, "%" PRId64 " elements make no pairs", turned);
    const og_dim pairs = og_dim_is_known(turned) ? turned / 2 : OG_DIM_UNKNOWN;
    const og_value *positions = og_input(node, POSITIONS);
    const og_type *rows = positions != NULL ? positions->type : og_input_type(node, COSINES);
    const og_dim batch =
        rows->rank > 0 && !og_dims_conflict(rows->dims[0], 1) ? 1 : x.dims[OG_BATCH];
    if (positions != NULL) {
        OG_TRY(og_check_shape(node, POSITIONS, "position_ids", OG_SHAPE(batch, x.dims[OG_TOKENS]),
                              err));
        return og_check_rotary_tables(node, COSINES, pairs, x.dims[OG_WIDTH], err);
    }
    OG_TRY(
        og_check_shape(node, COSINES, "cos_cache", OG_SHAPE(batch, x.dims[OG_TOKENS], pairs), err));
    OG_TRY(og_check_shape(node, SINES, "sin_cache", rows, err));
    return check_pairs(pairs, x.dims[OG_WIDTH], err);
}

static void expand_rotary(og_builder *b, const og_node *node, og_value **outputs) {
    const og_rotation rotation = {og_input(node, COSINES), og_input(node, SINES),
                                  og_input(node, POSITIONS), og_attr_int(node, "interleaved") != 0};
    og_value *x = og_build_split_heads(b, og_input(node, X), og_attr_int(node, "num_heads"));
    x = og_build_rotated(b, x, &rotation);
    outputs[0] = og_input_type(node, X)->rank == 3 ? og_build_merged_heads(b, x) : x;
}

static const og_op_def rotary = {OG_ROW("RotaryEmbedding", 3, 4),
                                 .dtypes = {OG_DTYPES_FLOAT, [POSITIONS] = OG_DTYPES_I64},
                                 .attrs = {{"interleaved", OG_KIND_INT},
                                           {"num_heads", OG_KIND_INT},
                                           {"rotary_embedding_dim", OG_KIND_INT}},
                                 .infer = infer_rotary, .expand = expand_rotary};

const og_op_entry og_rotary_ops[] = {{&rotary, 23}, {0}};

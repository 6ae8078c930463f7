/* Layer and RMS norms, with the sums that come before them. */
#include "ops/composing.h"
#include "ops/microsoft/microsoft.h"

#define REAL (OG_DTYPE_BIT(OG_F32) | OG_DTYPES_16BIT_FLOAT)

static og_type statistic_type(const og_type *x, int first_axis, og_dtype dtype) {
    og_type type = *x;
    type.dtype = dtype;
    for (int axis = (int)og_max(first_axis, 0); axis < x->rank; axis++)
        type.dims[axis] = 1;
    return type;
}

static og_value *build_inverse_rms(og_builder *b, const og_node *node, og_value *x, unsigned axes) {
    og_value *square = og_build_reduce(b, &og_op_reduce_mean, og_times(b, x, x), axes);
    square = og_build_with_scalar(b, &og_op_add, square, og_attr_float(node, "epsilon"));
    return og_build_unary(b, &og_op_reciprocal, og_build_unary(b, &og_op_sqrt, square));
}

/* Over the last axis. `bias` may be NULL. */
static og_value *build_norm(og_builder *b, const og_node *node, const og_op_def *op, og_value *x,
                            og_value *gain, og_value *bias) {
    gain = og_build_cast(b, gain, OG_F32);
    og_value *const inputs[] = {x, gain, og_build_cast(b, bias, OG_F32)};
    return og_build(b, op, (og_values){inputs, bias != NULL ? 3 : 2},
                    OG_ATTRS(OG_FLOAT_ATTR("epsilon", og_attr_float(node, "epsilon"))));
}

static og_status infer_simplified(const og_node *node, og_type *outputs, og_error *err) {
    const int64_t stash_type = og_attr_int(node, "stash_type");
    int axis;
    OG_TRY(og_node_axis(node, &axis, err));
    OG_TRY(og_infer_through(node, &og_op_rms_norm, og_input_type(node, 0), og_input_type(node, 1),
                            outputs, err));
    if (node->output_count > 1)
        outputs[1] = statistic_type(outputs, axis, (og_dtype)stash_type);
    return OG_OK;
}

static void expand_simplified(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] =
        og_build_through(b, node, &og_op_rms_norm, OG_IN(og_input(node, 0), og_input(node, 1)));
    const unsigned axes = og_axis_range(og_axis_of(node), og_input_type(node, 0)->rank);
    if (og_output(node, 1) != NULL)
        og_build_output(b, node, outputs, 1,
                        build_inverse_rms(b, node, og_build_working(b, node, 0), axes));
}

/* ONNX Runtime has it in the default domain. */
static const og_op_def simplified = {.name = "SimplifiedLayerNormalization",
                                     .inputs = {2, 2},
                                     .outputs = {1, 2},
                                     .dtypes = {OG_DTYPES_FLOAT, OG_DTYPES_FLOAT},
                                     .attrs = {{"axis", OG_KIND_INT, {.i = -1}},
                                               {"epsilon", OG_KIND_FLOAT, {.f = 1e-5F}},
                                               {"stash_type", OG_KIND_INT, {.i = OG_F32}}},
                                     .infer = infer_simplified,
                                     .expand = expand_simplified};

/* A row's detail is its norm. The last input that it takes is added with the skip. */
enum { X, SKIP, GAIN, SHIFT };
enum { RESULT, MEAN, INVERSE_DEVIATION, SUM, OUTPUTS };

static og_status infer_skip(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, X);
    OG_TRY(og_check_rank(node, X, "the input", 1, OG_MAX_RANK, err));
    OG_TRY(og_check_broadcasts(node, SKIP, "skip", x, err));
    for (int i = GAIN; i < node->input_count; i++)
        OG_TRY(og_check_vector(node, i, i == GAIN ? "gamma" : "a bias", og_dim_at(x, -1), err));
    if (node->op->detail == &og_op_rms_norm && og_output(node, MEAN) != NULL)
        return og_fail(err, OG_UNSUPPORTED, "an RMS norm has no mean to give");
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = i == RESULT || i == SUM ? *x : statistic_type(x, x->rank - 1, OG_F32);
    return OG_OK;
}

static void expand_skip(og_builder *b, const og_node *node, og_value **outputs) {
    const bool centres = node->op->detail == &og_op_layer_norm;
    og_value *x =
        og_biased(b, og_build_working(b, node, X), og_input(node, node->op->inputs.max - 1));
    x = og_biased(b, x, og_input(node, SKIP));
    og_build_output(b, node, outputs, SUM, x);
    og_build_output(b, node, outputs, RESULT,
                    build_norm(b, node, node->op->detail, x, og_input(node, GAIN),
                               centres ? og_input(node, SHIFT) : NULL));
    if (og_output(node, MEAN) == NULL && og_output(node, INVERSE_DEVIATION) == NULL)
        return;
    const unsigned last_axis = 1U << (og_input_type(node, X)->rank - 1);
    if (centres) {
        og_value *mean = og_build_reduce(b, &og_op_reduce_mean, x, last_axis);
        og_build_output(b, node, outputs, MEAN, mean);
        x = og_minus(b, x, mean);
    }
    og_build_output(b, node, outputs, INVERSE_DEVIATION, build_inverse_rms(b, node, x, last_axis));
}

// clang-format off
#define EPSILON {"epsilon", OG_KIND_FLOAT, {.f = 1e-12F}}
#define SKIP_NORM(op_type, max_inputs, norm) \
    (&(const og_op_def){OG_MICROSOFT(op_type), .inputs = {3, max_inputs}, .outputs = {1, OUTPUTS}, \
                        .dtypes = {REAL}, .attrs = {EPSILON}, .detail = &(norm), \
                        .infer = infer_skip, .expand = expand_skip})

enum {
    WORDS, SEGMENTS, WORD_TABLE, POSITION_TABLE, SEGMENT_TABLE, EMBEDDING_GAIN, EMBEDDING_SHIFT,
    MASK, POSITIONS, EMBEDDING_INPUTS
};
// clang-format on
enum { MASK_LENGTHS = 1, EMBEDDING_SUM };

static og_status check_tables(const og_node *node, og_dim width, og_error *err) {
    static const char *const roles[] = {[WORD_TABLE] = "word_embedding",
                                        "position_embedding",
                                        "segment_embedding",
                                        "gamma",
                                        "beta"};
    for (int i = WORD_TABLE; i <= EMBEDDING_SHIFT; i++) {
        if (i != SEGMENT_TABLE || og_input(node, SEGMENTS) != NULL)
            OG_TRY(og_check_present(node, i, roles[i], err));
        OG_TRY(og_check_same_dtype(node, i, WORD_TABLE, err));
        OG_TRY(og_check_shape(
            node, i, roles[i],
            i < EMBEDDING_GAIN ? OG_SHAPE(OG_DIM_UNKNOWN, width) : OG_SHAPE(width), err));
    }
    return og_input(node, SEGMENT_TABLE) != NULL
               ? og_check_present(node, SEGMENTS, "segment_ids", err)
               : OG_OK;
}

static og_status infer_embedding(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, WORDS, "input_ids", 2, 2, err));
    OG_TRY(check_tables(node, OG_DIM_UNKNOWN, err));
    const og_type *words = og_input_type(node, WORDS), *table = og_input_type(node, WORD_TABLE);
    OG_TRY(check_tables(node, og_dim_at(table, 1), err));
    OG_TRY(og_check_shape(node, SEGMENTS, "segment_ids", words, err));
    OG_TRY(og_check_shape(node, MASK, "the mask", words, err));
    OG_TRY(og_check_broadcasts(node, POSITIONS, "position_ids", words, err));
    const og_type result = {
        table->dtype, 3, {og_dim_at(words, 0), og_dim_at(words, 1), og_dim_at(table, 1)}};
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = i == MASK_LENGTHS ? (og_type){OG_I32, 1, {result.dims[0]}} : result;
    return OG_OK;
}

static og_value *build_mask_lengths(og_builder *b, const og_node *node) {
    const og_type *type = og_output_type(node, MASK_LENGTHS);
    if (og_input(node, MASK) == NULL)
        return og_build_filled(b, OG_I32, type, 0);
    og_value *mask = og_build_cast(b, og_input(node, MASK), OG_F32);
    mask = og_build_cast(b, og_build_with_scalar(b, &og_op_equal, mask, 1), OG_F32);
    return og_build_shaped(b, og_build_reduce(b, &og_op_reduce_sum, mask, 1U << 1), type);
}

static void expand_embedding(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *words = og_input(node, WORDS), *positions = og_input(node, POSITIONS);
    positions = positions != NULL ? positions : og_build_positions(b, words->type->dims[1], 0);
    og_value *x =
        og_build_cast(b, og_build_gather(b, og_input(node, WORD_TABLE), words, 0), OG_F32);
    x = og_biased(b, x, og_build_gather(b, og_input(node, POSITION_TABLE), positions, 0));
    if (og_input(node, SEGMENTS) != NULL)
        x = og_biased(
            b, x, og_build_gather(b, og_input(node, SEGMENT_TABLE), og_input(node, SEGMENTS), 0));
    og_build_output(b, node, outputs, EMBEDDING_SUM, x);
    og_build_output(b, node, outputs, RESULT,
                    build_norm(b, node, &og_op_layer_norm, x, og_input(node, EMBEDDING_GAIN),
                               og_input(node, EMBEDDING_SHIFT)));
    if (og_output(node, MASK_LENGTHS) != NULL)
        og_build_output(b, node, outputs, MASK_LENGTHS, build_mask_lengths(b, node));
}

/* "mask_index_type" only repeats whether that output is there. */
static const og_op_def embedding = {
    .name = OG_MICROSOFT("EmbedLayerNormalization"),
    .inputs = {1, EMBEDDING_INPUTS},
    .outputs = {1, 3},
    .listed_dtypes =
        (const og_dtypes[EMBEDDING_INPUTS]){OG_DTYPE_BIT(OG_I32), 0, REAL, REAL, REAL, REAL, REAL},
    .attrs = {EPSILON, {"mask_index_type", OG_KIND_INT}},
    .infer = infer_embedding,
    .expand = expand_embedding};

const og_op_entry og_microsoft_norm_ops[] = {
    {&simplified, 1},
    {SKIP_NORM("SkipLayerNormalization", 5, og_op_layer_norm)},
    {SKIP_NORM("SkipSimplifiedLayerNormalization", 4, og_op_rms_norm)},
    {&embedding},
    {0},
};

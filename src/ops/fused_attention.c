#include "ops/fused_attention.h"

#include "ops/attention.h"
#include "ops/family.h"

#include <math.h>

static const char *const adjustment_names[OG_ADJUSTMENTS] = {
    "adjust_queries", "adjust_keys", "adjust_values", "adjust_scores", "adjust_weights"};

og_attention og_plain_attention(void) {
    return (og_attention){.scale = 1,
                          .band = {OG_UNBOUNDED, OG_UNBOUNDED},
                          .softmax = {.empty_log_sum = -INFINITY, .output_count = 1}};
}

og_attention og_attention_of(const og_node *node) {
    og_attention a = {.scale = og_attr_float(node, "scale"),
                      .divides = og_attr_get(node, "divides").b,
                      .band = {og_attr_int(node, "before"), og_attr_int(node, "after"),
                               og_attr_get(node, "aligns_lengths").b,
                               og_attr_get(node, "ends_at_lengths").b},
                      .softmax = og_softmax_options_of(node),
                      .sums_queries = og_attr_get(node, "sums_queries").b,
                      .splits = {[OG_ADJUST_KEYS] = (og_split)og_attr_int(node, "keys_split"),
                                 [OG_ADJUST_VALUES] = (og_split)og_attr_int(node, "values_split")}};
    for (int i = 0; i < OG_ATTENTION_INPUTS; i++)
        a.inputs[i] = og_input(node, i);
    for (int i = 0; i < OG_ADJUSTMENTS; i++)
        a.adjustments[i] = (og_graph *)og_attr_get(node, adjustment_names[i]).graph;
    return a;
}

/* `first`, and then the captures. */
static og_values with_captures(og_builder *b, const og_attention *a, og_values first) {
    const int count = first.count + (int)a->captures.count;
    og_value **all = og_build_alloc(b, (size_t)count, sizeof(og_value *));
    for (int i = 0; all != NULL && i < count; i++)
        all[i] = i < first.count ? first.items[i] : a->captures.items[i - first.count];
    return (og_values){all, count};
}

og_value **og_build_attention(og_builder *b, const og_attention *a) {
    enum { PLAIN_ATTRS = 11 };
    og_attr attrs[PLAIN_ATTRS + OG_ADJUSTMENTS] = {
        OG_FLOAT_ATTR("scale", a->scale),
        OG_BOOL_ATTR("divides", a->divides),
        OG_INT_ATTR("before", a->band.before),
        OG_INT_ATTR("after", a->band.after),
        OG_BOOL_ATTR("aligns_lengths", a->band.aligns_lengths),
        OG_BOOL_ATTR("ends_at_lengths", a->band.ends_at_lengths),
        OG_INT_ATTR("empty_rows", a->softmax.empty_rows),
        OG_FLOAT_ATTR("empty_log_sum", a->softmax.empty_log_sum),
        OG_BOOL_ATTR("sums_queries", a->sums_queries),
        OG_INT_ATTR("keys_split", a->splits[OG_ADJUST_KEYS]),
        OG_INT_ATTR("values_split", a->splits[OG_ADJUST_VALUES])};
    int count = PLAIN_ATTRS;
    for (int i = 0; i < OG_ADJUSTMENTS; i++)
        if (a->adjustments[i] != NULL)
            attrs[count++] = (og_attr)OG_GRAPH_ATTR(adjustment_names[i], a->adjustments[i]);
    const og_values inputs = with_captures(b, a, (og_values){a->inputs, OG_ATTENTION_INPUTS});
    return og_build_outputs(b, &og_op_attention, inputs, (og_attrs){attrs, count},
                            (int)a->captures.count, a->softmax.output_count);
}

static bool allocated(og_builder *b, bool succeeded) {
    return og_build_check(b, succeeded ? OG_OK : og_fail_no_memory(b->err));
}

void og_take_captures(og_builder *b, const og_node *node, og_attention *a) {
    for (int i = OG_ATTENTION_INPUTS; i < node->input_count; i++)
        allocated(b, OG_PUSH(b->graph->arena, &a->captures, node->inputs[i].value));
}

/* Gives the adjustments an input for each capture that they still lack. */
static bool pass_captures(og_builder *b, const og_attention *a) {
    for (int i = 0; i < OG_ADJUSTMENTS; i++)
        for (og_graph *graph = a->adjustments[i];
             graph != NULL && graph->inputs.count <= a->captures.count;)
            if (!og_ir_add_input(graph, a->captures.items[graph->inputs.count - 1]->type, NULL))
                return allocated(b, false);
    return true;
}

og_value *og_adjusted_so_far(og_builder *b, og_attention *a, og_adjustment which,
                             const og_type *type) {
    if (b->status != OG_OK)
        return NULL;
    if (a->adjustments[which] != NULL)
        return a->adjustments[which]->outputs.items[0]->use.value;
    og_graph *graph = og_ir_create_subgraph(b->graph);
    og_value *input = graph != NULL ? og_ir_add_input(graph, type, NULL) : NULL;
    if (!allocated(b, input != NULL && og_ir_add_output(graph, input, NULL) != NULL))
        return NULL;
    a->adjustments[which] = graph;
    return pass_captures(b, a) ? input : NULL;
}

static og_value *capture(og_builder *b, og_attention *a, og_adjustment which, og_value *value) {
    if (value == NULL || value->graph != b->graph || b->status != OG_OK)
        return value;
    size_t index = 0;
    while (index < a->captures.count && a->captures.items[index] != value)
        index++;
    if (index == a->captures.count &&
        !(allocated(b, OG_PUSH(b->graph->arena, &a->captures, value)) && pass_captures(b, a)))
        return NULL;
    return a->adjustments[which]->inputs.items[1 + index].value;
}

og_value *og_build_adjusting(og_builder *b, og_attention *a, og_adjustment which,
                             const og_op_def *op, og_values inputs, og_attrs attrs) {
    og_value *inner[3] = {NULL};
    for (int i = 0; i < inputs.count; i++)
        inner[i] = capture(b, a, which, inputs.items[i]);
    if (b->status != OG_OK)
        return NULL;
    og_builder within = {.graph = a->adjustments[which],
                         .evaluator = b->evaluator,
                         .origin = b->origin,
                         .err = b->err};
    og_value *result = og_build(&within, op, (og_values){inner, inputs.count}, attrs);
    if (og_build_check(b, within.status))
        og_use_set(&within.graph->outputs.items[0]->use, result);
    return result;
}

og_type og_attention_operand_type(const og_node *node, int operand) {
    const og_attr *adjustment = og_attr_find(node, adjustment_names[operand]);
    if (adjustment == NULL)
        return *og_input_type(node, operand);
    og_type type = *adjustment->value.graph->outputs.items[0]->use.value->type;
    const og_split split = og_attention_of(node).splits[operand];
    if (split == OG_SPLIT_NONE)
        return type;
    og_dim *last = &type.dims[--type.rank];
    if (split == OG_SPLIT_ROWS)
        last[-2] *= last[-1];
    last[-1] = split == OG_SPLIT_ROWS ? last[0] : last[-1] * last[0];
    return type;
}

static og_status infer_scores(const og_node *node, og_type *scores, og_error *err) {
    const og_type queries = og_attention_operand_type(node, OG_ATTENTION_QUERIES);
    const og_type keys = og_attention_operand_type(node, OG_ATTENTION_KEYS);
    return og_infer_product(&queries, &keys, scores, err);
}

og_type og_attention_scores_type(const og_node *node) {
    og_type scores;
    infer_scores(node, &scores, NULL);
    return scores;
}

static og_status infer_attention(const og_node *node, og_type *outputs, og_error *err) {
    static const char *const roles[OG_ATTENTION_INPUTS] = {
        "Q", "Kt", "V", "the mask", "the factor", "the fill", "the sink", "a length", "a length"};
    for (int i = 0; i < OG_ATTENTION_MASK; i++)
        OG_TRY(og_check_rank(node, i, roles[i], 2, OG_MAX_RANK, err));
    og_type scores;
    OG_TRY(infer_scores(node, &scores, err));
    og_type narrowed = scores;
    OG_TRY(og_check_broadcasts(node, OG_ATTENTION_MASK, roles[OG_ATTENTION_MASK], &scores, err));
    narrowed.dims[scores.rank - 1] = 1;
    for (int i = OG_SOFTMAX_LOG_SUM; i < node->output_count; i++)
        outputs[i] = narrowed;
    narrowed.dims[scores.rank - 2] = 1;
    for (int i = OG_ATTENTION_FACTOR; i < OG_ATTENTION_INPUTS; i++)
        OG_TRY(og_check_broadcasts(node, i, roles[i], &narrowed, err));
    const og_type values = og_attention_operand_type(node, OG_ATTENTION_VALUES);
    return og_attr_get(node, "sums_queries").b ? og_infer_product(&values, &scores, outputs, err)
                                               : og_infer_product(&scores, &values, outputs, err);
}

static og_value *adjust(og_builder *b, const og_attention *a, og_adjustment which, og_value *x) {
    if (a->adjustments[which] == NULL)
        return x;
    const og_values inputs = with_captures(b, a, OG_IN(x));
    og_value *adjusted = NULL;
    if (inputs.items != NULL)
        og_build_graph(b, a->adjustments[which], inputs.items, &adjusted);
    return adjusted;
}

/* A float type that tells the positions apart, since engines compare floats fastest. */
static og_dtype position_dtype(int64_t count) {
    return count <= 1 << 24 ? OG_F32 : OG_F64;
}

/* x where `position op bound` holds along the last axis but `skipped`, and elsewhere `fill`. */
static og_value *keep_where(og_builder *b, og_value *x, int skipped, const og_op_def *op,
                            og_value *bound, og_value *fill) {
    if (x == NULL)
        return NULL;
    const int64_t count = og_dim_at(x->type, -1 - skipped);
    const og_dtype dtype = position_dtype(count);
    og_value *positions = og_build_cast(b, og_build_positions(b, count, skipped), dtype);
    og_value *is_kept = og_build_binary(b, op, positions, og_build_cast(b, bound, dtype));
    return og_build_where(b, is_kept, x, fill);
}

og_value *og_build_cut_rows(og_builder *b, og_value *x, og_value *length, double fill) {
    if (x == NULL || length == NULL)
        return x;
    return keep_where(b, x, 1, &og_op_less, length, og_build_scalar(b, x->type->dtype, fill));
}

static og_value *hide_outside_band(og_builder *b, const og_attention *a, og_value *scores) {
    const og_band *band = &a->band;
    if (scores == NULL || !og_band_hides_keys(band))
        return scores;
    const og_dtype dtype = scores->type->dtype;
    og_value *queries = a->inputs[OG_ATTENTION_QUERY_LENGTH];
    og_value *keys = a->inputs[OG_ATTENTION_KEY_LENGTH], *fill = a->inputs[OG_ATTENTION_FILL];
    fill = fill != NULL ? og_build_cast(b, fill, dtype) : og_build_scalar(b, dtype, -INFINITY);
    og_value *diagonal = og_build_positions(b, og_dim_at(scores->type, -2), 1);
    if (band->aligns_lengths) {
        diagonal = og_build_binary(b, &og_op_add, diagonal, og_build_cast(b, keys, OG_I64));
        diagonal = og_build_binary(b, &og_op_sub, diagonal, og_build_cast(b, queries, OG_I64));
    }
    if (band->before != OG_UNBOUNDED)
        scores =
            keep_where(b, scores, 0, &og_op_greater_or_equal,
                       og_build_with_scalar(b, &og_op_sub, diagonal, (double)band->before), fill);
    if (band->after != OG_UNBOUNDED)
        scores =
            keep_where(b, scores, 0, &og_op_less_or_equal,
                       og_build_with_scalar(b, &og_op_add, diagonal, (double)band->after), fill);
    if (!band->ends_at_lengths)
        return scores;
    return og_build_cut_rows(b, keep_where(b, scores, 0, &og_op_less, keys, fill), queries,
                             -INFINITY);
}

og_value *og_build_attention_scores(og_builder *b, const og_attention *a, og_value *product) {
    og_value *scores = og_build_scaled(b, product, a->scale);
    if (scores != NULL && a->inputs[OG_ATTENTION_FACTOR] != NULL)
        scores =
            og_build_binary(b, a->divides ? &og_op_div : &og_op_mul, scores,
                            og_build_cast(b, a->inputs[OG_ATTENTION_FACTOR], scores->type->dtype));
    scores = adjust(b, a, OG_ADJUST_SCORES, scores);
    if (a->inputs[OG_ATTENTION_MASK] != NULL)
        scores = og_build_binary(b, &og_op_add, scores, a->inputs[OG_ATTENTION_MASK]);
    return hide_outside_band(b, a, scores);
}

static void expand_attention(og_builder *b, const og_node *node, og_value **outputs) {
    og_attention a = og_attention_of(node);
    og_take_captures(b, node, &a);
    for (int i = 0; i < OG_ADJUST_SCORES; i++) {
        const og_type type = og_attention_operand_type(node, i);
        a.inputs[i] = adjust(b, &a, (og_adjustment)i, a.inputs[i]);
        if (a.splits[i] != OG_SPLIT_NONE)
            a.inputs[i] = og_build_reshape(b, a.inputs[i], type.rank, type.dims);
    }
    og_type rows = og_attention_scores_type(node);
    rows.dims[rows.rank - 1] = 1;
    og_value *values = a.inputs[OG_ATTENTION_VALUES], *sink = a.inputs[OG_ATTENTION_SINK];
    if (a.band.ends_at_lengths)
        values = og_build_cut_rows(b, values, a.inputs[OG_ATTENTION_KEY_LENGTH], 0);
    if (a.band.ends_at_lengths && sink != NULL)
        sink = og_build_cut_rows(b, og_build_expand(b, sink, rows.rank, rows.dims),
                                 a.inputs[OG_ATTENTION_QUERY_LENGTH], -INFINITY);
    og_value *product = og_build_binary(b, &og_op_matmul, a.inputs[OG_ATTENTION_QUERIES],
                                        a.inputs[OG_ATTENTION_KEYS]);
    og_value **softmax = og_build_full_softmax(b, og_build_attention_scores(b, &a, product), sink,
                                               rows.rank - 1, a.softmax);
    if (softmax == NULL)
        return;
    og_value *weights = adjust(b, &a, OG_ADJUST_WEIGHTS, softmax[OG_SOFTMAX_RESULT]);
    outputs[0] = a.sums_queries ? og_build_binary(b, &og_op_matmul, values, weights)
                                : og_build_binary(b, &og_op_matmul, weights, values);
    for (int i = OG_SOFTMAX_LOG_SUM; i < node->output_count; i++)
        outputs[i] = softmax[i];
}

static double attention_flops(const og_node *node) {
    const og_type scores = og_attention_scores_type(node);
    const int64_t depth = og_dim_at(og_input_type(node, OG_ATTENTION_QUERIES), -1);
    const int64_t summed = og_dim_at(&scores, og_attr_get(node, "sums_queries").b ? -2 : -1);
    return 2 * ((double)og_type_count(&scores) * (double)depth +
                (double)og_type_count(og_output_type(node, 0)) * (double)summed);
}

static const og_attr_spec attention_attrs[] = {{"scale", OG_KIND_FLOAT},
                                               {"divides", OG_KIND_BOOL},
                                               {"before", OG_KIND_INT},
                                               {"after", OG_KIND_INT},
                                               {"aligns_lengths", OG_KIND_BOOL},
                                               {"ends_at_lengths", OG_KIND_BOOL},
                                               {"empty_rows", OG_KIND_INT},
                                               {"empty_log_sum", OG_KIND_FLOAT},
                                               {"sums_queries", OG_KIND_BOOL},
                                               {"keys_split", OG_KIND_INT},
                                               {"values_split", OG_KIND_INT},
                                               {"adjust_queries", OG_KIND_GRAPH},
                                               {"adjust_keys", OG_KIND_GRAPH},
                                               {"adjust_values", OG_KIND_GRAPH},
                                               {"adjust_scores", OG_KIND_GRAPH},
                                               {"adjust_weights", OG_KIND_GRAPH},
                                               {0}};

static const og_dtypes attention_dtypes[OG_ATTENTION_INPUTS] = {
    [OG_ATTENTION_QUERIES] = OG_DTYPES_ANY,
    [OG_ATTENTION_KEYS] = OG_DTYPES_ANY,
    [OG_ATTENTION_VALUES] = OG_DTYPES_ANY,
    [OG_ATTENTION_MASK] = OG_DTYPES_FLOAT,
    [OG_ATTENTION_SINK] = OG_DTYPES_FLOAT,
    [OG_ATTENTION_FACTOR] = OG_DTYPES_FLOAT,
    [OG_ATTENTION_FILL] = OG_DTYPES_FLOAT,
    [OG_ATTENTION_QUERY_LENGTH] = OG_DTYPE_BIT(OG_I32),
    [OG_ATTENTION_KEY_LENGTH] = OG_DTYPE_BIT(OG_I32)};

const og_op_def og_op_attention = {.name = "FusedAttention",
                                   .inputs = {3, OG_ATTENTION_INPUTS},
                                   .outputs = {1, OG_SOFTMAX_OUTPUTS},
                                   .listed_dtypes = attention_dtypes,
                                   .listed_attrs = attention_attrs,
                                   .traits = OG_TRAIT_INTERNAL,
                                   .fusion = OG_FUSION_OUT_FUSIBLE,
                                   .infer = infer_attention,
                                   .expand = expand_attention,
                                   .flops = attention_flops};

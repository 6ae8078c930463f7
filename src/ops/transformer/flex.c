/* FlexAttention, of the ai.onnx.preview domain: attention whose scores and weights go through
 * subgraphs. */
#include "ops/transformer/heads.h"
#include "ops/transformer/transformer.h"

enum { QUERIES, KEYS, VALUES, CAPTURES };
static const char *const modifiers[] = {"score_mod", "prob_mod"};

static og_status infer_types(const og_node *node, og_heads_types *types, og_error *err) {
    static const char *const roles[] = {"Q", "K", "V"};
    og_type *const parts[] = {&types->q, &types->k, &types->v};
    for (int i = QUERIES; i <= VALUES; i++) {
        const og_type *given = og_input_type(node, i);
        OG_TRY(og_check_rank(node, i, roles[i], 4, 4, err));
        *parts[i] = og_has_rank(given) ? *given : og_type_unknown(given->dtype, 4);
    }
    OG_TRY(og_infer_heads(types, err));
    types->scores.dtype = og_working_dtype(types->q.dtype);
    return og_attr_find(node, "softmax_precision") == NULL
               ? OG_OK
               : og_read_dtype(node, "softmax_precision", OG_DTYPES_FLOAT, &types->scores.dtype,
                               err);
}

static void type_modified(const og_node *node, int index, og_type *type) {
    (void)index;
    og_heads_types types;
    if (infer_types(node, &types, NULL) == OG_OK)
        *type = types.scores;
}

static og_status infer_flex(const og_node *node, og_type *outputs, og_error *err) {
    for (size_t i = 0; i < OG_COUNT_OF(modifiers); i++) {
        const og_graph *graph = og_attr_get(node, modifiers[i]).graph;
        if (graph != NULL &&
            (graph->inputs.count != 1 + (size_t)node->capture_count || graph->outputs.count != 1))
            return og_fail(err, OG_INVALID_GRAPH, "%s needs one input and one output",
                           modifiers[i]);
    }
    og_heads_types types;
    OG_TRY(infer_types(node, &types, err));
    outputs[0] = types.result;
    return OG_OK;
}

static og_value *modify(og_builder *b, const og_node *node, const char *name, og_value *x) {
    const og_graph *graph = og_attr_get(node, name).graph;
    og_value **inputs = og_build_alloc(b, 1 + (size_t)node->capture_count, sizeof(og_value *));
    if (graph == NULL || inputs == NULL)
        return x;
    og_value *result = NULL;
    for (int i = 0; i <= node->capture_count; i++)
        inputs[i] = i == 0 ? x : node->inputs[CAPTURES + i - 1].value;
    og_build_graph(b, graph, inputs, &result);
    if (b->status == OG_OK && !og_same_type(result->type, x->type))
        og_build_check(b, og_fail(b->err, OG_INVALID_GRAPH, "%s: %s changes the shape or the type",
                                  og_node_text(node).text, name));
    return b->status == OG_OK ? result : NULL;
}

/* It is spelled out, for the rule that recognises attention to take in what it can. */
static void expand_flex(og_builder *b, const og_node *node, og_value **outputs) {
    og_heads_types types = {0};
    infer_types(node, &types, NULL);
    const og_heads h =
        og_plain_heads(node, og_input(node, QUERIES), og_input(node, KEYS), og_input(node, VALUES));
    og_value *x = og_build_heads_scores(b, &h, OG_SCORES_SCALED);
    x = modify(b, node, modifiers[0], og_build_cast(b, x, types.scores.dtype));
    x = modify(b, node, modifiers[1], og_build_unary(b, &og_op_softmax, x));
    const og_head_groups groups = og_head_groups_of(&types.q, &types.k, &types.v);
    og_value *weights = og_build_grouped_heads(b, og_build_cast(b, x, h.working), groups);
    og_value *values = og_build_grouped_heads(b, og_build_cast(b, h.v, h.working), groups);
    outputs[0] = og_build_result(b, node, og_build_binary(b, &og_op_matmul, weights, values));
}

static const og_op_def flex = {OG_ROW(OG_PREVIEW_DOMAIN ".FlexAttention", 3, 3),
                               .dtypes = {OG_DTYPES_FLOAT},
                               .attrs = {{"scale", OG_KIND_FLOAT},
                                         {"softmax_precision", OG_KIND_INT},
                                         {"score_mod", OG_KIND_GRAPH},
                                         {"prob_mod", OG_KIND_GRAPH}},
                               .traits = OG_TRAIT_OWN_TYPES,
                               .infer = infer_flex,
                               .expand = expand_flex,
                               .subgraph_input = type_modified};

const og_op_entry og_flex_attention_ops[] = {{&flex}, {0}};

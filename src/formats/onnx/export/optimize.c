/* Exporting what the compiler makes of a graph before any engine has a say. */
#include "formats/onnx/export/exporter.h"

#include "base/arith.h"
#include "passes/rules.h"
#include "passes/subset.h"

static og_status simplify(og_exporter *judge, const og_graph *source, og_graph *simple,
                          og_error *err) {
    og_map known = {.arena = simple->arena};
    og_builder b = {simple,
                    &judge->evaluator,
                    .known = &known,
                    .keeps = og_export_keeps,
                    .keeps_state = judge,
                    .err = err};
    og_value **inputs = og_build_alloc(&b, source->inputs.count, sizeof(og_value *));
    OG_TRY(b.status);
    for (size_t i = 0; i < source->inputs.count; i++) {
        const og_graph_input *input = &source->inputs.items[i];
        inputs[i] = og_ir_add_input(simple, input->value->type, input->value->name);
        if (inputs[i] == NULL)
            return og_fail_no_memory(err);
        simple->inputs.items[i].fallback = input->fallback;
    }
    return og_build_whole_graph(&b, source, inputs);
}

static bool is_static(const og_graph *graph) {
    bool all = true;
    OG_FOR_NODES (node, graph) {
        for (int i = 0; i < node->input_count; i++)
            all &= node->inputs[i].value == NULL || og_type_is_static(og_input_type(node, i));
        for (int i = 0; i < node->output_count; i++)
            all &= node->outputs[i] == NULL || og_type_is_static(og_output_type(node, i));
    }
    return all;
}

static bool stays_whole(const void *exporter, const og_node *node) {
    og_exporter *e = (og_exporter *)exporter;
    return og_export_is_standard(e, node) || !og_export_can_inline(e, node);
}

/* The rules that give standard ops. Like all, they need static types. */
static og_status rewrite(og_exporter *judge, og_graph *graph, og_error *err) {
    static const og_rule *const rules[] = {&og_rule_drop_identity,
                                           &og_rule_gelu,
                                           &og_rule_silu,
                                           &og_rule_layer_norm,
                                           &og_rule_rms_norm,
                                           &og_rule_group_norm,
                                           &og_rule_affine_into_norm,
                                           &og_rule_cancel_transposes,
                                           &og_rule_batch_norm_into_conv,
                                           NULL};
    return is_static(graph) ? og_rewrite_by(graph, rules, stays_whole, judge, err) : OG_OK;
}

static bool is_worth_folding(const og_node *node) {
    double growth = 0;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        if (input != NULL && !og_is_constant(input))
            return false;
        growth -= input != NULL ? (double)og_type_bytes(input->type) : 0;
    }
    for (int i = 0; i < node->output_count; i++)
        growth += node->outputs[i] != NULL ? (double)og_type_bytes(og_output_type(node, i)) : 0;
    return growth <= 0 || (node->op->traits & OG_TRAIT_INTERNAL);
}

/* Deferred constants are computed as they are read. One that would make the file larger, such as an
 * Expand's, becomes an ordinary result. */
static void settle_constants(og_graph *graph) {
    OG_FOR_NODES (node, graph) {
        if (!og_node_is_constant(node) || is_worth_folding(node))
            continue;
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL)
                node->outputs[i]->key = (og_key){0};
    }
}

static og_status export_simplified(const og_graph *graph, og_graph *simple,
                                   og_export_options options, og_format format, og_target *target,
                                   og_error *err) {
    options.source = graph;
    options.has_sources_ports = options.inlines = true;
    og_exporter judge; /* of which nodes are standard; its document stays empty */
    og_export_begin(&judge, simple->arena, simple, &options, err);
    judge.opset = (int)og_max(judge.opset, OG_EXPANSIONS_OPSET);
    OG_TRY(simplify(&judge, graph, simple, err));
    OG_TRY(rewrite(&judge, simple, err));
    OG_TRY(judge.status);
    og_ir_remove_dead_nodes(simple);
    settle_constants(simple);
    for (size_t i = 0; i < graph->outputs.count; i++)
        simple->outputs.items[i]->hint = graph->outputs.items[i]->hint;
    return og_onnx_export(simple, &options, format, target, err);
}

og_status og_onnx_export_optimized(const og_graph *graph, const og_export_options *options,
                                   og_format format, og_target *target, og_error *err) {
    og_arena arena = {graph->arena->allocator};
    og_graph *simple = og_ir_create(&arena);
    const og_status status = simple != NULL
                                 ? export_simplified(graph, simple, *options, format, target, err)
                                 : og_fail_no_memory(err);
    og_arena_release(&arena);
    return status;
}

/* Changes to a whole graph that only the library makes, to one that no caller has yet. */
#include "graph/change.h"

static bool adopt_value(og_value *value) {
    value->is_described = true;
    value->never_varies = og_is_constant(value);
    return og_index_add(&value->graph->uids, &value->uid, value->graph->arena, NULL);
}

static bool adopt(og_graph *graph) {
    bool is_whole = true;
    for (size_t i = 0; i < graph->inputs.count; i++)
        is_whole &= adopt_value(graph->inputs.items[i].value);
    for (size_t i = 0; i < graph->constants.count; i++)
        is_whole &= adopt_value(graph->constants.items[i]);
    OG_FOR_NODES (node, graph) {
        is_whole &= !node->has_id || og_index_add(&graph->ids, &node->id, graph->arena, NULL);
        for (int i = 0; i < node->output_count; i++)
            is_whole &= node->outputs[i] == NULL || adopt_value(node->outputs[i]);
        for (int i = 0; i < node->attrs.count; i++)
            if (node->attrs.items[i].kind == OG_KIND_GRAPH)
                is_whole &= adopt((og_graph *)node->attrs.items[i].value.graph);
    }
    og_number_nodes(graph);
    return is_whole;
}

og_status og_adopt_and_infer(og_graph *graph, og_error *err) {
    og_begin_loading(graph);
    return adopt(graph) ? og_graph_commit(graph, err) : og_fail_no_memory(err);
}

static bool forget_lengths(og_graph *graph) {
    for (og_entry *at = NULL; (at = og_index_next(&graph->uids, at)) != NULL;) {
        og_value *value = (og_value *)at;
        const og_type open = og_type_unknown(value->declared->dtype, value->declared->rank);
        const bool is_parameter =
            value->producer != NULL && (value->producer->op->traits & OG_TRAIT_SHAPED_BY_RESULTS);
        if (!og_is_constant(value) && !is_parameter &&
            (value->declared = og_intern_type(graph, &open)) == NULL)
            return false;
    }
    OG_FOR_NODES (node, graph) {
        for (int i = 0; i < node->attrs.count; i++)
            if (node->attrs.items[i].kind == OG_KIND_GRAPH &&
                !forget_lengths((og_graph *)node->attrs.items[i].value.graph))
                return false;
    }
    return true;
}

og_status og_forget_lengths(og_graph *graph, og_error *err) {
    og_begin_loading(graph);
    return forget_lengths(graph) ? og_graph_commit(graph, err) : og_fail_no_memory(err);
}

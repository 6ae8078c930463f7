/* The structural invariants of a graph. */
#include "ir/graph.h"

typedef struct progress {
    bool *defined; /* by value index */
    bool *passed;  /* by node index */
} progress;

static og_status verify_use(const og_use *use, const progress *seen, og_error *err) {
    const og_value *value = use->value;
    if (value == NULL)
        return OG_OK;
    const char *name = value->name != NULL ? value->name : "";
    if (use->link == NULL || *use->link != use)
        return og_fail(err, OG_INVALID_GRAPH, "is missing from the use list of '%s'", name);
    if (value->data == NULL && !seen->defined[value->index])
        return og_fail(err, OG_INVALID_GRAPH, "reads '%s', which nothing before it produces", name);
    return OG_OK;
}

static og_status verify_node(const og_node *node, const progress *seen, og_error *err) {
    if (node->removed || (node->next != NULL && node->next->previous != node))
        return og_fail(err, OG_INVALID_GRAPH, "is not properly linked into the graph");
    for (int i = 0; i < node->input_count; i++)
        OG_TRY(verify_use(&node->inputs[i], seen, err));
    for (const og_control *edge = node->controls; edge != NULL; edge = edge->next)
        if (edge->runs_first && !seen->passed[edge->node->index])
            return og_fail(err, OG_INVALID_GRAPH, "must come after %s",
                           og_node_text(edge->node).text);
    for (int i = 0; i < node->output_count; i++) {
        const og_value *value = node->outputs[i];
        if (value == NULL)
            continue;
        if (value->producer != node || value->position != i || seen->defined[value->index])
            return og_fail(err, OG_INVALID_GRAPH, "output %d is also defined elsewhere", i);
        seen->defined[value->index] = true;
    }
    seen->passed[node->index] = true;
    return OG_OK;
}

static og_status verify(const og_graph *graph, const progress *seen, og_error *err) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        seen->defined[graph->inputs.items[i].value->index] = true;
    OG_FOR_NODES (node, graph) {
        const og_status status = verify_node(node, seen, err);
        if (status != OG_OK)
            return og_error_wrap(err, status, "%s", og_node_text(node).text);
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const og_status status = verify_use(&graph->outputs.items[i]->use, seen, err);
        if (status != OG_OK)
            return og_error_wrap(err, status, "graph output %zu", i);
    }
    return OG_OK;
}

og_status og_ir_verify(const og_graph *graph, og_error *err) {
    og_arena scratch = {.allocator = graph->arena->allocator};
    const progress seen = {OG_NEW(&scratch, bool, graph->value_count),
                           OG_NEW(&scratch, bool, graph->node_slots)};
    const og_status status = seen.defined == NULL || seen.passed == NULL
                                 ? og_fail_no_memory(err)
                                 : verify(graph, &seen, err);
    og_arena_release(&scratch);
    return status;
}

/* Topological sorting, depth first and without recursion. */
#include "ir/graph.h"

typedef enum mark { UNSEEN, ON_PATH, PLACED } mark;

typedef struct visit {
    og_node *node;
    int next_input;
    const og_control *next_control;
} visit;

/* The next node that must come before the visited one; NULL when there are no more. */
static og_node *next_dependency(visit *at) {
    while (at->next_input < at->node->input_count) {
        const og_value *value = at->node->inputs[at->next_input++].value;
        if (value != NULL && value->producer != NULL && !value->producer->removed)
            return value->producer;
    }
    const og_control *edge = at->next_control;
    while (edge != NULL && !edge->runs_first)
        edge = edge->next;
    if (edge == NULL)
        return NULL;
    at->next_control = edge->next;
    return edge->node;
}

/* The cycle is the part of the path from `start` on. */
static og_status report_cycle(const visit *path, int depth, const og_node *start, og_error *err) {
    enum { MOST_NAMED = 8 };
    int first = depth - 1;
    while (path[first].node != start)
        first--;
    og_error chain;
    og_error_set(&chain, OG_INVALID_GRAPH, "%s", og_node_text(start).text);
    for (int i = first + 1; i <= depth && i <= first + MOST_NAMED; i++) {
        const og_error so_far = chain;
        og_error_set(&chain, OG_INVALID_GRAPH, "%s needs %s", so_far.message,
                     og_node_text(i < depth ? path[i].node : start).text);
    }
    return og_fail(err, OG_INVALID_GRAPH, "the graph has a cycle: %s%s", chain.message,
                   depth - first > MOST_NAMED ? " and so on" : "");
}

static og_status find_order(const og_graph *graph, og_arena *scratch, og_node **order,
                            og_error *err) {
    unsigned char *marks = OG_NEW(scratch, unsigned char, graph->node_slots);
    visit *path = OG_NEW(scratch, visit, graph->node_count);
    if (marks == NULL || path == NULL)
        return og_fail_no_memory(err);
    OG_FOR_NODES (root, graph) {
        int depth = 0;
        for (og_node *node = root; node != NULL || depth > 0;) {
            if (node == NULL) {
                *order++ = path[--depth].node;
                marks[path[depth].node->index] = PLACED;
            } else if (marks[node->index] == ON_PATH) {
                return report_cycle(path, depth, node, err);
            } else if (marks[node->index] == UNSEEN) {
                marks[node->index] = ON_PATH;
                path[depth++] = (visit){node, 0, node->controls};
            }
            node = depth > 0 ? next_dependency(&path[depth - 1]) : NULL;
        }
    }
    return OG_OK;
}

og_status og_ir_sort(og_graph *graph, og_error *err) {
    og_arena scratch = {.allocator = graph->arena->allocator};
    const int count = graph->node_count;
    og_node **order = OG_NEW(&scratch, og_node *, count + 1);
    const og_status status =
        order == NULL ? og_fail_no_memory(err) : find_order(graph, &scratch, order, err);
    if (status == OG_OK && count > 0) {
        for (int i = 0; i < count; i++) {
            order[i]->previous = i > 0 ? order[i - 1] : NULL;
            order[i]->next = order[i + 1];
        }
        graph->first = order[0];
        graph->last = order[count - 1];
    }
    og_arena_release(&scratch);
    return status;
}

/* Starting and finishing changes, and batches of them. */
#include "graph/change.h"

#include <string.h>

og_status og_change_graph(og_graph *graph, og_change *out_change, og_error *err) {
    if (graph == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the graph is NULL");
    og_editor *editor = graph->editor;
    if (editor == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the compiler's graph cannot be edited");
    if (graph->root != graph)
        return og_fail(err, OG_INVALID_ARGUMENT, "a subgraph cannot be edited, but its clone can");
    *out_change = (og_change){.graph = graph,
                              .journal = editor->is_loading ? NULL : &editor->journal,
                              .mark = editor->journal.length,
                              .scratch = {.allocator = editor->arena.allocator},
                              .err = err};
    return OG_OK;
}

og_status og_check_own_node(const og_graph *graph, const og_node *node, og_error *err) {
    if (node == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the node is NULL");
    if (node->removed || node->graph != graph)
        return og_fail(err, OG_INVALID_ARGUMENT, "%s %s", og_node_text(node).text,
                       node->removed ? "has been removed" : "belongs to another graph");
    return OG_OK;
}

og_status og_check_own_value(const og_graph *graph, const og_value *value, og_error *err) {
    if (value == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the value is NULL");
    if (value->removed || value->graph != graph)
        return og_fail(err, OG_INVALID_ARGUMENT, "%s %s", og_value_text(value).text,
                       value->removed ? "has been removed" : "belongs to another graph");
    return OG_OK;
}

og_status og_change_node(const og_node *node, og_change *out_change, og_error *err) {
    OG_TRY(og_check_own_node(node != NULL ? node->graph : NULL, node, err));
    return og_change_graph(node->graph, out_change, err);
}

og_status og_change_value(const og_value *value, og_change *out_change, og_error *err) {
    OG_TRY(og_check_own_value(value != NULL ? value->graph : NULL, value, err));
    return og_change_graph(value->graph, out_change, err);
}

og_status og_finish_change(og_change *c, og_status status) {
    og_editor *editor = c->graph->editor;
    if (status == OG_OK && !editor->is_in_batch)
        status = og_infer_stale(c);
    if (status != OG_OK)
        og_journal_undo(&editor->journal, c->mark);
    if (!editor->is_in_batch) {
        og_journal_clear(&editor->journal);
        editor->stale.count = 0;
    }
    og_arena_release(&c->scratch);
    return status;
}

og_status og_blame(og_change *c, const og_node *node, og_status status) {
    return status == OG_OK ? OG_OK : og_error_wrap(c->err, status, "%s", og_node_text(node).text);
}

og_status og_copy_name(og_change *c, const char *name, const char **out_copy) {
    const char *copy = NULL;
    if (name != NULL && name[0] != '\0')
        OG_NEED(c, copy = og_arena_string(c->graph->arena, name, strlen(name)));
    *out_copy = copy;
    return OG_OK;
}

og_status og_graph_begin(og_graph *graph, og_error *err) {
    og_change c;
    OG_TRY(og_change_graph(graph, &c, err));
    if (graph->editor->is_in_batch)
        return og_fail(err, OG_INVALID_ARGUMENT, "a batch is already open");
    graph->editor->is_in_batch = true;
    return OG_OK;
}

void og_begin_loading(og_graph *graph) {
    og_editor *editor = graph->editor;
    editor->is_in_batch = editor->is_loading = editor->is_all_stale = true;
}

static og_status end_batch(og_graph *graph, og_status status, og_error *err) {
    og_change c;
    OG_TRY(og_change_graph(graph, &c, err));
    if (!graph->editor->is_in_batch)
        return og_fail(err, OG_INVALID_ARGUMENT, "no batch is open");
    graph->editor->is_in_batch = graph->editor->is_loading = false;
    c.mark = 0;
    return og_finish_change(&c, status);
}

og_status og_graph_commit(og_graph *graph, og_error *err) {
    return end_batch(graph, OG_OK, err);
}

void og_graph_rollback(og_graph *graph) {
    end_batch(graph, OG_CANCELLED, NULL);
}

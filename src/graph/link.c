/* Making, linking and dropping nodes and values, in ways that can be undone. */
#include "graph/change.h"

#include <string.h>

og_status og_new_node(og_change *c, const og_op_def *op, og_node *before, og_node **out_node) {
    og_graph *graph = c->graph;
    og_node *previous = before != NULL ? before->previous : graph->last;
    OG_WILL_CHANGE(c, *(previous != NULL ? &previous->next : &graph->first));
    OG_WILL_CHANGE(c, *(before != NULL ? &before->previous : &graph->last));
    OG_WILL_CHANGE(c, graph->node_count);
    OG_WILL_CHANGE(c, graph->node_slots);
    og_node *node = og_ir_add_node(graph, op, OG_NO_ATTRS, 0, 0, before);
    OG_NEED(c, node);
    node->removed = true; /* which is what undoing leaves it as */
    OG_WILL_CHANGE(c, *node);
    node->removed = false;
    *out_node = node;
    OG_TRY(og_number_node(c, node));
    return og_mark_stale(c, node);
}

uint64_t og_take_uid(const og_graph *graph, uint64_t *next) {
    while (og_index_find(&graph->uids, *next) != NULL)
        ++*next;
    return (*next)++;
}

og_status og_new_value(og_change *c, const uint64_t *uid, og_value **out_value) {
    og_graph *graph = c->graph;
    OG_WILL_CHANGE(c, graph->value_count);
    OG_WILL_CHANGE(c, graph->editor->next_uid);
    og_value *value = og_ir_add_value(graph, og_untyped, NULL);
    OG_NEED(c, value);
    value->uid.number = uid != NULL ? *uid : og_take_uid(graph, &graph->editor->next_uid);
    value->removed = true;
    OG_WILL_CHANGE(c, *value);
    value->removed = false;
    OG_NEED(c, og_index_add(&graph->uids, &value->uid, graph->arena, c->journal));
    *out_value = value;
    return OG_OK;
}

static og_status set_use(og_change *c, og_use *use, og_value *value) {
    OG_WILL_CHANGE(c, *use);
    if (use->link != NULL) {
        OG_WILL_CHANGE(c, *use->value);
        OG_WILL_CHANGE(c, *use->link);
        if (use->next != NULL)
            OG_WILL_CHANGE(c, use->next->link);
        og_use_set(use, NULL);
    }
    if (value != NULL) {
        OG_WILL_CHANGE(c, *value);
        if (value->uses != NULL)
            OG_WILL_CHANGE(c, value->uses->link);
    }
    og_use_set(use, value);
    return OG_OK;
}

/* Whether a value is an output decides its default type. */
static og_status connect_graph_output(og_change *c, og_use *use, og_value *value) {
    if (value != NULL && value->output_uses == OG_MAX_OUTPUT_USES)
        return og_fail(c->err, OG_UNSUPPORTED, "%s is an output too many times",
                       og_value_text(value).text);
    if (use->value != NULL && use->value->producer != NULL)
        OG_TRY(og_mark_stale(c, use->value->producer));
    if (value != NULL && value->producer != NULL)
        OG_TRY(og_mark_stale(c, value->producer));
    return set_use(c, use, value);
}

static bool is_in_order(const og_use *use) {
    const og_value *value = use->value;
    return value == NULL ||
           (!og_is_write_target(use) &&
            (value->producer == NULL || value->producer->order < use->node->order) &&
            (value->writer == NULL || value->writer->order >= use->node->order));
}

og_status og_connect(og_change *c, og_use *use, og_value *value) {
    if (value != NULL)
        OG_TRY(og_check_own_value(c->graph, value, c->err));
    if (use->node == NULL)
        return connect_graph_output(c, use, value);
    if (value != NULL && og_is_write_target(use) && value->writer != NULL &&
        value->writer != use->node)
        return og_fail(c->err, OG_INVALID_GRAPH,
                       "%s already overwrites %s; assign to its result, the next version",
                       og_node_text(value->writer).text, og_value_text(value).text);
    OG_TRY(set_use(c, use, value));
    OG_TRY(og_mark_stale(c, use->node));
    return is_in_order(use) ? OG_OK : og_restore_order(c, use->node);
}

static og_status disconnect_output(og_change *c, og_value *value) {
    og_node *producer = value->producer;
    OG_WILL_CHANGE(c, producer->outputs[value->position]);
    OG_WILL_CHANGE(c, *value);
    producer->outputs[value->position] = NULL;
    value->producer = NULL;
    value->data = NULL;
    OG_TRY(og_mark_stale(c, producer));
    return og_refresh_value(c, value);
}

og_status og_connect_output(og_change *c, og_node *node, int index, og_value *value) {
    if (value != NULL) {
        OG_TRY(og_check_own_value(c->graph, value, c->err));
        if (value->role != OG_ROLE_RESULT)
            return og_fail(c->err, OG_INVALID_GRAPH, "%s is not a result, so no op can produce it",
                           og_value_text(value).text);
    }
    if (node->outputs[index] != NULL)
        OG_TRY(disconnect_output(c, node->outputs[index]));
    if (value == NULL)
        return OG_OK;
    if (value->producer != NULL)
        OG_TRY(disconnect_output(c, value));
    OG_WILL_CHANGE(c, node->outputs[index]);
    OG_WILL_CHANGE(c, *value);
    og_ir_set_output(node, index, value);
    OG_TRY(og_mark_stale(c, node));
    return value->uses != NULL ? og_restore_order(c, node) : OG_OK;
}

og_status og_resize_inputs(og_change *c, og_node *node, int count) {
    og_use *old = node->inputs;
    const int old_count = node->input_count;
    og_value **values = NULL;
    if (old_count > 0)
        OG_NEED(c, values = OG_NEW(&c->scratch, og_value *, old_count));
    for (int i = 0; i < old_count; i++) {
        values[i] = old[i].value;
        OG_TRY(set_use(c, &old[i], NULL));
    }
    OG_WILL_CHANGE(c, *node);
    OG_NEED(c, og_ir_add_ports(c->graph, node, count, 0));
    for (int i = 0; i < old_count && i < count; i++)
        OG_TRY(set_use(c, &node->inputs[i], values[i]));
    return og_mark_stale(c, node);
}

og_status og_resize_outputs(og_change *c, og_node *node, int count) {
    OG_WILL_CHANGE(c, *node);
    if (count > node->output_count) {
        og_value **outputs = OG_NEW(c->graph->arena, og_value *, count);
        OG_NEED(c, outputs);
        memcpy(outputs, node->outputs, (size_t)node->output_count * sizeof(og_value *));
        node->outputs = outputs;
    }
    node->output_count = count;
    return og_mark_stale(c, node);
}

og_status og_unlist_value(og_change *c, og_value *value) {
    og_graph *graph = c->graph;
    if (og_is_constant(value)) {
        OG_WILL_CHANGE(c, graph->constants.items[value->position]);
        graph->constants.items[value->position] = NULL;
    } else if (og_is_graph_input(value)) {
        OG_WILL_CHANGE(c, graph->inputs.count);
        graph->inputs.count--;
        for (size_t i = (size_t)value->position; i <= graph->inputs.count; i++) {
            og_graph_input *input = &graph->inputs.items[i];
            OG_WILL_CHANGE(c, *input);
            if (i == graph->inputs.count)
                break;
            *input = input[1];
            OG_WILL_CHANGE(c, input->value->position);
            input->value->position = (int)i;
        }
    }
    return OG_OK;
}

og_status og_drop_value(og_change *c, og_value *value) {
    OG_TRY(og_unlist_value(c, value));
    OG_NEED(c, og_index_remove(&c->graph->uids, &value->uid, c->journal));
    OG_WILL_CHANGE(c, *value);
    value->removed = true;
    return OG_OK;
}

og_status og_drop_output(og_change *c, og_node *node, int index) {
    og_value *value = node->outputs[index];
    if (value == NULL)
        return OG_OK;
    if (value->uses != NULL)
        return og_fail(c->err, OG_INVALID_GRAPH, "output %d is still %s%s", index,
                       value->uses->node != NULL ? "read by " : "an output of the graph",
                       value->uses->node != NULL ? og_node_text(value->uses->node).text : "");
    OG_TRY(disconnect_output(c, value));
    return og_drop_value(c, value);
}

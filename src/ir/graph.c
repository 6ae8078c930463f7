/* Making and editing graphs. */
#include "ir/graph.h"

#include <stdio.h>

og_graph *og_ir_create(og_arena *arena) {
    og_graph *graph = OG_NEW(arena, og_graph, 1);
    if (graph != NULL)
        *graph = (og_graph){.arena = arena,
                            .root = graph,
                            .types = {.arena = arena},
                            .byte_strings = {.arena = arena},
                            .symbol_dims = {.arena = arena}};
    return graph;
}

og_graph *og_ir_create_subgraph(const og_graph *outer) {
    og_graph *graph = OG_NEW(outer->arena, og_graph, 1);
    if (graph != NULL)
        *graph = (og_graph){.arena = outer->arena, .root = outer->root, .editor = outer->editor};
    return graph;
}

og_value *og_ir_add_value(og_graph *graph, const og_type *type, const char *name) {
    og_value *value = graph->value_count < INT_MAX ? OG_NEW(graph->arena, og_value, 1) : NULL;
    if (value == NULL || (value->type = og_intern_type(graph, type)) == NULL)
        return NULL;
    value->graph = graph;
    value->declared = og_untyped;
    value->name = name;
    value->version = -1;
    value->uid.number = (uint64_t)graph->value_count;
    value->index = graph->value_count++;
    return value;
}

og_value *og_ir_add_constant(og_graph *graph, const og_literal *literal, const char *name) {
    static const int64_t no_elements;
    og_value *value = og_ir_add_value(graph, &literal->type, name);
    if (value == NULL || !OG_PUSH(graph->arena, &graph->constants, value))
        return NULL;
    value->role = OG_ROLE_CONSTANT;
    value->declared = value->type;
    value->position = (int)graph->constants.count - 1;
    value->key = og_literal_key(literal);
    value->data = literal->data != NULL ? literal->data : &no_elements;
    return value;
}

og_value *og_ir_add_input(og_graph *graph, const og_type *type, const char *name) {
    og_value *value = og_ir_add_value(graph, type, name);
    if (value == NULL || !OG_PUSH(graph->arena, &graph->inputs, (og_graph_input){.value = value}))
        return NULL;
    value->role = OG_ROLE_INPUT;
    value->declared = value->type;
    value->position = (int)graph->inputs.count - 1;
    return value;
}

og_graph_output *og_ir_add_output(og_graph *graph, og_value *value, const char *name) {
    og_graph_output *output = OG_NEW(graph->arena, og_graph_output, 1);
    if (output == NULL || !OG_PUSH(graph->arena, &graph->outputs, output))
        return NULL;
    output->name = name;
    output->hint = og_untyped;
    og_use_set(&output->use, value);
    return output;
}

bool og_ir_add_ports(og_graph *graph, og_node *node, int own_count, int capture_count) {
    node->inputs = OG_NEW(graph->arena, og_use, own_count + capture_count);
    if (node->inputs == NULL)
        return false;
    node->input_count = own_count + capture_count;
    node->capture_count = capture_count;
    for (int i = 0; i < node->input_count; i++)
        node->inputs[i].node = node;
    return true;
}

og_node *og_ir_add_node(og_graph *graph, const og_op_def *op, og_attrs attrs, int input_count,
                        int output_count, og_node *before) {
    og_node *node = graph->node_slots < INT_MAX ? OG_NEW(graph->arena, og_node, 1) : NULL;
    og_value **outputs = OG_NEW(graph->arena, og_value *, output_count);
    if (node == NULL || outputs == NULL)
        return NULL;
    *node = (og_node){.op = op,
                      .id = {(uint64_t)graph->node_slots},
                      .graph = graph,
                      .attrs = attrs,
                      .outputs = outputs,
                      .output_count = output_count,
                      .index = graph->node_slots,
                      .previous = before != NULL ? before->previous : graph->last,
                      .next = before,
                      .pinned = (op->traits & OG_TRAIT_EFFECT) != 0};
    if (!og_ir_add_ports(graph, node, input_count, 0))
        return NULL;
    *(node->previous != NULL ? &node->previous->next : &graph->first) = node;
    *(before != NULL ? &before->previous : &graph->last) = node;
    graph->node_slots++;
    graph->node_count++;
    return node;
}

bool og_ir_add_control(og_graph *graph, og_node *first, og_node *then) {
    og_control *ends = OG_NEW(graph->arena, og_control, 2);
    if (ends == NULL)
        return false;
    ends[0] = (og_control){first, then->controls, .runs_first = true};
    ends[1] = (og_control){then, first->controls, .runs_first = false};
    then->controls = &ends[0];
    first->controls = &ends[1];
    first->pinned = then->pinned = true;
    return true;
}

static void unlink_use(og_use *use) {
    if (use->link == NULL)
        return;
    *use->link = use->next;
    if (use->next != NULL)
        use->next->link = use->link;
    use->link = NULL;
    use->value->output_uses -= use->node == NULL;
    if (og_is_write_target(use))
        use->value->writer = NULL;
}

void og_use_set(og_use *use, og_value *value) {
    unlink_use(use);
    use->value = value;
    if (value == NULL)
        return;
    use->next = value->uses;
    use->link = &value->uses;
    if (use->next != NULL)
        use->next->link = &use->next;
    value->uses = use;
    value->output_uses += use->node == NULL;
    if (og_is_write_target(use))
        value->writer = use->node;
}

void og_ir_set_output(og_node *node, int index, og_value *value) {
    node->outputs[index] = value;
    if (value == NULL)
        return;
    value->producer = node;
    value->position = index;
}

void og_ir_replace_uses(og_value *old, og_value *replacement) {
    while (old != replacement && old->uses != NULL)
        og_use_set(old->uses, replacement);
}

void og_ir_remove_node(og_graph *graph, og_node *node) {
    for (int i = 0; i < node->input_count; i++)
        unlink_use(&node->inputs[i]);
    *(node->previous != NULL ? &node->previous->next : &graph->first) = node->next;
    *(node->next != NULL ? &node->next->previous : &graph->last) = node->previous;
    node->removed = true;
    graph->node_count--;
}

bool og_has_effects(const og_node *node) {
    for (int i = 0; i < node->attrs.count; i++) {
        if (node->attrs.items[i].kind != OG_KIND_GRAPH)
            continue;
        OG_FOR_NODES (inner, node->attrs.items[i].value.graph) {
            if (og_has_effects(inner))
                return true;
        }
    }
    return (node->op->traits & OG_TRAIT_EFFECT) != 0;
}

bool og_node_is_dead(const og_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL && node->outputs[i]->uses != NULL)
            return false;
    return !node->pinned && !og_has_effects(node);
}

void og_ir_remove_dead_nodes(og_graph *graph) {
    for (og_node *node = graph->last; node != NULL; node = node->previous)
        if (og_node_is_dead(node))
            og_ir_remove_node(graph, node);
}

og_node *og_sole_reader(const og_value *value) {
    og_node *reader = value->uses != NULL ? value->uses->node : NULL;
    OG_FOR_USES (use, value) {
        if (use->node != reader)
            return NULL;
    }
    return reader;
}

og_text og_node_text(const og_node *node) {
    if (node->sources != NULL)
        node = node->sources->node;
    og_text label;
    if (node->name != NULL && node->name[0] != '\0')
        snprintf(label.text, sizeof label.text, "node '%.240s' (%.60s)", node->name,
                 node->op->name);
    else
        snprintf(label.text, sizeof label.text, "node %s%" PRIu64 " (%.60s)",
                 node->has_id ? "" : "#", node->id.number, node->op->name);
    return label;
}

og_text og_uid_text(const og_graph *graph, uint64_t uid) {
    const bool is_negative = graph->options.ports_by_uid && uid > INT64_MAX;
    og_text number;
    snprintf(number.text, sizeof number.text, "%s%" PRIu64, is_negative ? "-" : "",
             is_negative ? -uid : uid);
    return number;
}

og_text og_value_text(const og_value *value) {
    og_text label;
    if (value->name != NULL && value->name[0] != '\0')
        snprintf(label.text, sizeof label.text, "tensor '%.300s'", value->name);
    else
        snprintf(label.text, sizeof label.text, "tensor %.24s",
                 og_uid_text(value->graph, value->uid.number).text);
    return label;
}

bool og_shape_inputs_known(const og_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (og_is_shape_input(node, i) && og_input(node, i)->data == NULL)
            return false;
    return true;
}

bool og_node_is_constant(const og_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            return og_is_constant(node->outputs[i]);
    return false;
}

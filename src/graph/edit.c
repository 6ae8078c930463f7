/* Rewiring, inserting and removing. */
#include "graph/change.h"

static og_status resize_inputs(og_change *c, og_node *node, int count) {
    const int own_count = node->input_count - node->capture_count;
    OG_TRY(og_resize_inputs(c, node, count));
    node->capture_count = og_has_subgraphs(node) ? (int)og_max(count - own_count, 0) : 0;
    return OG_OK;
}

static og_status set_input(og_change *c, og_node *node, size_t index, og_value *value) {
    if (index >= OG_MAX_PORTS || (node->op->inputs.max != OG_VARIADIC && !og_has_subgraphs(node) &&
                                  index >= (size_t)og_max(node->op->inputs.max, node->input_count)))
        return og_fail(c->err, OG_INVALID_ARGUMENT, "cannot have an input %zu", index);
    if (index >= (size_t)node->input_count)
        OG_TRY(resize_inputs(c, node, (int)index + 1));
    OG_TRY(og_connect(c, &node->inputs[index], value));
    int count = node->input_count;
    while (count > node->op->inputs.min && node->inputs[count - 1].value == NULL)
        count--;
    return count < node->input_count ? resize_inputs(c, node, count) : OG_OK;
}

og_status og_node_set_input(og_node *node, size_t index, og_value *value, og_error *err) {
    og_change c;
    OG_TRY(og_change_node(node, &c, err));
    return og_finish_change(&c, og_blame(&c, node, set_input(&c, node, index, value)));
}

static og_status check_input(og_change *c, const og_node *node, size_t index) {
    if (index >= (size_t)node->input_count)
        return og_fail(c->err, OG_INVALID_ARGUMENT, "has no input %zu", index);
    return OG_OK;
}

static og_status swap_inputs(og_change *c, og_node *node, size_t a, size_t b) {
    OG_TRY(check_input(c, node, a));
    OG_TRY(check_input(c, node, b));
    og_value *first = node->inputs[a].value, *second = node->inputs[b].value;
    OG_TRY(og_connect(c, &node->inputs[b], NULL));
    OG_TRY(og_connect(c, &node->inputs[a], second));
    return og_connect(c, &node->inputs[b], first);
}

og_status og_node_swap_inputs(og_node *node, size_t a, size_t b, og_error *err) {
    og_change c;
    OG_TRY(og_change_node(node, &c, err));
    return og_finish_change(&c, og_blame(&c, node, swap_inputs(&c, node, a, b)));
}

static og_status set_output(og_change *c, og_node *node, size_t index, og_value *value) {
    if (index >= OG_MAX_PORTS || index >= (size_t)og_max(node->op->outputs.max, node->output_count))
        return og_fail(c->err, OG_INVALID_ARGUMENT, "cannot have an output %zu", index);
    if (index >= (size_t)node->output_count)
        OG_TRY(og_resize_outputs(c, node, (int)index + 1));
    og_value *old = node->outputs[index];
    OG_TRY(og_connect_output(c, node, (int)index, value));
    if (old != NULL && old != value && old->uses == NULL)
        OG_TRY(og_drop_value(c, old));
    int count = node->output_count;
    while (count > node->op->outputs.min && node->outputs[count - 1] == NULL)
        count--;
    return og_resize_outputs(c, node, count);
}

og_status og_node_set_output(og_node *node, size_t index, og_value *value, og_error *err) {
    og_change c;
    OG_TRY(og_change_node(node, &c, err));
    return og_finish_change(&c, og_blame(&c, node, set_output(&c, node, index, value)));
}

/* All are cut before any is joined, since a mixture of old and new links could form a cycle. */
static og_status replace_uses(og_change *c, og_value *value, og_value *replacement) {
    OG_TRY(og_check_own_value(c->graph, replacement, c->err));
    OG_ARRAY(og_use *) moving = {0};
    for (og_use *use = value->uses; use != NULL && value != replacement; use = use->next)
        if (use->node == NULL || (use->node != replacement->producer && !og_is_write_target(use)))
            OG_NEED(c, OG_PUSH(&c->scratch, &moving, use));
    for (size_t i = 0; i < moving.count; i++)
        OG_TRY(og_connect(c, moving.items[i], NULL));
    for (size_t i = moving.count; i-- > 0;) {
        og_graph_output *output = moving.items[i]->node ? NULL : (og_graph_output *)moving.items[i];
        if (output != NULL && output->name == NULL) {
            OG_WILL_CHANGE(c, output->name);
            output->name = value->name;
            if (value->name == NULL)
                OG_TRY(
                    og_copy_name(c, og_uid_text(c->graph, value->uid.number).text, &output->name));
        }
        OG_TRY(og_connect(c, moving.items[i], replacement));
    }
    return OG_OK;
}

og_status og_value_replace_uses(og_value *value, og_value *replacement, og_error *err) {
    og_change c;
    OG_TRY(og_change_value(value, &c, err));
    return og_finish_change(&c, replace_uses(&c, value, replacement));
}

/* Adds the op that an insertion was given, reading `input`. */
static og_status add_inserted(og_change *c, const og_op_desc *given, og_value *input,
                              og_node *before, og_node **out_node) {
    og_op_desc desc;
    OG_TRY(og_read_struct("og_op_desc", given, &desc, sizeof desc, c->err));
    if (desc.input_uids != NULL || desc.outputs != NULL || desc.output_uids != NULL ||
        desc.input_count >= OG_MAX_PORTS || (desc.input_count > 0 && desc.inputs == NULL))
        return og_fail(c->err, OG_INVALID_ARGUMENT,
                       "an inserted op takes its other inputs as values, and has new outputs");
    og_value **inputs = OG_NEW(&c->scratch, og_value *, desc.input_count + 1);
    OG_NEED(c, inputs);
    size_t absent = desc.input_count;
    for (size_t i = desc.input_count; i-- > 0;)
        if ((inputs[i] = desc.inputs[i]) == NULL)
            absent = i;
    inputs[absent] = input;
    desc.input_count += absent == desc.input_count;
    desc.inputs = inputs;
    return og_add_described_node(c, &desc, before, out_node);
}

static og_status insert_after(og_change *c, og_value *value, og_node *consumer, size_t index,
                              const og_op_desc *op, og_value **out_value) {
    OG_TRY(og_check_own_node(c->graph, consumer, c->err));
    if (og_node_input(consumer, index) != value)
        return og_fail(c->err, OG_INVALID_ARGUMENT, "%s: input %zu is not %s",
                       og_node_text(consumer).text, index, og_value_text(value).text);
    og_node *node = NULL;
    OG_TRY(og_connect(c, &consumer->inputs[index], NULL));
    OG_TRY(add_inserted(c, op, value, consumer, &node));
    *out_value = node->outputs[0];
    return og_connect(c, &consumer->inputs[index], *out_value);
}

og_status og_value_insert_after(og_value *value, og_node *consumer, size_t input_index,
                                const og_op_desc *op, og_value **out_value, og_error *err) {
    og_change c;
    og_value *made = NULL;
    OG_TRY(og_change_value(value, &c, err));
    OG_TRY(og_finish_change(&c, insert_after(&c, value, consumer, input_index, op, &made)));
    if (out_value != NULL)
        *out_value = made;
    return OG_OK;
}

static og_status insert_before(og_change *c, og_value *value, const og_op_desc *op,
                               og_value **out_value) {
    og_node *producer = value->producer, *node = NULL;
    if (producer == NULL)
        return og_fail(c->err, OG_INVALID_ARGUMENT, "%s has no producer",
                       og_value_text(value).text);
    OG_TRY(og_new_value(c, NULL, out_value));
    OG_TRY(og_connect_output(c, producer, value->position, *out_value));
    OG_TRY(add_inserted(c, op, *out_value, producer->next, &node));
    OG_TRY(og_drop_output(c, node, 0));
    return og_connect_output(c, node, 0, value);
}

og_status og_value_insert_before(og_value *value, const og_op_desc *op, og_value **out_value,
                                 og_error *err) {
    og_change c;
    og_value *made = NULL;
    OG_TRY(og_change_value(value, &c, err));
    OG_TRY(og_finish_change(&c, insert_before(&c, value, op, &made)));
    if (out_value != NULL)
        *out_value = made;
    return OG_OK;
}

static og_status clone_node(og_change *c, const og_node *node, og_node **out_node) {
    og_value **inputs =
        OG_NEW(&c->scratch, og_value *, (size_t)node->input_count + node->output_count);
    OG_NEED(c, inputs);
    og_value **outputs = inputs + node->input_count;
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i].value;
    for (int i = 0; i < node->output_count; i++) {
        const og_value *model = node->outputs[i];
        if (model == NULL)
            continue;
        OG_TRY(og_new_value(c, NULL, &outputs[i]));
        outputs[i]->declared = model->declared;
        outputs[i]->strides = model->strides;
        outputs[i]->has_declared_strides = model->has_declared_strides;
    }
    og_op_desc desc = {.kind = node->op->name,
                       .input_count = (size_t)node->input_count,
                       .inputs = inputs,
                       .output_count = (size_t)node->output_count,
                       .outputs = outputs,
                       .name = node->name,
                       .compute_dtype = node->compute_dtype,
                       .capture_count = (size_t)node->capture_count};
    desc.attrs = og_node_attrs(node, &desc.attr_count);
    return og_add_described_node(c, &desc, node->next, out_node);
}

og_status og_node_clone(og_node *node, og_node **out_node, og_error *err) {
    og_change c;
    og_node *made = NULL;
    OG_TRY(og_change_node(node, &c, err));
    OG_TRY(og_finish_change(&c, clone_node(&c, node, &made)));
    if (out_node != NULL)
        *out_node = made;
    return OG_OK;
}

/* The link to the end that `node` holds of its edge with `other`; it leads to NULL if there is
 * none. */
static og_control **find_control(og_node *node, const og_node *other, bool other_runs_first) {
    og_control **link = &node->controls;
    while (*link != NULL && ((*link)->node != other || (*link)->runs_first != other_runs_first))
        link = &(*link)->next;
    return link;
}

static bool has_control(const og_node *first, const og_node *then) {
    /* Both lists are walked together, so a node with many edges costs nothing. */
    const og_control *a = first->controls, *b = then->controls;
    for (; a != NULL && b != NULL; a = a->next, b = b->next)
        if ((a->node == then && !a->runs_first) || (b->node == first && b->runs_first))
            return true;
    return false;
}

static og_status add_control(og_change *c, og_node *first, og_node *then) {
    OG_TRY(og_check_own_node(c->graph, then, c->err));
    if (first == then)
        return og_fail(c->err, OG_INVALID_GRAPH, "%s cannot run before itself",
                       og_node_text(first).text);
    if (has_control(first, then))
        return OG_OK;
    OG_WILL_CHANGE(c, *first);
    OG_WILL_CHANGE(c, *then);
    OG_NEED(c, og_ir_add_control(c->graph, first, then));
    OG_TRY(og_mark_stale(c, first));
    OG_TRY(og_mark_stale(c, then));
    return first->order < then->order ? OG_OK : og_restore_order(c, then);
}

og_status og_node_add_control(og_node *first, og_node *then, og_error *err) {
    og_change c;
    OG_TRY(og_change_node(first, &c, err));
    return og_finish_change(&c, add_control(&c, first, then));
}

static og_status cut_control_end(og_change *c, og_node *node, const og_node *other,
                                 bool other_runs_first) {
    og_control **link = find_control(node, other, other_runs_first);
    if (*link == NULL)
        return OG_OK;
    OG_WILL_CHANGE(c, *node);
    OG_WILL_CHANGE(c, *link);
    *link = (*link)->next;
    node->pinned = node->controls != NULL || (node->op->traits & OG_TRAIT_EFFECT);
    return og_mark_stale(c, node);
}

static og_status remove_control(og_change *c, og_node *first, og_node *then) {
    OG_TRY(og_check_own_node(c->graph, then, c->err));
    if (!has_control(first, then))
        return og_fail(c->err, OG_INVALID_ARGUMENT, "no control edge leads from %s to %s",
                       og_node_text(first).text, og_node_text(then).text);
    OG_TRY(cut_control_end(c, first, then, false));
    return cut_control_end(c, then, first, true);
}

og_status og_node_remove_control(og_node *first, og_node *then, og_error *err) {
    og_change c;
    OG_TRY(og_change_node(first, &c, err));
    return og_finish_change(&c, remove_control(&c, first, then));
}

static og_status bypass_controls(og_change *c, og_node *node) {
    for (const og_control *a = node->controls; a != NULL; a = a->next)
        for (const og_control *b = node->controls; a->runs_first && b != NULL; b = b->next)
            if (!b->runs_first)
                OG_TRY(add_control(c, a->node, b->node));
    while (node->controls != NULL) {
        const og_control *end = node->controls;
        OG_TRY(end->runs_first ? remove_control(c, end->node, node)
                               : remove_control(c, node, end->node));
    }
    return OG_OK;
}

static og_status remove_node(og_change *c, og_node *node) {
    og_graph *graph = c->graph;
    for (int i = 0; i < node->output_count; i++)
        OG_TRY(og_drop_output(c, node, i));
    for (int i = 0; i < node->input_count; i++)
        OG_TRY(og_connect(c, &node->inputs[i], NULL));
    OG_TRY(bypass_controls(c, node));
    OG_NEED(c, !node->has_id || og_index_remove(&graph->ids, &node->id, c->journal));
    OG_WILL_CHANGE(c, *(node->previous != NULL ? &node->previous->next : &graph->first));
    OG_WILL_CHANGE(c, *(node->next != NULL ? &node->next->previous : &graph->last));
    OG_WILL_CHANGE(c, graph->node_count);
    OG_WILL_CHANGE(c, *node);
    og_ir_remove_node(graph, node);
    return OG_OK;
}

og_status og_node_remove(og_node *node, og_error *err) {
    og_change c;
    OG_TRY(og_change_node(node, &c, err));
    return og_finish_change(&c, og_blame(&c, node, remove_node(&c, node)));
}

static og_status remove_value(og_change *c, og_value *value) {
    const og_node *holder = value->producer ? value->producer
                            : value->uses   ? value->uses->node
                                            : NULL;
    if (holder != NULL)
        return og_fail(c->err, OG_INVALID_GRAPH, "%s is still %s by %s", og_value_text(value).text,
                       value->producer != NULL ? "produced" : "read", og_node_text(holder).text);
    if (value->uses != NULL)
        return og_fail(c->err, OG_INVALID_GRAPH, "%s is still an output of the graph",
                       og_value_text(value).text);
    return og_drop_value(c, value);
}

og_status og_value_remove(og_value *value, og_error *err) {
    og_change c;
    OG_TRY(og_change_value(value, &c, err));
    return og_finish_change(&c, remove_value(&c, value));
}

static og_status remove_dead(og_change *c) {
    og_graph *graph = c->graph;
    for (og_node *node = graph->last; node != NULL; node = node->previous)
        if (og_node_is_dead(node))
            OG_TRY(remove_node(c, node));
    for (og_entry *at = og_index_next(&graph->uids, NULL), *next; at != NULL; at = next) {
        og_value *value = (og_value *)at;
        next = og_index_next(&graph->uids, at);
        if (value->producer == NULL && value->uses == NULL && !og_is_graph_input(value))
            OG_TRY(og_drop_value(c, value));
    }
    return OG_OK;
}

og_status og_graph_remove_dead(og_graph *graph, og_error *err) {
    og_change c;
    OG_TRY(og_change_graph(graph, &c, err));
    return og_finish_change(&c, remove_dead(&c));
}

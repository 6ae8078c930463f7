/* Adding ops, and reading them back. */
#include "graph/change.h"

#include "ops/ops.h"

static og_status check_port_list(const char *what, size_t count, const void *values,
                                 const void *uids, og_error *err) {
    if (values != NULL && uids != NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the %s are given both as values and as uids",
                       what);
    if (count > OG_MAX_PORTS)
        return og_fail(err, OG_UNSUPPORTED, "%zu %s are over the limit of 2^24", count, what);
    return OG_OK;
}

static og_status check_desc(const og_op_desc *desc, og_error *err) {
    OG_TRY(check_port_list("inputs", desc->input_count, desc->inputs, desc->input_uids, err));
    OG_TRY(check_port_list("outputs", desc->output_count, desc->outputs, desc->output_uids, err));
    if (desc->input_count > 0 && desc->inputs == NULL && desc->input_uids == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "input_count is set, but no inputs are given");
    if (desc->output_count == 0 && (desc->outputs != NULL || desc->output_uids != NULL))
        return og_fail(err, OG_INVALID_ARGUMENT, "outputs are given, but output_count is 0");
    if (desc->capture_count > desc->input_count)
        return og_fail(err, OG_INVALID_ARGUMENT, "has more captures than inputs");
    if (desc->compute_dtype != OG_DTYPE_UNSET && og_dtype_bits(desc->compute_dtype) == 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "the compute type %d is not an element type",
                       (int)desc->compute_dtype);
    return OG_OK;
}

static og_status value_for_uid(og_change *c, uint64_t uid, og_value **out_value) {
    *out_value = og_graph_find_value(c->graph, uid);
    return *out_value != NULL ? OG_OK : og_new_value(c, &uid, out_value);
}

static og_status link_input(og_change *c, og_node *node, int index, const og_op_desc *desc) {
    og_value *value = desc->inputs != NULL ? desc->inputs[index] : NULL;
    if (desc->input_uids != NULL)
        OG_TRY(value_for_uid(c, desc->input_uids[index], &value));
    return og_connect(c, &node->inputs[index], value);
}

static og_status link_output(og_change *c, og_node *node, int index, const og_op_desc *desc) {
    og_value *value = NULL;
    if (desc->outputs != NULL)
        value = desc->outputs[index];
    else if (desc->output_uids != NULL)
        OG_TRY(value_for_uid(c, desc->output_uids[index], &value));
    else
        OG_TRY(og_new_value(c, NULL, &value));
    if (value != NULL && value->producer != NULL)
        return og_fail(c->err, OG_INVALID_GRAPH, "%s is already produced by %s",
                       og_value_text(value).text, og_node_text(value->producer).text);
    return og_connect_output(c, node, index, value);
}

static og_status link_ports(og_change *c, og_node *node, const og_op_desc *desc) {
    const int called_for =
        desc->output_count ? (int)desc->output_count : og_called_for_outputs(node);
    OG_TRY(og_resize_inputs(c, node, (int)desc->input_count));
    OG_TRY(og_resize_outputs(c, node, called_for ? called_for : node->op->outputs.min));
    node->capture_count = (int)desc->capture_count;
    for (int i = 0; i < node->input_count; i++) {
        const og_status status = link_input(c, node, i, desc);
        if (status != OG_OK)
            return og_error_wrap(c->err, status, "input %d", i);
    }
    for (int i = 0; i < node->output_count; i++) {
        const og_status status = link_output(c, node, i, desc);
        if (status != OG_OK)
            return og_error_wrap(c->err, status, "output %d", i);
    }
    return OG_OK;
}

static og_status fill_node(og_change *c, og_node *node, const og_op_desc *desc) {
    og_graph *graph = c->graph;
    OG_TRY(og_copy_name(c, desc->name, &node->name));
    if (desc->has_id) {
        node->has_id = true;
        node->id.number = desc->id;
        if (og_graph_find_node(graph, desc->id) != NULL)
            return og_fail(c->err, OG_INVALID_GRAPH, "id %" PRIu64 " is already in use", desc->id);
        OG_NEED(c, og_index_add(&graph->ids, &node->id, graph->arena, c->journal));
    }
    OG_TRY(check_desc(desc, c->err));
    node->compute_dtype = (uint8_t)desc->compute_dtype;
    OG_TRY(og_merge_attrs(c, node, desc->attrs, desc->attr_count));
    return link_ports(c, node, desc);
}

og_status og_add_described_node(og_change *c, const og_op_desc *desc, og_node *before,
                                og_node **out_node) {
    const og_op_def *op = NULL;
    OG_TRY(og_op_find_listed(c->graph->editor->context, desc->kind, &op, c->err));
    OG_TRY(og_new_node(c, op, before, out_node));
    return og_blame(c, *out_node, fill_node(c, *out_node, desc));
}

og_status og_graph_add_op(og_graph *graph, const og_op_desc *desc, og_node **out_node,
                          og_error *err) {
    og_change c;
    og_op_desc known;
    og_node *node = NULL;
    OG_TRY(og_read_struct("og_op_desc", desc, &known, sizeof known, err));
    OG_TRY(og_change_graph(graph, &c, err));
    OG_TRY(og_finish_change(&c, og_add_described_node(&c, &known, NULL, &node)));
    if (out_node != NULL)
        *out_node = node;
    return OG_OK;
}

void og_node_get_info(const og_node *node, og_node_info *out_info) {
    /* A compiled node goes by the first of the user's that it stands for. */
    const og_node *source = node->sources != NULL ? node->sources->node : node;
    const og_node_info info = {.kind = node->op->name,
                               .name = source->name != NULL ? source->name : "",
                               .has_id = source->has_id,
                               .id = source->has_id ? source->id.number : 0,
                               .input_count = (size_t)node->input_count,
                               .capture_count = (size_t)node->capture_count,
                               .output_count = (size_t)node->output_count,
                               .compute_dtype = node->compute_dtype,
                               .is_internal = node->is_internal,
                               .is_removed = node->removed};
    og_write_struct(out_info, &info, sizeof info);
}

og_value *og_node_input(const og_node *node, size_t index) {
    return index < (size_t)node->input_count ? node->inputs[index].value : NULL;
}

og_value *og_node_output(const og_node *node, size_t index) {
    return index < (size_t)node->output_count ? node->outputs[index] : NULL;
}

size_t og_node_controls(const og_node *node, og_node **out_nodes, size_t capacity) {
    size_t count = 0;
    for (const og_control *end = node->controls; end != NULL; end = end->next)
        count += end->runs_first;
    size_t position = count;
    for (const og_control *end = node->controls; end != NULL; end = end->next)
        if (end->runs_first && --position < capacity)
            out_nodes[position] = end->node;
    return count;
}

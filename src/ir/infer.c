/* Checking nodes against their rows, and inferring their types. */
#include "ir/graph.h"

static og_status check_count(const char *what, int count, int min, int max, og_error *err) {
    if (count < min)
        return og_fail(err, OG_INVALID_GRAPH, "has %d %s, but needs %s%d", count, what,
                       min == max ? "" : "at least ", min);
    if (count > max)
        return og_fail(err, OG_INVALID_GRAPH, "has %d %s, but takes %s%d", count, what,
                       min == max ? "" : "at most ", max);
    return OG_OK;
}

static og_dtypes allowed_dtypes(const og_op_def *op, int index) {
    if (op->traits & (OG_TRAIT_CUSTOM | OG_TRAIT_MIXED_TYPES))
        return op->dtypes[0];
    if (op->listed_dtypes != NULL)
        return op->listed_dtypes[index];
    return index < OG_MAX_TYPED_INPUTS ? op->dtypes[index] : 0;
}

static og_status check_input_type(const og_node *node, int index, og_error *err) {
    og_dtype dtype = og_input_type(node, index)->dtype;
    if (node->op->traits & OG_TRAIT_CONTAINERS)
        dtype = og_element_dtype(dtype);
    const og_dtypes allowed = allowed_dtypes(node->op, index);
    if (allowed == 0 && dtype != og_element_dtype(og_input_type(node, 0)->dtype))
        return og_fail(err, OG_INVALID_GRAPH, "input %d is %s, but input 0 is %s", index,
                       og_dtype_name(dtype), og_dtype_name(og_input_type(node, 0)->dtype));
    if (allowed != 0 && !og_dtype_in(dtype, allowed))
        return og_fail(err, OG_INVALID_GRAPH, "input %d cannot be %s", index, og_dtype_name(dtype));
    return OG_OK;
}

static bool may_be_absent(const og_op_def *op, int index) {
    if (op->inputs.max == OG_VARIADIC)
        return index < 32 && (op->optional_inputs & OG_INPUT_BIT(index)) != 0;
    return index >= op->inputs.min;
}

static og_status check_ports(const og_node *node, og_error *err) {
    const og_op_def *op = node->op;
    const int input_count = node->input_count - node->capture_count;
    OG_TRY(check_count("inputs", input_count, op->inputs.min, op->inputs.max, err));
    OG_TRY(check_count("outputs", node->output_count, op->outputs.min, op->outputs.max, err));
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i].value == NULL && (i >= input_count || !may_be_absent(op, i)))
            return og_fail(err, OG_INVALID_GRAPH, "input %d is missing", i);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] == NULL && (i < op->outputs.min || op->outputs.max == OG_VARIADIC))
            return og_fail(err, OG_INVALID_GRAPH, "output %d is missing", i);
    return OG_OK;
}

og_status og_node_check(const og_node *node, og_error *err) {
    OG_TRY(check_ports(node, err));
    return og_attrs_check(node, err);
}

og_status og_node_infer_types(const og_node *node, og_type *out_types, og_error *err) {
    for (int i = 0; i < node->input_count; i++)
        if (og_input(node, i) != NULL)
            OG_TRY(check_input_type(node, i, err));
    for (int i = 0; i < node->output_count; i++)
        out_types[i] = (og_type){0};
    OG_TRY(node->op->infer(node, out_types, err));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            OG_TRY(og_type_check(&out_types[i], err));
    return OG_OK;
}

static og_status infer_node(og_graph *graph, og_node *node, og_error *err) {
    OG_TRY(og_node_check(node, err));
    og_type usual[OG_USUAL_OUTPUTS], *types = usual;
    if (node->output_count > OG_USUAL_OUTPUTS)
        types = OG_NEW(graph->arena, og_type, node->output_count);
    if (types == NULL)
        return og_fail_no_memory(err);
    OG_TRY(og_node_infer_types(node, types, err));
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == NULL)
            continue;
        const og_type *type = og_intern_type(graph, &types[i]);
        if (type == NULL)
            return og_fail_no_memory(err);
        node->outputs[i]->type = type;
    }
    return OG_OK;
}

og_status og_node_infer(og_graph *graph, og_node *node, og_error *err) {
    const og_status status = infer_node(graph, node, err);
    return status == OG_OK ? OG_OK : og_error_wrap(err, status, "%s", og_node_text(node).text);
}

og_dtype og_converted_dtype(const og_node *node, int index, og_dtype dtype) {
    const og_op_def *op = node->op;
    og_dtype wanted =
        node->compute_dtype ? node->compute_dtype : node->graph->options.compute_dtype;
    if (og_is_write(node))
        wanted = og_input_type(node, 0)->dtype;
    else if (op->view != NULL || (op->traits & (OG_TRAIT_OWN_TYPES | OG_TRAIT_READS_ONLY_TYPES)))
        return dtype;
    if (!og_dtype_is_float(wanted) || !og_dtype_is_float(dtype) || og_input(node, index) == NULL ||
        og_is_shape_input(node, index))
        return dtype;
    const og_dtypes allowed = allowed_dtypes(op, index);
    return og_dtype_in(wanted, allowed != 0 ? allowed : allowed_dtypes(op, 0)) ? wanted : dtype;
}

/* Ops that steer a run: branches, and writes to variables. */
#include "ops/family.h"

static const char *const branch_names[] = {"else_branch", "then_branch"};

static og_status check_branch(const og_node *node, const char *name, og_error *err) {
    const og_graph *branch = og_attr_get(node, name).graph;
    if (branch->inputs.count != (size_t)node->capture_count)
        return og_fail(err, OG_INVALID_GRAPH, "%s has %zu inputs, but the node passes it %d", name,
                       branch->inputs.count, node->capture_count);
    if (branch->outputs.count != (size_t)node->output_count)
        return og_fail(err, OG_INVALID_GRAPH, "%s has %zu outputs, but the node has %d", name,
                       branch->outputs.count, node->output_count);
    return OG_OK;
}

static const og_type *branch_output_type(const og_node *node, bool condition, int output) {
    const og_graph *branch = og_attr_get(node, branch_names[condition]).graph;
    return branch->outputs.items[output]->use.value->type;
}

/* What holds for both. */
static og_type common_type(const og_type *a, const og_type *b) {
    og_type type =
        og_type_unknown(a->dtype | b->dtype, a->rank == b->rank ? a->rank : OG_RANK_UNKNOWN);
    for (int axis = 0; axis < type.rank; axis++)
        if (a->dims[axis] == b->dims[axis])
            type.dims[axis] = a->dims[axis];
    return type;
}

/* Goes by the types that the branches had when they were last inferred; exact ones come only from
 * expanding. An output without a type is in a branch that is broken, and can only be a dead one. */
static og_status infer_if(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_single(node, 0, "the condition", err));
    for (int i = 0; i < 2; i++)
        OG_TRY(check_branch(node, branch_names[i], err));
    for (int i = 0; i < node->output_count; i++) {
        const og_type *a = branch_output_type(node, true, i),
                      *b = branch_output_type(node, false, i);
        if (a->dtype == OG_DTYPE_UNSET || b->dtype == OG_DTYPE_UNSET)
            outputs[i] = a->dtype == OG_DTYPE_UNSET ? *b : *a;
        else if (og_dtypes_agree(a->dtype, b->dtype))
            outputs[i] = common_type(a, b);
        else
            return og_fail(err, OG_INVALID_GRAPH,
                           "output %d is %s in then_branch, but %s in else_branch", i,
                           og_dtype_name(a->dtype), og_dtype_name(b->dtype));
    }
    return OG_OK;
}

static void expand_if(og_builder *b, const og_node *node, og_value **outputs) {
    const bool condition = og_load_int(og_input(node, 0)->data, OG_BOOL, 0);
    og_value **captures = og_build_alloc(b, (size_t)node->capture_count, sizeof(og_value *));
    if (captures == NULL)
        return;
    for (int i = 0; i < node->capture_count; i++)
        captures[i] = node->inputs[1 + i].value;
    og_build_graph(b, og_attr_get(node, branch_names[condition]).graph, captures, outputs);
    for (int i = 0; b->status == OG_OK && i < node->output_count; i++)
        if (!og_dtypes_agree(outputs[i]->type->dtype, og_output_type(node, i)->dtype))
            og_build_check(b, og_fail(b->err, OG_INVALID_GRAPH,
                                      "%s: the branches differ in the type of output %d",
                                      og_node_text(node).text, i));
}

static int count_results(const og_node *node) {
    return (int)og_attr_get(node, "then_branch").graph->outputs.count;
}

static const og_op_def if_else = {.name = "If",
                                  .inputs = {1, 1},
                                  .outputs = {1, OG_VARIADIC},
                                  .dtypes = {OG_DTYPES_BOOL},
                                  .attrs = {{"then_branch", OG_KIND_GRAPH, .required = true},
                                            {"else_branch", OG_KIND_GRAPH, .required = true}},
                                  .shape_inputs = OG_INPUT_BIT(0),
                                  .traits = OG_TRAIT_INLINE | OG_TRAIT_OWN_TYPES,
                                  .output_count = count_results,
                                  .infer = infer_if,
                                  .expand = expand_if};

static og_status infer_assign(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *variable = og_input_type(node, 0), *value = og_input_type(node, 1);
    if (og_shapes_conflict(variable, value))
        return og_fail(err, OG_INVALID_GRAPH, "the variable has shape %s, but its new value %s",
                       og_shape_text(variable).text, og_shape_text(value).text);
    outputs[0] = *variable;
    return OG_OK;
}

static const og_op_def assign = {OG_ROW("Assign", 2, 2), .dtypes = {OG_DTYPES_ALL},
                                 .traits = OG_TRAIT_EFFECT | OG_TRAIT_WRITES | OG_TRAIT_OWN_TYPES |
                                           OG_TRAIT_KEEPS_LAYOUT,
                                 .infer = infer_assign};

const og_op_entry og_control_ops[] = {{&if_else, 1}, {&assign}, {0}};

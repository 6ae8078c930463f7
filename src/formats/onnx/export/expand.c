/* Expanding one node in a graph of its own. */
#include "formats/onnx/export/trial.h"

#include "graph/change.h"

enum { MAX_EXPANSION_DEPTH = 32 };

static const char *find_obstacle(const og_node *node) {
    if (og_is_write(node))
        return "ONNX cannot write to a variable";
    if (og_export_expander(node) == NULL)
        return node->op->traits & OG_TRAIT_CUSTOM ? "it is a custom op without an expansion"
                                                  : "no standard ops give its results";
    return og_shape_inputs_known(node) ? NULL : "its shapes depend on values that only a run gives";
}

static bool has_open_inputs(const og_node *node) {
    for (int i = 0; i < node->input_count && !(node->op->traits & OG_TRAIT_INLINE); i++)
        if (node->inputs[i].value != NULL && !og_type_is_static(og_input_type(node, i)))
            return true;
    return false;
}

bool og_export_can_expand(const og_node *node) {
    return find_obstacle(node) == NULL && !has_open_inputs(node);
}

bool og_export_keeps(const void *exporter, const og_node *node) {
    return (node->op->traits & OG_TRAIT_INLINE) && !og_has_subgraphs(node) &&
           (og_export_needs_recipe(node) || !og_export_can_inline((og_exporter *)exporter, node));
}

bool og_trial_need(og_trial *t, bool succeeded) {
    if (!succeeded && t->b.status == OG_OK)
        t->b.status = og_fail_no_memory(&t->cause);
    return succeeded && t->b.status == OG_OK;
}

void og_trial_start(og_exporter *e, const og_node *node, og_trial *t) {
    og_builder *b = &t->b;
    *t = (og_trial){{og_ir_create(e->arena), &e->evaluator, .known = &t->known,
                     .keeps = og_export_keeps, .keeps_state = e, .err = &t->cause},
                    {.arena = e->arena},
                    *node};
    if (!og_trial_need(t, b->graph != NULL))
        return;
    b->graph->context = node->graph->root->context;
    t->node.inputs = og_build_alloc(b, (size_t)node->input_count, sizeof(og_use));
    t->node.outputs = og_build_alloc(b, (size_t)node->output_count, sizeof(og_value *));
    for (int i = 0; i < node->input_count && b->status == OG_OK; i++) {
        const og_value *given = node->inputs[i].value;
        og_value *input = og_ir_add_input(b->graph, given ? given->type : og_untyped, "input");
        if (og_trial_need(t, input != NULL) && given != NULL)
            t->node.inputs[i].value =
                og_is_shape_input(node, i) ? og_build_constant(b, given->type, given->data) : input;
    }
    for (int i = 0; i < node->output_count && b->status == OG_OK; i++) {
        og_value *result = node->outputs[i] != NULL ? og_build_alloc(b, 1, sizeof *result) : NULL;
        if (result != NULL)
            *result = *node->outputs[i];
        t->node.outputs[i] = result;
    }
}

void og_trial_finish(og_trial *t) {
    og_builder *b = &t->b;
    og_value **outputs = og_build_alloc(b, (size_t)t->node.output_count, sizeof(og_value *));
    og_type *types = og_build_alloc(b, (size_t)t->node.output_count, sizeof *types);
    /* One in a branch that is never taken may not have passed inference. */
    if (types == NULL || !og_build_check(b, og_node_infer_types(&t->node, types, b->err)))
        return;
    og_export_expander (&t->node)(b, &t->node, outputs);
    for (int i = 0; i < t->node.output_count && b->status == OG_OK; i++) {
        og_value *result = t->node.outputs[i] != NULL ? outputs[i] : og_build_scalar(b, OG_F32, 0);
        og_trial_need(t, result == NULL || og_ir_add_output(b->graph, result, NULL) != NULL);
    }
    og_ir_remove_dead_nodes(b->graph);
}

const og_graph *og_export_expand(og_exporter *e, const og_node *node, const char **out_obstacle) {
    *out_obstacle = e->expansion_depth < MAX_EXPANSION_DEPTH ? find_obstacle(node)
                                                             : "its expansion does not end";
    if (*out_obstacle != NULL || e->status != OG_OK)
        return NULL;
    og_trial trial, *t = &trial;
    og_trial_start(e, node, t);
    if (!og_export_need(e, t->b.status == OG_OK))
        return NULL;
    if (has_open_inputs(node))
        og_trial_finish_open(e, node, t);
    else
        og_trial_finish(t);
    if (og_export_need(e, t->b.status != OG_NO_MEMORY) && t->b.status != OG_OK)
        *out_obstacle = og_export_text(e, "%s", t->cause.message);
    return t->b.status == OG_OK && e->status == OG_OK ? t->b.graph : NULL;
}

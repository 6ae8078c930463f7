/* An op that ONNX lacks is expanded in a graph of its own, which becomes a function. That holds for
 * one set of attributes and shapes, so each set has its own function. */
#include "formats/onnx/export/exporter.h"

enum { MAX_EXPANSION_DEPTH = 32 };

/* Why the node cannot be expanded; NULL if it may be. */
static const char *find_obstacle(const og_node *node) {
    if (og_is_write(node))
        return "ONNX cannot write to a variable";
    if (og_export_expander(node) == NULL)
        return node->op->traits & OG_TRAIT_CUSTOM ? "it is a custom op without an expansion"
                                                  : "no standard ops give its results";
    if (!og_shape_inputs_known(node))
        return "its shapes depend on values that only a run gives";
    for (int i = 0; i < node->input_count && !(node->op->traits & OG_TRAIT_INLINE); i++)
        if (node->inputs[i].value != NULL && !og_type_is_static(og_input_type(node, i)))
            return "it can be said in standard ops only for fixed shapes";
    return NULL;
}

bool og_export_can_expand(const og_node *node) {
    return find_obstacle(node) == NULL;
}

/* The graph has an input and an output for each of the node's, absent ones included. */
static void build_expansion(og_builder *b, const og_node *node) {
    og_node *copy = og_build_alloc(b, 1, sizeof *copy);
    og_use *inputs = og_build_alloc(b, (size_t)node->input_count, sizeof *inputs);
    og_value **outputs = og_build_alloc(b, (size_t)node->output_count, sizeof(og_value *));
    if (outputs == NULL)
        return;
    *copy = *node;
    copy->inputs = inputs;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *given = node->inputs[i].value;
        og_value *input = og_ir_add_input(b->graph, given ? given->type : og_untyped, "input");
        if (!og_build_check(b, input != NULL ? OG_OK : og_fail_no_memory(b->err)))
            return;
        inputs[i].value = og_is_shape_input(node, i)
                              ? og_build_constant(b, given->type, given->data)
                          : given != NULL ? input
                                          : NULL;
    }
    if (b->status == OG_OK)
        og_export_expander(node)(b, copy, outputs);
    for (int i = 0; i < node->output_count && b->status == OG_OK; i++) {
        og_value *result = node->outputs[i] != NULL ? outputs[i] : og_build_scalar(b, OG_F32, 0);
        if (b->status == OG_OK && og_ir_add_output(b->graph, result, NULL) == NULL)
            b->status = og_fail_no_memory(b->err);
    }
    og_ir_remove_dead_nodes(b->graph);
}

/* NULL if the exporter has failed, or else with a reason in `*out_obstacle`. */
static og_graph *expand(og_exporter *e, const og_node *node, const char **out_obstacle) {
    *out_obstacle = e->expansion_depth < MAX_EXPANSION_DEPTH ? find_obstacle(node)
                                                             : "its expansion does not end";
    if (*out_obstacle != NULL)
        return NULL;
    og_error cause;
    og_map known = {.arena = e->arena};
    og_builder b = {og_ir_create(e->arena), &e->evaluator, .known = &known, .err = &cause};
    if (!og_export_need(e, b.graph != NULL))
        return NULL;
    b.graph->context = node->graph->root->context;
    build_expansion(&b, node);
    if (og_export_need(e, b.status != OG_NO_MEMORY) && b.status != OG_OK)
        *out_obstacle = og_export_text(e, "%s", cause.message);
    return b.status == OG_OK && e->status == OG_OK ? b.graph : NULL;
}

/* Gives the reason for which one of the nodes is opaque; NULL if none is. */
static const char *add_nodes(og_exporter *e, og_doc_body *body, const og_graph *expansion) {
    const char *outer = e->obstacle;
    e->obstacle = NULL;
    e->expansion_depth++;
    OG_FOR_NODES (node, expansion) {
        og_export_node(e, body, node);
    }
    e->expansion_depth--;
    const char *obstacle = e->obstacle;
    e->obstacle = outer;
    return obstacle;
}

/* Equal for nodes that one function computes. */
static og_key signature_of(const og_node *node) {
    og_key key = og_key_add_attrs(og_key_add((og_key){0}, (uintptr_t)node->op), node->attrs);
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        key = og_key_add_type(key, input != NULL ? input->type : og_untyped);
        if (og_is_shape_input(node, i) && input->data != NULL)
            key = og_key_add_bytes(key, input->data, og_type_bytes(input->type));
    }
    for (int i = 0; i < node->output_count; i++)
        key = og_key_add_type(key, node->outputs[i] != NULL ? og_output_type(node, i) : og_untyped);
    return og_key_add(key, (uint64_t)node->input_count);
}

typedef struct definition {
    og_doc_body function;
    const char *obstacle;
} definition;

static void define(og_exporter *e, const og_node *node, og_doc_node *call, definition *made) {
    const og_graph *expansion = expand(e, node, &made->obstacle);
    og_doc_body *function = &made->function;
    function->call = call;
    if (expansion == NULL)
        return;
    for (size_t i = 0; i < expansion->inputs.count; i++)
        og_export_input(e, function, expansion->inputs.items[i].value, NULL);
    made->obstacle = add_nodes(e, function, expansion);
    for (size_t i = 0; i < expansion->outputs.count; i++)
        og_export_output(e, function, expansion->outputs.items[i]->use.value);
    if (made->obstacle == NULL)
        og_export_function(e, function, call);
}

static const definition *definition_of(og_exporter *e, const og_node *node, og_doc_node *call) {
    const og_key signature = signature_of(node);
    definition *made = og_map_get(&e->functions, signature);
    if (made != NULL)
        return made;
    made = og_export_alloc(e, 1, sizeof *made);
    if (made == NULL)
        return NULL;
    define(e, node, call, made);
    return og_export_need(e, og_map_put(&e->functions, signature, made)) ? made : NULL;
}

const char *og_export_define_op(og_exporter *e, const og_node *node, og_doc_node *call) {
    const definition *made = definition_of(e, node, call);
    if (made == NULL)
        return NULL;
    call->op_type = made->function.call->op_type;
    return made->obstacle;
}

/* Whether the expansion, and those of its nodes, come to standard ops alone. */
static bool is_runnable(og_exporter *e, const og_graph *expansion) {
    bool runs = expansion != NULL;
    const char *obstacle;
    e->expansion_depth++;
    for (const og_node *node = runs ? expansion->first : NULL; runs && node; node = node->next)
        runs = og_export_is_standard(e, node) || is_runnable(e, expand(e, node, &obstacle));
    e->expansion_depth--;
    return runs;
}

bool og_export_inline(og_exporter *e, og_doc_body *body, const og_node *node) {
    const char *obstacle;
    const og_graph *expansion = expand(e, node, &obstacle);
    if (!is_runnable(e, expansion))
        return false;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = expansion->inputs.items[i].value;
        if (input->uses != NULL)
            og_export_capture(e, body, input, node->inputs[i].value);
    }
    /* A result is the node's own, unless something else already is. */
    const og_value **copied = og_export_alloc(e, (size_t)node->output_count, sizeof(og_value *));
    for (int i = 0; copied != NULL && i < node->output_count; i++) {
        const og_value *result = expansion->outputs.items[i]->use.value;
        if (node->outputs[i] != NULL && result->producer != NULL && result->output_uses == 1)
            og_export_alias(e, result, node->outputs[i]);
        else if (node->outputs[i] != NULL)
            copied[i] = result;
    }
    add_nodes(e, body, expansion);
    for (int i = 0; copied != NULL && i < node->output_count; i++)
        if (copied[i] != NULL)
            og_export_unary(e, body, "Identity", copied[i], node->outputs[i]);
    return true;
}

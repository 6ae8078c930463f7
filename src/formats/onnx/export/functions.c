/* The expansion of an op that ONNX lacks becomes a function. That holds for one set of attributes
 * and types, so each set has its own. */
#include "formats/onnx/export/exporter.h"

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
    const og_graph *expansion = og_export_expand(e, node, &made->obstacle);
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

static bool is_runnable(og_exporter *e, const og_graph *expansion) {
    bool runs = expansion != NULL;
    e->expansion_depth++;
    for (const og_node *node = runs ? expansion->first : NULL; runs && node; node = node->next)
        runs = og_export_is_standard(e, node) || og_export_can_inline(e, node);
    e->expansion_depth--;
    return runs;
}

bool og_export_can_inline(og_exporter *e, const og_node *node) {
    const char *obstacle;
    return is_runnable(e, og_export_expand(e, node, &obstacle));
}

bool og_export_inline(og_exporter *e, og_doc_body *body, const og_node *node) {
    const char *obstacle;
    const og_graph *expansion = og_export_expand(e, node, &obstacle);
    if (!is_runnable(e, expansion) || node->output_count == 0)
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

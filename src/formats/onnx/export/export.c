/* A document, and the nodes in it. */
#include "formats/onnx/export/exporter.h"

#include "base/arith.h"
#include "graph/change.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

bool og_export_check(og_exporter *e, og_status status) {
    if (e->status == OG_OK)
        e->status = status;
    return e->status == OG_OK;
}

bool og_export_need(og_exporter *e, bool succeeded) {
    if (!succeeded && e->status == OG_OK)
        e->status = og_fail_no_memory(e->err);
    return succeeded && e->status == OG_OK;
}

void *og_export_alloc(og_exporter *e, size_t count, size_t item_size) {
    void *items = og_arena_alloc(e->arena, count, item_size);
    return og_export_need(e, items != NULL) ? items : NULL;
}

const char *og_export_text(og_exporter *e, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = og_export_alloc(e, size, 1);
    va_start(arguments, format);
    if (text != NULL)
        vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void og_export_note(og_exporter *e, og_doc_notes *notes, const char *key, const char *value) {
    (void)OG_EXPORT_PUSH(e, &notes->metadata_props, (og_onnx_entry){key, value});
}

void og_export_attribute(og_exporter *e, og_doc_node *node, og_attr attr) {
    (void)OG_EXPORT_PUSH(e, &node->attributes, (og_doc_attribute){attr});
}

static void import_domain(og_exporter *e, const char *domain) {
    og_document *document = &e->document;
    for (size_t i = 0; i < document->opset_imports.count; i++)
        if (strcmp(document->opset_imports.items[i].domain, domain) == 0)
            return;
    (void)OG_EXPORT_PUSH(e, &document->opset_imports, (og_onnx_opset){domain, 1});
}

static og_doc_node *append(og_exporter *e, og_doc_body *body, og_doc_node *node) {
    if (!OG_EXPORT_PUSH(e, &body->nodes, node))
        return NULL;
    if (node->domain != NULL)
        import_domain(e, node->domain);
    return e->status == OG_OK ? node : NULL;
}

og_doc_node *og_export_append(og_exporter *e, og_doc_body *body, const char *domain,
                              const char *op_type) {
    og_doc_node *node = og_export_alloc(e, 1, sizeof *node);
    if (node != NULL)
        *node = (og_doc_node){.op_type = op_type, .domain = domain};
    return append(e, body, node);
}

/* ONNX Runtime forgets the overload of a call inside a function. So a name that is taken gets a
 * number and a dot before it instead, which Netron leaves out of a box's title. */
void og_export_function(og_exporter *e, og_doc_body *function, og_doc_node *call) {
    if (!OG_EXPORT_PUSH(e, &e->document.functions, function))
        return;
    const og_key key = og_key_add_text(og_key_of_text(call->domain), call->op_type);
    if (og_map_get(&e->functions, key) != NULL)
        call->op_type = og_export_text(e, "%zu.%s", ++e->renamed_functions, call->op_type);
    og_export_need(e, og_map_put(&e->functions, key, function));
    function->name = call->op_type;
    function->call = call;
}

og_doc_body *og_export_box(og_exporter *e, og_doc_body *outer, const char *title) {
    og_doc_body *box = og_export_alloc(e, 1, sizeof *box);
    og_export_function(e, box, og_export_append(e, outer, OG_ONNX_OWN_DOMAIN ".group", title));
    if (e->status != OG_OK)
        return NULL;
    box->outer = outer;
    return box;
}

/* Its last inputs are the node's captures, which ONNX reads from outside by name. */
static void add_subgraph(og_exporter *e, og_doc_body *outer, const og_node *node,
                         const og_attr *attr, og_doc_node *spelled) {
    const og_graph *graph = attr->value.graph;
    og_doc_body *body = og_export_alloc(e, 1, sizeof *body);
    if (!OG_EXPORT_PUSH(e, &spelled->attributes, (og_doc_attribute){*attr, body}))
        return;
    const char *name = graph->options.name;
    *body = (og_doc_body){name != NULL && name[0] != '\0' ? name : attr->name, .outer = outer};
    const size_t own_count = graph->inputs.count - (size_t)node->capture_count;
    const og_use *captures = node->inputs + node->input_count - node->capture_count;
    og_export_forget(e, graph);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const og_graph_input *input = &graph->inputs.items[i];
        if (i < own_count)
            og_export_input(e, body, input->value, input->fallback);
        else
            og_export_capture(e, outer, input->value, captures[i - own_count].value);
    }
    OG_FOR_NODES (inner, graph) {
        og_export_node(e, body, inner);
    }
    for (size_t i = 0; i < graph->outputs.count; i++)
        og_export_output(e, body, graph->outputs.items[i]->use.value);
}

static void warn_opaque(og_exporter *e, const og_node *node, og_doc_node *opaque,
                        const char *reason) {
    opaque->notes.doc_string = og_export_text(e, "Not runnable: %s.", reason);
    if (e->expansion_depth > 0) {
        e->obstacle = reason;
        return;
    }
    const char *message =
        og_export_text(e, "%s is written as an opaque node, which other runtimes cannot run: %s",
                       og_node_text(node).text, reason);
    if (message != NULL && e->options.warn != NULL)
        e->options.warn(e->options.warn_state, message);
}

/* Whether the op infers its results' types without anything being declared of them. */
static bool infers_results(og_exporter *e, const og_node *node) {
    og_node bare = *node;
    og_value undeclared = {.type = og_untyped, .declared = og_untyped};
    og_type *types = og_export_alloc(e, (size_t)node->output_count, sizeof *types);
    bare.outputs = og_export_alloc(e, (size_t)node->output_count, sizeof(og_value *));
    for (int i = 0; bare.outputs != NULL && i < node->output_count; i++)
        bare.outputs[i] = node->outputs[i] != NULL ? &undeclared : NULL;
    bool infers = bare.outputs != NULL && og_node_infer_types(&bare, types, NULL) == OG_OK;
    for (int i = 0; infers && i < node->output_count; i++)
        infers = node->outputs[i] == NULL || og_same_type(&types[i], og_output_type(node, i));
    return infers;
}

static void add_result_types(og_exporter *e, const og_node *node, og_doc_node *call) {
    og_doc_attribute listed = {{OG_ONNX_RESULT_TYPES}};
    for (int i = 0; i < node->output_count; i++)
        (void)OG_EXPORT_PUSH(e, &listed.types,
                             node->outputs[i] != NULL ? og_output_type(node, i) : og_untyped);
    (void)OG_EXPORT_PUSH(e, &call->attributes, listed);
}

static void spell_own(og_exporter *e, const og_node *node, og_doc_node *call) {
    call->domain = OG_ONNX_OWN_DOMAIN;
    call->op_type = node->op->name;
    for (int i = 0; i < node->attrs.count; i++)
        if (node->attrs.items[i].kind != OG_KIND_GRAPH)
            og_export_attribute(e, call, node->attrs.items[i]);
    if (!infers_results(e, node))
        add_result_types(e, node, call);
    const char *obstacle = og_export_define_op(e, node, call);
    if (obstacle != NULL)
        warn_opaque(e, node, call, obstacle);
}

bool og_export_shows_subgraphs(const og_node *node) {
    return og_has_subgraphs(node) && !(node->op->traits & OG_TRAIT_INTERNAL);
}

static og_doc_node *named_after(og_exporter *e, const og_node *node, og_doc_node *added) {
    if (node->name != NULL && node->name[0] != '\0')
        added->name = og_export_node_name(e, node->name);
    return e->status == OG_OK ? added : NULL;
}

/* For a node whose values have the types that its op takes and gives. */
static og_doc_node *add_node(og_exporter *e, og_doc_body *body, const og_node *node) {
    const bool has_spelling = og_export_can_spell(e, node);
    const bool nests = og_export_shows_subgraphs(node);
    if (og_export_prefers_inline(e, node) && og_export_inline(e, body, node))
        return e->status == OG_OK ? named_after(e, node, body->nodes.items[body->nodes.count - 1])
                                  : NULL;
    og_doc_node *added = og_export_alloc(e, 1, sizeof *added);
    if (added == NULL)
        return NULL;
    for (int i = 0; i < node->input_count - (nests ? node->capture_count : 0); i++)
        (void)OG_EXPORT_PUSH(e, &added->inputs, og_export_read(e, body, node->inputs[i].value));
    if (has_spelling)
        og_export_spell(e, body, node, added);
    else
        spell_own(e, node, added);
    for (int i = 0; i < node->attrs.count && nests; i++)
        if (node->attrs.items[i].kind == OG_KIND_GRAPH)
            add_subgraph(e, body, node, &node->attrs.items[i], added);
    for (int i = 0; i < node->output_count; i++)
        (void)OG_EXPORT_PUSH(e, &added->outputs, og_export_define(e, body, node->outputs[i]));
    return append(e, body, named_after(e, node, added));
}

/* Like `value`, in another element type. */
static og_value *retyped(og_exporter *e, const og_value *value, og_dtype dtype) {
    og_type type = *value->type;
    type.dtype = dtype;
    og_value *other = og_export_temporary(e, &type);
    if (other == NULL)
        return NULL;
    other->declared = value->declared;
    other->name = og_export_text(e, "%s_as_%s", value->name != NULL ? value->name : "value",
                                 og_dtype_name(dtype));
    return other;
}

og_doc_node *og_export_unary(og_exporter *e, og_doc_body *body, const char *op_type,
                             const og_value *x, const og_value *y) {
    const char *input = og_export_read(e, body, x);
    og_doc_node *node = og_export_append(e, body, NULL, op_type);
    if (OG_EXPORT_PUSH(e, &node->inputs, input))
        (void)OG_EXPORT_PUSH(e, &node->outputs, og_export_define(e, body, y));
    return e->status == OG_OK ? node : NULL;
}

static void add_cast(og_exporter *e, og_doc_body *body, const og_value *from, const og_value *to) {
    og_doc_node *cast = to != NULL ? og_export_unary(e, body, "Cast", from, to) : NULL;
    if (cast != NULL)
        og_export_attribute(e, cast, (og_attr)OG_INT_ATTR("to", to->type->dtype));
}

/* The node as its op sees it, after the Casts that a user's graph leaves implicit. */
static og_node *convert_inputs(og_exporter *e, og_doc_body *body, const og_node *node) {
    og_node *seen = og_export_alloc(e, 1, sizeof *seen);
    og_use *inputs = og_export_alloc(e, (size_t)node->input_count, sizeof *inputs);
    og_value **outputs = og_export_alloc(e, (size_t)node->output_count, sizeof(og_value *));
    if (outputs == NULL)
        return NULL;
    *seen = *node;
    seen->inputs = inputs;
    seen->outputs = outputs;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *given = inputs[i].value = node->inputs[i].value;
        const og_dtype dtype = given != NULL ? og_converted_dtype(node, i, given->type->dtype) : 0;
        if (given != NULL && dtype != given->type->dtype)
            add_cast(e, body, given, inputs[i].value = retyped(e, given, dtype));
    }
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = node->outputs[i];
    return e->status == OG_OK ? seen : NULL;
}

/* Gives it results of the types that its op computes. A node of a dead branch may have none. */
static void restore_result_types(og_exporter *e, og_node *seen) {
    og_type usual[OG_USUAL_OUTPUTS], *types = usual;
    if (seen->output_count > OG_USUAL_OUTPUTS)
        types = og_export_alloc(e, (size_t)seen->output_count, sizeof *types);
    if (types == NULL || og_node_infer_types(seen, types, NULL) != OG_OK)
        return;
    for (int i = 0; i < seen->output_count; i++)
        if (seen->outputs[i] != NULL && types[i].dtype != og_output_type(seen, i)->dtype)
            seen->outputs[i] = retyped(e, seen->outputs[i], types[i].dtype);
}

og_doc_node *og_export_node(og_exporter *e, og_doc_body *body, const og_node *node) {
    if (e->status != OG_OK)
        return NULL;
    if (node->graph->editor == NULL)
        return add_node(e, body, node);
    og_node *seen = convert_inputs(e, body, node);
    if (seen == NULL)
        return NULL;
    restore_result_types(e, seen);
    og_doc_node *added = e->status == OG_OK ? add_node(e, body, seen) : NULL;
    for (int i = 0; added != NULL && i < node->output_count; i++)
        if (seen->outputs[i] != node->outputs[i])
            add_cast(e, body, seen->outputs[i], node->outputs[i]);
    return e->status == OG_OK ? added : NULL;
}

/* Gives the opset that the model came in; 0 if it names none. */
static int64_t add_metadata(og_exporter *e, const og_graph_options *options) {
    og_document *model = &e->document;
    int64_t opset = 0;
    for (size_t i = 0; i < options->metadata_count; i++) {
        const char *key = options->metadata[i].key, *value = options->metadata[i].value;
        if (strcmp(key, "onnx.opset") == 0)
            opset = strtoll(value, NULL, 10);
        else if (strcmp(key, "onnx.model_version") == 0)
            model->model_version = strtoll(value, NULL, 10);
        else if (strcmp(key, "onnx.domain") == 0)
            model->domain = value;
        else if (strcmp(key, "onnx.doc_string") == 0)
            model->notes.doc_string = value;
        else if (strcmp(key, "onnx.graph.doc_string") == 0)
            model->graph.notes.doc_string = value;
        else if (strcmp(key, "onnx.producer_name") == 0)
            model->producer_name = value;
        else
            og_export_note(e, &model->notes, key, value);
    }
    if (strcmp(model->producer_name, "opgraph") != 0)
        model->producer_version = NULL;
    return opset;
}

/* The one that the opset came with, but at least 10, for functions' overloads and nodes' metadata.
 */
static int64_t ir_version_for(int opset) {
    return opset >= 28 ? 14 : og_clamp(opset - 12, 10, 13);
}

void og_export_begin(og_exporter *e, og_arena *arena, const og_graph *graph,
                     const og_export_options *options, og_error *err) {
    *e = (og_exporter){{arena, .producer_name = "opgraph", .producer_version = OG_VERSION,
                        .most_bytes = OG_DOC_MOST_BYTES},
                       .err = err,
                       .arena = arena,
                       .graph = graph,
                       .options = *options};
    e->evaluator.kept.arena = e->values.arena = e->names.arena = arena;
    e->rows.arena = e->functions.arena = arena;
    og_document *document = &e->document;
    const og_graph *source = options->source != NULL ? options->source : graph;
    const char *name = source->options.name;
    document->symbols =
        (og_strings){source->root->symbols.items, (int64_t)source->root->symbols.count};
    document->graph.name = name != NULL && name[0] != '\0' ? name : "graph";
    e->opset = og_export_choose_opset(e, graph, add_metadata(e, &source->options));
    document->ir_version = ir_version_for(e->opset);
    (void)OG_EXPORT_PUSH(e, &document->opset_imports, (og_onnx_opset){"", e->opset});
    og_export_claim_names(e);
    for (size_t i = 0; i < graph->inputs.count; i++)
        og_export_input(e, &document->graph, graph->inputs.items[i].value,
                        graph->inputs.items[i].fallback);
}

og_status og_export_end(og_exporter *e) {
    for (size_t i = 0; i < e->graph->outputs.count; i++)
        og_export_port(e, e->graph->outputs.items[i]);
    return e->status;
}

og_status og_onnx_export(const og_graph *graph, const og_export_options *options, og_format format,
                         og_target *target, og_error *err) {
    og_arena arena = {graph->arena->allocator};
    og_exporter e;
    og_export_begin(&e, &arena, graph, options, err);
    OG_FOR_NODES (node, graph) {
        if (!og_node_is_constant(node))
            og_export_node(&e, &e.document.graph, node);
    }
    og_status status = og_export_end(&e);
    if (status == OG_OK)
        status = og_document_write(&e.document, format, target, err);
    og_arena_release(&arena);
    return status;
}

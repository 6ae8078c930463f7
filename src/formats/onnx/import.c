/* Turns a decoded model's names into links. A graph's names are all defined before any is read, so
 * its nodes may come in any order. */
#include "formats/onnx/import.h"

#include "formats/onnx/importer.h"

#include <string.h>

enum { FIRST_IR_WITH_OPSETS = 3, FIRST_IR_WITH_DEFAULTS = 4 };

/* What all the subgraphs of one node read from the graph around it. */
typedef struct closure {
    struct scope *outer;
    OG_ARRAY(og_value *) values;
    og_map positions; /* in `values`, by name */
} closure;

typedef struct scope {
    og_graph *graph;
    og_map values;    /* by name */
    closure *closure; /* NULL for the model's own graph */
    size_t own_inputs;
} scope;

/* A copy that lives as long as the graph; NULL if there is no memory. */
static const char *keep(const og_importer *im, const char *name) {
    return og_arena_string(im->root->arena, name, strlen(name));
}

static og_value *find_local(const scope *s, const char *name) {
    return og_map_get(&s->values, og_key_of_text(name));
}

/* `value` is NULL if there was no memory for it. */
static og_status define(og_importer *im, scope *s, const char *name, og_value *value) {
    const og_value *earlier = find_local(s, name);
    if (name[0] == '\0')
        return og_fail(im->err, OG_INVALID_GRAPH, "has no name");
    if (earlier != NULL)
        return og_fail(im->err, OG_INVALID_GRAPH, "'%s' is defined twice, first by %s", name,
                       earlier->producer != NULL ? og_node_text(earlier->producer).text
                                                 : "an input or an initializer");
    if (value == NULL || (value->name = keep(im, name)) == NULL ||
        !og_map_put(&s->values, og_key_of_text(name), value))
        return og_fail_no_memory(im->err);
    return OG_OK;
}

/* Gives a subgraph an input for each value that its node has captured so far. */
static og_status mirror_captures(og_importer *im, scope *s) {
    for (size_t i = s->graph->inputs.count - s->own_inputs; i < s->closure->values.count; i++)
        if (og_ir_add_input(s->graph, og_untyped, s->closure->values.items[i]->name) == NULL)
            return og_fail_no_memory(im->err);
    return OG_OK;
}

/* The innermost definition wins. One further out is captured by each node on the way in. */
static og_status resolve(og_importer *im, scope *s, const char *name, og_value **out_value) {
    *out_value = find_local(s, name);
    if (*out_value != NULL)
        return OG_OK;
    closure *c = s->closure;
    if (c == NULL)
        return og_fail(im->err, OG_INVALID_GRAPH,
                       "'%s' is not defined by any input, initializer or node", name);
    size_t *position = og_map_get(&c->positions, og_key_of_text(name));
    if (position == NULL) {
        og_value *outer;
        OG_TRY(resolve(im, c->outer, name, &outer));
        position = og_arena_copy(&im->scratch, &c->values.count, 1, sizeof *position);
        if (position == NULL || !OG_PUSH(&im->scratch, &c->values, outer) ||
            !og_map_put(&c->positions, og_key_of_text(name), position))
            return og_fail_no_memory(im->err);
    }
    OG_TRY(mirror_captures(im, s));
    *out_value = s->graph->inputs.items[s->own_inputs + *position].value;
    return OG_OK;
}

static og_status place_failure(og_importer *im, og_status status, const char *what,
                               const char *name) {
    return status == OG_OK ? OG_OK : og_error_wrap(im->err, status, "%s '%.300s'", what, name);
}

/* The initializers of one graph, by name, until its inputs have taken their defaults. */
typedef struct initializers {
    og_map literals;
    og_onnx_names names;
} initializers;

static og_status note_initializer(og_importer *im, initializers *all, const char *name,
                                  const og_literal *literal) {
    if (og_map_get(&all->literals, og_key_of_text(name)) != NULL)
        return og_fail(im->err, OG_INVALID_GRAPH, "initializer '%s' is defined twice", name);
    if (!og_map_put(&all->literals, og_key_of_text(name), (void *)literal) ||
        !OG_PUSH(&im->scratch, &all->names, name))
        return og_fail_no_memory(im->err);
    return OG_OK;
}

static og_status read_initializers(og_importer *im, const og_onnx_graph *source,
                                   initializers *all) {
    const og_literal *literal = NULL;
    for (size_t i = 0; i < source->initializers.count; i++) {
        const og_onnx_tensor *tensor = &source->initializers.items[i];
        OG_TRY(place_failure(im, og_onnx_read_tensor(im, tensor, &literal), "initializer",
                             tensor->name));
        OG_TRY(note_initializer(im, all, tensor->name, literal));
    }
    for (size_t i = 0; i < source->sparse_initializers.count; i++) {
        const og_onnx_sparse_tensor *tensor = &source->sparse_initializers.items[i];
        const char *name = tensor->values != NULL ? tensor->values->name : "";
        OG_TRY(place_failure(im, og_onnx_read_sparse_tensor(im, tensor, &literal), "initializer",
                             name));
        OG_TRY(note_initializer(im, all, name, literal));
    }
    return OG_OK;
}

static og_status check_default(og_importer *im, const og_type *declared, const og_type *given) {
    if (declared->dtype != given->dtype || og_shapes_conflict(declared, given))
        return og_fail(im->err, OG_INVALID_GRAPH,
                       "is declared as %s %s, but its initializer is %s %s",
                       og_dtype_name(declared->dtype), og_shape_text(declared).text,
                       og_dtype_name(given->dtype), og_shape_text(given).text);
    return OG_OK;
}

static og_status import_input(og_importer *im, scope *s, const og_onnx_value_info *source,
                              const og_literal *fallback) {
    og_type type;
    OG_TRY(og_onnx_read_type(im, source->type, &type));
    if (type.dtype == OG_DTYPE_UNSET && fallback == NULL && s->graph == im->root)
        return og_fail(im->err, OG_INVALID_GRAPH, "has no element type");
    if (type.dtype == OG_DTYPE_UNSET && fallback != NULL)
        type.dtype = fallback->type.dtype;
    if (fallback != NULL)
        OG_TRY(check_default(im, &type, &fallback->type));
    OG_TRY(define(im, s, source->name, og_ir_add_input(s->graph, &type, NULL)));
    s->graph->inputs.items[s->own_inputs++].fallback = fallback;
    return OG_OK;
}

/* An initializer that is also listed as an input is that input's default, but in the first IR
 * versions, where all had to be listed, it is a constant like the others. */
static og_status import_sources(og_importer *im, scope *s, const og_onnx_graph *source) {
    initializers all = {{.arena = &im->scratch}};
    OG_TRY(read_initializers(im, source, &all));
    for (size_t i = 0; i < source->inputs.count; i++) {
        const og_onnx_value_info *input = &source->inputs.items[i];
        const og_literal *fallback = og_map_get(&all.literals, og_key_of_text(input->name));
        if (fallback == NULL || im->ir_version >= FIRST_IR_WITH_DEFAULTS)
            OG_TRY(place_failure(im, import_input(im, s, input, fallback), "input", input->name));
    }
    for (size_t i = 0; i < all.names.count; i++) {
        const char *name = all.names.items[i];
        if (find_local(s, name) != NULL)
            continue;
        og_value *constant =
            og_ir_add_constant(s->graph, og_map_get(&all.literals, og_key_of_text(name)), NULL);
        OG_TRY(place_failure(im, define(im, s, name, constant), "initializer", name));
    }
    return OG_OK;
}

/* Makes the node with its outputs. Its inputs wait until its subgraphs have shown their number. */
static og_status declare_node(og_importer *im, scope *s, const og_onnx_node *source,
                              size_t position) {
    if (source->inputs.count > OG_MAX_PORTS || source->outputs.count > OG_MAX_PORTS)
        return og_fail(im->err, OG_UNSUPPORTED, "node %zu has too many inputs or outputs",
                       position);
    og_node *node = og_ir_add_node(s->graph, og_onnx_entry_of(im, source)->op, OG_NO_ATTRS, 0,
                                   (int)source->outputs.count, NULL);
    if (node == NULL || (source->name[0] != '\0' && (node->name = keep(im, source->name)) == NULL))
        return og_fail_no_memory(im->err);
    node->id.number = position;
    node->has_id = true;
    for (int i = 0; i < node->output_count; i++) {
        const char *name = source->outputs.items[i];
        if (name[0] == '\0')
            continue;
        og_value *value = og_ir_add_value(s->graph, og_untyped, NULL);
        const og_status status = define(im, s, name, value);
        if (status != OG_OK)
            return og_error_wrap(im->err, status, "%s", og_node_text(node).text);
        og_ir_set_output(node, i, value);
    }
    return OG_OK;
}

static og_status import_graph(og_importer *im, scope *s, const og_onnx_graph *source);

static og_status import_attributes(og_importer *im, const og_onnx_node *source, og_node *node,
                                   closure *captured) {
    const size_t count = source->attributes.count;
    og_attr *attrs = OG_NEW(im->root->arena, og_attr, count);
    OG_ARRAY(scope) subgraphs = {0};
    if (attrs == NULL)
        return og_fail_no_memory(im->err);
    node->attrs.items = attrs;
    for (size_t i = 0; i < count; i++) {
        const og_onnx_attribute *given = &source->attributes.items[i];
        if (og_onnx_is_result_types(source, given)) {
            OG_TRY(og_onnx_declare_results(im, given, node));
            continue;
        }
        og_attr *attr = &attrs[node->attrs.count];
        OG_TRY(og_onnx_read_attribute(im, og_onnx_entry_of(im, source), given, attr));
        if (attr->name == NULL)
            continue;
        if (og_attr_find(node, attr->name) != NULL)
            return og_fail(im->err, OG_INVALID_GRAPH, "attribute '%s' is given twice", attr->name);
        node->attrs.count++;
        if (attr->kind != OG_KIND_GRAPH)
            continue;
        const scope inner = {og_ir_create_subgraph(im->root), {.arena = &im->scratch}, captured};
        if (inner.graph == NULL || !OG_PUSH(&im->scratch, &subgraphs, inner))
            return og_fail_no_memory(im->err);
        attr->value.graph = inner.graph;
        const og_status status = import_graph(im, &subgraphs.items[subgraphs.count - 1], given->g);
        if (status != OG_OK)
            return og_error_wrap(im->err, status, "%s", attr->name);
    }
    for (size_t i = 0; i < subgraphs.count; i++)
        OG_TRY(mirror_captures(im, &subgraphs.items[i]));
    return OG_OK;
}

static og_status link_node(og_importer *im, scope *s, const og_onnx_node *source, og_node *node) {
    closure captured = {s, .positions = {.arena = &im->scratch}};
    OG_TRY(import_attributes(im, source, node, &captured));
    const int own = (int)source->inputs.count;
    if (!og_ir_add_ports(s->graph, node, own, (int)captured.values.count))
        return og_fail_no_memory(im->err);
    for (int i = 0; i < own; i++) {
        const char *name = source->inputs.items[i];
        og_value *value = NULL;
        const og_status status = name[0] != '\0' ? resolve(im, s, name, &value) : OG_OK;
        if (status != OG_OK)
            return og_error_wrap(im->err, status, "input %d", i);
        og_use_set(&node->inputs[i], value);
    }
    for (size_t i = 0; i < captured.values.count; i++)
        og_use_set(&node->inputs[(size_t)own + i], captured.values.items[i]);
    return OG_OK;
}

static og_status import_output(og_importer *im, scope *s, const og_onnx_value_info *source) {
    og_value *value;
    OG_TRY(resolve(im, s, source->name, &value));
    og_graph_output *output = og_ir_add_output(s->graph, value, NULL);
    og_type declared;
    OG_TRY(og_onnx_read_type(im, source->type, &declared));
    declared.dtype = OG_DTYPE_UNSET;
    if (output == NULL || (output->hint = og_intern_type(s->graph, &declared)) == NULL)
        return og_fail_no_memory(im->err);
    return OG_OK;
}

static og_status import_graph(og_importer *im, scope *s, const og_onnx_graph *source) {
    if (source->name[0] != '\0' && (s->graph->options.name = keep(im, source->name)) == NULL)
        return og_fail_no_memory(im->err);
    OG_TRY(import_sources(im, s, source));
    for (size_t i = 0; i < source->nodes.count; i++)
        OG_TRY(declare_node(im, s, &source->nodes.items[i], i));
    OG_FOR_NODES (node, s->graph) {
        const og_status status = link_node(im, s, &source->nodes.items[node->id.number], node);
        if (status != OG_OK)
            return og_error_wrap(im->err, status, "%s", og_node_text(node).text);
    }
    for (size_t i = 0; i < source->outputs.count; i++) {
        const og_onnx_value_info *output = &source->outputs.items[i];
        OG_TRY(place_failure(im, import_output(im, s, output), "output", output->name));
    }
    return og_ir_sort(s->graph, im->err);
}

/* 0 if none is named. */
static int64_t listed_opset(const og_onnx_opsets *imports) {
    int64_t opset = 0;
    for (size_t i = 0; i < imports->count; i++)
        if (og_onnx_is_default_domain(imports->items[i].domain))
            opset = og_max(opset, imports->items[i].version);
    return opset;
}

/* A function's ops must mean the same in its own opset as in the model's, which may name none. */
static int64_t default_opset(const og_onnx_model *model) {
    if (model->ir_version < FIRST_IR_WITH_OPSETS && model->opset_imports.count == 0)
        return 1;
    const int64_t own = listed_opset(&model->opset_imports);
    int64_t newest = 0;
    for (size_t i = 0; i < model->functions.count; i++)
        newest = og_max(newest, listed_opset(&model->functions.items[i].opset_imports));
    return own != 0 ? own : newest;
}

static og_status check_outputs(og_importer *im, const og_onnx_graph *source) {
    if (source->outputs.count == 0)
        return og_fail(im->err, OG_INVALID_GRAPH, "the graph has no outputs");
    for (size_t i = 0; i < source->outputs.count; i++) {
        const og_value *value = im->root->outputs.items[i]->use.value;
        og_type declared;
        OG_TRY(og_onnx_read_type(im, source->outputs.items[i].type, &declared));
        if (declared.dtype != OG_DTYPE_UNSET &&
            !og_dtypes_agree(declared.dtype, value->type->dtype))
            return og_fail(
                im->err, OG_INVALID_GRAPH, "output '%s' is declared as %s, but %s gives %s",
                value->name, og_dtype_name(declared.dtype),
                value->producer != NULL ? og_node_text(value->producer).text : "its source",
                og_dtype_name(value->type->dtype));
    }
    return OG_OK;
}

static og_status import_model(og_importer *im, og_bytes file) {
    og_onnx_model model;
    OG_TRY(og_onnx_decode(&im->scratch, file, &model, im->err));
    im->ir_version = model.ir_version;
    im->opset = default_opset(&model);
    OG_TRY(og_onnx_inline_functions(im, &model));
    OG_TRY(og_onnx_find_ops(im, model.graph));
    scope outermost = {im->root, {.arena = &im->scratch}};
    OG_TRY(import_graph(im, &outermost, model.graph));
    OG_TRY(og_onnx_restore_variables(im));
    OG_TRY(og_onnx_read_metadata(im, &model));
    OG_TRY(og_adopt_and_infer(im->root, im->err));
    return check_outputs(im, model.graph);
}

og_status og_onnx_import(og_graph *graph, og_bytes model, const char *path, og_error *err) {
    og_importer im = {.root = graph,
                      .storage = og_own_storage(graph),
                      .scratch = {.allocator = graph->arena->allocator},
                      .path = path,
                      .err = err};
    im.entries.arena = im.files.arena = &im.scratch;
    const og_status status = im.storage != NULL ? import_model(&im, model) : og_fail_no_memory(err);
    og_arena_release(&im.scratch);
    return status;
}

/* Naming values, and bringing them to the bodies that read them. */
#include "formats/onnx/export/exporter.h"

#include "base/text.h"
#include "formats/native/sink.h"

#include <string.h>

typedef struct known_value {
    og_doc_value info;       /* first, so that the one leads to the other */
    const og_value *value;   /* the first that it stood for */
    og_doc_body *home;       /* where it is produced; NULL until then */
    bool is_result, is_port; /* of a node; of the model */
} known_value;

/* What the keys of the exporter's maps are about. */
enum { VALUE, CONSTANT, SOURCE_CONSTANT, READABLE, OUTPUT, VALUE_NAME, NODE_NAME };

static og_key key_of(int subject, const void *first, const void *second) {
    const og_key key = og_key_add((og_key){0}, (uint64_t)subject);
    return og_key_add(og_key_add(key, (uintptr_t)first), (uintptr_t)second);
}

static og_key constant_key(int subject, const og_doc_body *body, const og_value *value) {
    return og_key_add_type(og_key_add_key(key_of(subject, body, NULL), value->key), value->type);
}

static bool remember(og_exporter *e, og_map *map, og_key key, const void *item) {
    return e->status == OG_OK && og_export_need(e, og_map_put(map, key, (void *)item));
}

/* `wanted`, or else that with the first suffix that is free. A name leads to the last suffix that
 * was tried for it. */
static const char *take_name(og_exporter *e, int subject, const char *wanted) {
    const char *name = wanted = wanted != NULL ? og_as_utf8(e->arena, wanted) : NULL;
    size_t *own_suffix = og_export_alloc(e, 1, sizeof *own_suffix);
    if (!og_export_need(e, wanted != NULL))
        return NULL;
    const og_key start = key_of(subject, NULL, NULL);
    size_t *suffix = og_map_get(&e->names, og_key_add_text(start, wanted));
    while (name != NULL && og_map_get(&e->names, og_key_add_text(start, name)) != NULL)
        name = og_export_text(e, "%s_%zu", wanted, ++*suffix);
    return name != NULL && remember(e, &e->names, og_key_add_text(start, name), own_suffix) ? name
                                                                                            : NULL;
}

const char *og_export_node_name(og_exporter *e, const char *wanted) {
    return take_name(e, NODE_NAME, wanted);
}

static bool has_text(const char *name) {
    return name != NULL && name[0] != '\0';
}

/* A user's value goes by its uid where a session's port would. */
static const char *wanted_name(og_exporter *e, const og_value *value, const char *given) {
    const bool is_users = value->graph != NULL && value->graph->editor != NULL;
    if (is_users && (!has_text(given) || value->graph->options.ports_by_uid))
        return og_export_text(e, "%s", og_uid_text(value->graph, value->uid.number).text);
    if (has_text(given))
        return given;
    if (!og_is_constant(value))
        return value->producer != NULL ? value->producer->op->name : "value";
    const char *lent = og_map_get(&e->names, constant_key(SOURCE_CONSTANT, NULL, value));
    return lent != NULL ? lent : "constant";
}

static known_value *add_value(og_exporter *e, const og_value *value, const char *name) {
    known_value *known = og_export_alloc(e, 1, sizeof *known);
    if (known != NULL)
        *known = (known_value){{take_name(e, VALUE_NAME, name), value->type}, value};
    return e->status == OG_OK ? known : NULL;
}

static known_value *find(const og_exporter *e, const og_value *value) {
    return og_map_get(&e->values, key_of(VALUE, value, NULL));
}

static known_value *know_as(og_exporter *e, const og_value *value, const char *given) {
    if (e->status != OG_OK)
        return NULL;
    known_value *known = find(e, value);
    if (known != NULL)
        return known;
    known = add_value(e, value, wanted_name(e, value, given));
    return remember(e, &e->values, key_of(VALUE, value, NULL), known) ? known : NULL;
}

static known_value *know(og_exporter *e, const og_value *value) {
    return value != NULL ? know_as(e, value, value->name) : NULL;
}

void og_export_alias(og_exporter *e, const og_value *value, const og_value *known) {
    remember(e, &e->values, key_of(VALUE, value, NULL), know(e, known));
}

static void lend_names(og_exporter *e, const og_graph *source) {
    for (size_t i = 0; i < source->constants.count; i++) {
        const og_value *constant = source->constants.items[i];
        if (constant != NULL && has_text(constant->name))
            remember(e, &e->names, constant_key(SOURCE_CONSTANT, NULL, constant), constant->name);
    }
}

/* A result takes the name of the first output that it is. Any other output is a copy, unless it
 * has the same name. */
static void claim_port(og_exporter *e, const og_graph_output *output,
                       const og_graph_output *model) {
    const og_value *value = output->use.value;
    const char *name = wanted_name(e, model->use.value, og_output_name(model));
    const bool is_new = value->producer != NULL && !og_is_constant(value) && find(e, value) == NULL;
    known_value *known = is_new ? know_as(e, value, name) : know(e, value);
    if (known == NULL)
        return;
    if (!is_new && strcmp(known->info.name, name) != 0)
        known = add_value(e, value, name);
    if (remember(e, &e->values, key_of(OUTPUT, output, NULL), known))
        known->is_port = true;
}

void og_export_claim_names(og_exporter *e) {
    const og_graph *graph = e->graph;
    const og_graph *source = e->options.source;
    if (source != NULL)
        lend_names(e, source);
    const og_graph *model = source != NULL && e->options.has_sources_ports ? source : graph;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const og_value *input = model->inputs.items[i].value;
        know_as(e, graph->inputs.items[i].value, wanted_name(e, input, input->name));
    }
    for (size_t i = 0; i < graph->outputs.count; i++)
        claim_port(e, graph->outputs.items[i], model->outputs.items[i]);
    for (size_t i = 0; i < graph->constants.count; i++)
        if (graph->constants.items[i] != NULL && has_text(graph->constants.items[i]->name))
            know(e, graph->constants.items[i]);
    OG_FOR_NODES (node, graph) {
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL && has_text(node->outputs[i]->name))
                know(e, node->outputs[i]);
    }
}

og_value *og_export_temporary(og_exporter *e, const og_type *type) {
    og_value *value = og_export_alloc(e, 1, sizeof *value);
    if (value != NULL)
        value->type = og_arena_copy(e->arena, type, 1, sizeof *type);
    return og_export_need(e, value != NULL && value->type != NULL) ? value : NULL;
}

og_value *og_export_constant(og_exporter *e, const og_type *type, const void *data) {
    og_value *value = og_export_temporary(e, type);
    const void *copy = og_arena_copy(e->arena, data, og_type_bytes(type), 1);
    if (!og_export_need(e, copy != NULL))
        return NULL;
    value->data = copy;
    value->key = og_literal_key(&(og_literal){*type, copy, true});
    return value;
}

static bool is_box(const og_doc_body *body) {
    return body->call != NULL && body->outer != NULL;
}

static bool is_readable(const og_exporter *e, const og_doc_body *body, const known_value *known) {
    return known->home == body || og_map_get(&e->values, key_of(READABLE, body, known)) != NULL;
}

static void list_result(og_exporter *e, og_doc_body *body, known_value *known) {
    if (!known->is_port || body != &e->document.graph)
        (void)OG_EXPORT_PUSH(e, &body->results, &known->info);
}

static const char *produce(og_exporter *e, og_doc_body *body, known_value *known) {
    if (known == NULL)
        return NULL;
    known->home = body;
    known->is_result = true;
    list_result(e, body, known);
    return known->info.name;
}

const char *og_export_define(og_exporter *e, og_doc_body *body, const og_value *value) {
    return value != NULL ? produce(e, body, know(e, value)) : "";
}

static bool omits(const og_exporter *e, const og_type *type) {
    return e->options.omits_weights && og_type_bytes(type) > OG_MAX_INLINE_BYTES;
}

static void add_initializer(og_exporter *e, og_doc_body *graph, const char *name,
                            og_literal literal) {
    if (omits(e, &literal.type))
        literal.data = NULL;
    (void)OG_EXPORT_PUSH(e, &graph->initializers, (og_doc_initializer){name, literal});
}

/* A function has no initializers. */
static void add_constant(og_exporter *e, og_doc_body *body, known_value *known) {
    const og_value *value = known->value;
    og_literal literal = {*value->type};
    if (!omits(e, value->type))
        og_export_check(
            e, og_evaluate_constant(&e->evaluator, value, e->arena, &literal.data, e->err));
    known->home = body;
    if (body->call == NULL) {
        add_initializer(e, body, known->info.name, literal);
        return;
    }
    const og_tensor *tensor = og_tensor_of(e->arena, &literal);
    og_doc_node *node = og_export_append(e, body, NULL, "Constant");
    if (!og_export_need(e, tensor != NULL))
        return;
    og_export_attribute(e, node, (og_attr)OG_TENSOR_ATTR("value", tensor));
    (void)OG_EXPORT_PUSH(e, &node->outputs, produce(e, body, known));
}

/* Boxes leave constants to the graph around them, in which those without names are merged. */
static known_value *know_constant(og_exporter *e, og_doc_body *body, const og_value *value) {
    while (is_box(body))
        body = body->outer;
    const og_key key = constant_key(CONSTANT, body, value);
    known_value *known = find(e, value);
    if (known == NULL && !has_text(value->name) && (known = og_map_get(&e->values, key)) != NULL)
        return known;
    known = know(e, value);
    if (known != NULL && known->home == NULL && remember(e, &e->values, key, known))
        add_constant(e, body, known);
    return known;
}

static bool lies_in(const og_doc_body *inner, const og_doc_body *body) {
    while (inner != NULL && inner != body)
        inner = inner->outer;
    return inner != NULL;
}

/* Takes the value out of the boxes between its home and the first body that also holds the reader,
 * and then into the boxes around the reader. */
static void bring(og_exporter *e, og_doc_body *body, known_value *known) {
    if (e->status != OG_OK || is_readable(e, body, known))
        return;
    if (known->home != NULL && lies_in(known->home, body)) {
        og_doc_body *box = known->home;
        while (box->outer != body)
            box = box->outer;
        bring(e, box, known);
        if (OG_EXPORT_PUSH(e, &box->outputs, &known->info))
            (void)OG_EXPORT_PUSH(e, &box->call->outputs, known->info.name);
        list_result(e, body, known);
    } else if (body->outer == NULL) {
        og_export_check(e, og_fail(e->err, OG_INVALID_GRAPH, "'%s' is read before it is exported",
                                   known->info.name));
    } else {
        bring(e, body->outer, known);
        if (is_box(body) && OG_EXPORT_PUSH(e, &body->inputs, &known->info))
            (void)OG_EXPORT_PUSH(e, &body->call->inputs, known->info.name);
    }
    remember(e, &e->values, key_of(READABLE, body, known), known);
}

static known_value *fetch(og_exporter *e, og_doc_body *body, const og_value *value) {
    if (e->status != OG_OK)
        return NULL;
    known_value *known = og_is_constant(value) ? know_constant(e, body, value) : know(e, value);
    bring(e, body, known);
    return e->status == OG_OK ? known : NULL;
}

const char *og_export_read(og_exporter *e, og_doc_body *body, const og_value *value) {
    const known_value *known = value != NULL ? fetch(e, body, value) : NULL;
    return known != NULL ? known->info.name : "";
}

void og_export_capture(og_exporter *e, og_doc_body *body, const og_value *value,
                       const og_value *known) {
    remember(e, &e->values, key_of(VALUE, value, NULL), fetch(e, body, known));
}

void og_export_forget(og_exporter *e, const og_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        og_map_remove(&e->values, key_of(VALUE, graph->inputs.items[i].value, NULL));
    OG_FOR_NODES (node, graph) {
        for (int i = 0; i < node->input_count; i++)
            og_map_remove(&e->values, key_of(VALUE, node->inputs[i].value, NULL));
    }
    for (size_t i = 0; i < graph->outputs.count; i++)
        og_map_remove(&e->values, key_of(VALUE, graph->outputs.items[i]->use.value, NULL));
}

void og_export_input(og_exporter *e, og_doc_body *body, const og_value *value,
                     const og_literal *fallback) {
    known_value *known = know(e, value);
    if (!OG_EXPORT_PUSH(e, &body->inputs, &known->info))
        return;
    known->home = body;
    if (fallback != NULL)
        add_initializer(e, body, known->info.name, *fallback);
}

static void add_copy(og_exporter *e, og_doc_body *body, const known_value *from, known_value *to) {
    og_doc_node *copy = og_export_append(e, body, NULL, "Identity");
    if (OG_EXPORT_PUSH(e, &copy->inputs, from->info.name))
        (void)OG_EXPORT_PUSH(e, &copy->outputs, produce(e, body, to));
}

/* Each output must be another result of the body's own nodes. */
void og_export_output(og_exporter *e, og_doc_body *body, const og_value *value) {
    known_value *known = fetch(e, body, value), *output = known;
    if (known == NULL)
        return;
    if (!known->is_result || !lies_in(known->home, body) ||
        og_map_get(&e->values, key_of(OUTPUT, body, known)) != NULL)
        add_copy(e, body, known, output = add_value(e, value, known->info.name));
    if (remember(e, &e->values, key_of(OUTPUT, body, known), known))
        (void)OG_EXPORT_PUSH(e, &body->outputs, &output->info);
}

/* The type, with what the output's hint has to add. */
static const og_type *hinted_type(og_exporter *e, const og_type *type, const og_type *hint) {
    if (hint == NULL || hint->rank == OG_RANK_UNKNOWN || og_shapes_conflict(type, hint))
        return type;
    og_type *merged = og_export_alloc(e, 1, sizeof *merged);
    if (merged == NULL)
        return type;
    *merged = *hint;
    merged->dtype = type->dtype;
    for (int axis = 0; axis < type->rank; axis++)
        merged->dims[axis] = og_dim_merge(hint->dims[axis], type->dims[axis]);
    return merged;
}

void og_export_port(og_exporter *e, const og_graph_output *output) {
    og_doc_body *graph = &e->document.graph;
    known_value *known = fetch(e, graph, output->use.value);
    known_value *port = og_map_get(&e->values, key_of(OUTPUT, output, NULL));
    if (known == NULL)
        return;
    if (port != known && port->home == NULL)
        add_copy(e, graph, known, port);
    port->info.type = hinted_type(e, port->info.type, output->hint);
    (void)OG_EXPORT_PUSH(e, &graph->outputs, &port->info);
}

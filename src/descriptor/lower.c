/* Lowering a graph to descriptors. The graph is valid, so its parts are frozen without a check. */
#include "descriptor/kinds.h"
#include "descriptor/schema.h"

/* Failure is sticky: after the first one, nothing more is made or set, and `status` holds it. */
typedef struct lowering {
    og_context *context;
    og_descriptor *keeper; /* holds the graph's storages */
    og_arena scratch;
    OG_ARRAY(og_descriptor *) made; /* each is held until the end */
    og_status status;
    og_error *err;
} lowering;

/* The descriptors of one graph's values and nodes, by their index. */
typedef struct images {
    og_descriptor **tensors, **operations;
} images;

static bool need(lowering *l, bool succeeded) {
    if (!succeeded && l->status == OG_OK)
        l->status = og_fail_no_memory(l->err);
    return succeeded && l->status == OG_OK;
}

static void *new_list(lowering *l, size_t count) {
    void *list = OG_NEW(&l->scratch, void *, count);
    return need(l, list != NULL) ? list : NULL;
}

static og_descriptor *make(lowering *l, og_descriptor_kind kind) {
    if (!need(l, OG_PUSH(&l->scratch, &l->made, NULL)))
        return NULL;
    og_descriptor **made = &l->made.items[l->made.count - 1];
    l->status = og_descriptor_create(l->context, kind, made, l->err);
    return *made;
}

static og_descriptor *freeze(og_descriptor *d) {
    if (d != NULL)
        d->is_finalized = true;
    return d;
}

static void put(lowering *l, og_descriptor *d, int id, og_tag tag, size_t count,
                const void *items) {
    if (l->status == OG_OK)
        need(l, og_slot_put(d, id, tag, count, items));
}

static void put_unless_zero(lowering *l, og_descriptor *d, int id, int64_t value) {
    if (value != 0)
        put(l, d, id, OG_TAG_INT, 1, &value);
}

static void put_bool(lowering *l, og_descriptor *d, int id, bool value) {
    put(l, d, id, OG_TAG_BOOL, 1, &value);
}

static void put_name(lowering *l, og_descriptor *d, int id, const char *name) {
    if (name != NULL)
        put(l, d, id, OG_TAG_STRING, 1, &name);
}

/* `first` is the type's attribute, which the dims, their names and the strides follow. */
static void put_layout(lowering *l, og_descriptor *tensor, int first, const og_type *type,
                       const int64_t *strides) {
    const og_interned_type *form = og_interned(type);
    put_unless_zero(l, tensor, first, type->dtype);
    if (type->rank == OG_RANK_UNKNOWN)
        return;
    put(l, tensor, first + 1, OG_TAG_INT, (size_t)type->rank, form->dims);
    if (form->dim_names != NULL)
        put(l, tensor, first + 2, OG_TAG_STRING, (size_t)type->rank, form->dim_names);
    if (strides != NULL)
        put(l, tensor, first + 3, OG_TAG_INT, (size_t)type->rank, strides);
}

static void put_data(lowering *l, og_descriptor *tensor, const og_type *type, const void *data) {
    if (l->status == OG_OK)
        need(l, og_slot_borrow(tensor, (og_bytes){data, og_type_bytes(type)}, l->keeper));
}

static void put_elements(lowering *l, og_descriptor *tensor, const og_value *value) {
    const og_literal *fallback = og_fallback_of(value);
    if (og_is_constant(value))
        put_data(l, tensor, value->type, value->data);
    if (fallback == NULL)
        return;
    put_data(l, tensor, &fallback->type, fallback->data);
    if (!og_type_is_static(value->declared))
        put(l, tensor, OG_TENSOR_DATA_DIMS, OG_TAG_INT, (size_t)fallback->type.rank,
            fallback->type.dims);
}

/* NULL for an absent port. */
static og_descriptor *lower_value(lowering *l, const images *known, const og_value *value) {
    if (value == NULL || known->tensors[value->index] != NULL)
        return value != NULL ? known->tensors[value->index] : NULL;
    og_descriptor *tensor = known->tensors[value->index] = make(l, OG_DESCRIPTOR_TENSOR);
    og_value_info info = {sizeof info};
    og_value_get_info(value, &info);
    put(l, tensor, OG_TENSOR_UID, OG_TAG_UID, 1, &info.uid);
    put_name(l, tensor, OG_TENSOR_NAME, value->name);
    put_layout(l, tensor, OG_TENSOR_DTYPE, value->type, info.strides);
    put_bool(l, tensor, OG_TENSOR_IS_VIRTUAL, info.is_virtual);
    put(l, tensor, OG_TENSOR_ROLE, OG_TAG_INT, 1, &(int64_t){info.role});
    if (info.is_by_value)
        put_bool(l, tensor, OG_TENSOR_IS_BY_VALUE, true);
    put_elements(l, tensor, value);
    put_bool(l, tensor, OG_TENSOR_IS_RESOLVED, true);
    put_layout(l, tensor, OG_TENSOR_DECLARED_DTYPE, value->declared,
               value->has_declared_strides ? value->strides : NULL);
    return freeze(tensor);
}

static og_descriptor *lower_literal(lowering *l, const og_tensor *literal) {
    og_descriptor *tensor = make(l, OG_DESCRIPTOR_TENSOR);
    const og_type type = og_literal_of(literal).type;
    put_unless_zero(l, tensor, OG_TENSOR_DTYPE, type.dtype);
    put(l, tensor, OG_TENSOR_DIMS, OG_TAG_INT, (size_t)type.rank, type.dims);
    put_data(l, tensor, &type, literal->data);
    return freeze(tensor);
}

static og_descriptor *lower_graph(lowering *l, const og_graph *graph, og_descriptor_kind kind);

/* Goes through the public call, which refuses an id that two of the op's attributes share. */
static void put_attr(lowering *l, og_descriptor *operation, const og_attr *attr) {
    const og_tag tag = og_attribute_for(&(og_attr_spec){.kind = attr->kind}).tag;
    og_descriptor *item = NULL;
    if (attr->kind == OG_KIND_TENSOR)
        item = lower_literal(l, attr->value.tensor);
    else if (attr->kind == OG_KIND_GRAPH)
        item = freeze(lower_graph(l, attr->value.graph, OG_DESCRIPTOR_SUBGRAPH));
    const og_field field = item != NULL ? (og_field){&item, 1} : og_field_from_attr(attr);
    if (l->status == OG_OK)
        l->status = og_descriptor_set(operation, og_name_id(attr->name), tag, field.count,
                                      field.items, l->err);
}

static void put_ports(lowering *l, const images *known, og_descriptor *operation,
                      const og_node *node) {
    og_descriptor **ports = new_list(l, (size_t)og_max(node->input_count, node->output_count));
    if (ports == NULL)
        return;
    for (int i = 0; i < node->input_count; i++)
        ports[i] = lower_value(l, known, node->inputs[i].value);
    put(l, operation, OG_OPERATION_INPUTS, OG_TAG_DESCRIPTOR, (size_t)node->input_count, ports);
    for (int i = 0; i < node->output_count; i++)
        ports[i] = lower_value(l, known, node->outputs[i]);
    put(l, operation, OG_OPERATION_OUTPUTS, OG_TAG_DESCRIPTOR, (size_t)node->output_count, ports);
    put_unless_zero(l, operation, OG_OPERATION_CAPTURE_COUNT, node->capture_count);
}

static void put_controls(lowering *l, const images *known, og_descriptor *operation,
                         const og_node *node) {
    const size_t count = og_node_controls(node, NULL, 0);
    og_node **nodes = new_list(l, count);
    og_descriptor **earlier = new_list(l, count);
    if (count == 0 || nodes == NULL || earlier == NULL)
        return;
    og_node_controls(node, nodes, count);
    for (size_t i = 0; i < count; i++)
        earlier[i] = known->operations[nodes[i]->index];
    put(l, operation, OG_OPERATION_CONTROLS, OG_TAG_DESCRIPTOR, count, earlier);
}

static og_descriptor *lower_node(lowering *l, const images *known, const og_node *node) {
    og_descriptor *operation = known->operations[node->index] = make(l, OG_DESCRIPTOR_OPERATION);
    if (l->status == OG_OK)
        l->status = og_set_operation_kind(operation, node->op->name, l->err);
    put_name(l, operation, OG_OPERATION_NAME, node->name);
    if (node->has_id)
        put(l, operation, OG_OPERATION_ID, OG_TAG_UID, 1, &node->id.number);
    put_unless_zero(l, operation, OG_OPERATION_COMPUTE_DTYPE, node->compute_dtype);
    put_ports(l, known, operation, node);
    put_controls(l, known, operation, node);
    for (int i = 0; i < node->attrs.count; i++)
        put_attr(l, operation, &node->attrs.items[i]);
    if (l->status != OG_OK)
        og_error_prefix(l->err, "%s", og_node_text(node).text);
    return freeze(operation);
}

static void put_operations(lowering *l, const images *known, og_descriptor *d,
                           const og_graph *graph) {
    og_descriptor **operations = new_list(l, (size_t)graph->node_count);
    size_t count = 0;
    for (og_node *node = graph->first; node && operations && l->status == OG_OK; node = node->next)
        operations[count++] = lower_node(l, known, node);
    put(l, d, OG_GRAPH_OPERATIONS, OG_TAG_DESCRIPTOR, count, operations);
}

static void put_metadata(lowering *l, og_descriptor *d, const og_graph_options *options) {
    const size_t count = options->metadata_count;
    const char **texts = count > 0 ? new_list(l, 2 * count) : NULL;
    if (texts == NULL)
        return;
    for (size_t i = 0; i < count; i++) {
        texts[2 * i] = options->metadata[i].key;
        texts[2 * i + 1] = options->metadata[i].value;
    }
    put(l, d, OG_GRAPH_METADATA, OG_TAG_STRING, 2 * count, texts);
}

static void put_options(lowering *l, og_descriptor *d, const og_graph_options *options) {
    put_unless_zero(l, d, OG_GRAPH_COMPUTE_DTYPE, options->compute_dtype);
    put_unless_zero(l, d, OG_GRAPH_INTERMEDIATE_DTYPE, options->intermediate_dtype);
    put_unless_zero(l, d, OG_GRAPH_IO_DTYPE, options->io_dtype);
    if (options->has_preferred_engine)
        put(l, d, OG_GRAPH_PREFERRED_ENGINE, OG_TAG_INT, 1, &options->preferred_engine);
    put_bool(l, d, OG_GRAPH_OVERRIDE_SHAPES, options->override_shapes);
    put_bool(l, d, OG_GRAPH_PORTS_BY_UID, options->ports_by_uid);
    put_unless_zero(l, d, OG_GRAPH_FPMATH_MODE, options->fpmath_mode);
    put_bool(l, d, OG_GRAPH_FPMATH_APPLIES_TO_INT, options->fpmath_applies_to_int);
    put_name(l, d, OG_GRAPH_NAME, options->name);
    put_metadata(l, d, options);
}

static void put_sources(lowering *l, const images *known, og_descriptor *d, const og_graph *graph) {
    og_descriptor **tensors = new_list(l, graph->inputs.count + graph->constants.count);
    if (tensors == NULL)
        return;
    for (size_t i = 0; i < graph->inputs.count; i++)
        tensors[i] = lower_value(l, known, graph->inputs.items[i].value);
    put(l, d, OG_GRAPH_INPUTS, OG_TAG_DESCRIPTOR, graph->inputs.count, tensors);
    size_t count = 0;
    for (size_t i = 0; i < graph->constants.count; i++)
        if (graph->constants.items[i] != NULL)
            tensors[count++] = lower_value(l, known, graph->constants.items[i]);
    put(l, d, OG_GRAPH_CONSTANTS, OG_TAG_DESCRIPTOR, count, tensors);
}

static og_descriptor *lower_hint(lowering *l, const og_type *hint) {
    if (hint->rank == OG_RANK_UNKNOWN)
        return NULL;
    og_descriptor *tensor = make(l, OG_DESCRIPTOR_TENSOR);
    put_layout(l, tensor, OG_TENSOR_DTYPE, hint, NULL);
    return freeze(tensor);
}

static void put_outputs(lowering *l, const images *known, og_descriptor *d, const og_graph *graph) {
    const size_t count = graph->outputs.count;
    og_descriptor **tensors = new_list(l, count), **hints = new_list(l, count);
    const char **names = new_list(l, count);
    if (tensors == NULL || hints == NULL || names == NULL)
        return;
    bool has_names = false, has_hints = false;
    for (size_t i = 0; i < count; i++) {
        const og_graph_output *output = graph->outputs.items[i];
        tensors[i] = lower_value(l, known, output->use.value);
        names[i] = output->name;
        hints[i] = lower_hint(l, output->hint);
        has_names |= names[i] != NULL;
        has_hints |= hints[i] != NULL;
    }
    put(l, d, OG_GRAPH_OUTPUTS, OG_TAG_DESCRIPTOR, count, tensors);
    if (has_names)
        put(l, d, OG_GRAPH_OUTPUT_NAMES, OG_TAG_STRING, count, names);
    if (has_hints)
        put(l, d, OG_GRAPH_OUTPUT_HINTS, OG_TAG_DESCRIPTOR, count, hints);
}

static og_descriptor *lower_graph(lowering *l, const og_graph *graph, og_descriptor_kind kind) {
    og_descriptor *d = make(l, kind);
    const images known = {new_list(l, (size_t)graph->value_count),
                          new_list(l, (size_t)graph->node_slots)};
    if (known.tensors == NULL || known.operations == NULL)
        return NULL;
    put_operations(l, &known, d, graph);
    put_options(l, d, &graph->options);
    put_sources(l, &known, d, graph);
    put_outputs(l, &known, d, graph);
    return d;
}

static og_status lower_root(lowering *l, const og_graph *graph, bool with_handle,
                            og_descriptor **out_descriptor) {
    l->keeper = make(l, OG_DESCRIPTOR_GRAPH);
    if (l->keeper == NULL)
        return l->status;
    OG_TRY(og_graph_create(l->context, NULL, &l->keeper->graph, l->err));
    need(l, og_share_storages(l->keeper->graph, graph));
    og_descriptor *d = lower_graph(l, graph, OG_DESCRIPTOR_GRAPH);
    OG_TRY(l->status);
    if (with_handle)
        OG_TRY(og_finalize_in(d, l->context, l->err));
    og_hold_descriptors((og_field){&d, 1});
    *out_descriptor = d;
    return OG_OK;
}

og_status og_graph_lower(const og_graph *graph, bool with_handle, og_descriptor **out_descriptor,
                         og_error *err) {
    if (graph == NULL || out_descriptor == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "%s is NULL",
                       graph ? "out_descriptor" : "the graph");
    if (graph->root != graph)
        return og_fail(err, OG_INVALID_ARGUMENT, "a subgraph cannot be lowered, but its clone can");
    OG_TRY(og_graph_validate(graph, err));
    OG_TRY(og_check_storages(graph, err));
    lowering l = {graph->editor->context, .scratch = {graph->arena->allocator}, .err = err};
    const og_status status = lower_root(&l, graph, with_handle, out_descriptor);
    for (size_t i = 0; i < l.made.count; i++)
        og_descriptor_destroy(l.made.items[i]);
    og_arena_release(&l.scratch);
    return status;
}

/* Lifting descriptors to a graph, in the order of docs/descriptors.md: the operations, which link
 * bare values by their uids; then what the tensors say of those; then the options. The graph is
 * new, and is inferred once, at the end. */
#include "descriptor/kinds.h"
#include "descriptor/schema.h"

/* A row of the table of uids. */
typedef struct lifted_tensor {
    const og_descriptor *descriptor;
    og_value *value;
    bool is_described, is_virtual;
} lifted_tensor;

typedef struct lifting {
    const og_getter *getter;
    og_graph *graph;
    int depth;
    og_arena scratch;
    og_map by_uid, nodes; /* the latter by the addresses of their descriptors */
    OG_ARRAY(lifted_tensor *) tensors;
    OG_ARRAY(og_graph *) subgraphs; /* of the operation at hand */
    const og_descriptor *last_keeper;
    og_error *err;
} lifting;

static og_status get(const lifting *l, const og_descriptor *d, int64_t id, og_field *out_field) {
    return l->getter->get(l->getter, d, id, out_field, l->err);
}

static og_key key_of(uint64_t number) {
    return og_key_add((og_key){0}, number);
}

static og_status add_tensor(lifting *l, const og_descriptor *d, uint64_t uid,
                            lifted_tensor **out_tensor) {
    lifted_tensor *tensor = OG_NEW(&l->scratch, lifted_tensor, 1);
    if (tensor == NULL || !OG_PUSH(&l->scratch, &l->tensors, tensor) ||
        !og_map_put(&l->by_uid, key_of(uid), tensor))
        return og_fail_no_memory(l->err);
    tensor->descriptor = d;
    *out_tensor = tensor;
    const og_value_desc bare = {sizeof bare, .has_uid = true, .uid = uid};
    return og_graph_add_value(l->graph, &bare, &tensor->value, l->err);
}

static og_status find_tensor(lifting *l, const og_descriptor *d, lifted_tensor **out_tensor) {
    og_field field = {0};
    if (d != NULL)
        OG_TRY(get(l, d, OG_TENSOR_UID, &field));
    if (field.count == 0)
        return og_fail(l->err, OG_BACKEND_ERROR, "a tensor is NULL, or has no uid");
    const uint64_t uid = (uint64_t)og_field_int(field);
    *out_tensor = og_map_get(&l->by_uid, key_of(uid));
    if (*out_tensor == NULL)
        return add_tensor(l, d, uid, out_tensor);
    if ((*out_tensor)->descriptor != d)
        return og_fail(l->err, OG_INVALID_ARGUMENT,
                       "two different tensor descriptors have the uid %" PRIu64, uid);
    return OG_OK;
}

/* Operations. */

static og_status lift_ports(lifting *l, og_field ports, og_value *const **out_values) {
    og_value **values = OG_NEW(&l->scratch, og_value *, ports.count);
    if (values == NULL)
        return og_fail_no_memory(l->err);
    for (size_t i = 0; i < ports.count; i++) {
        lifted_tensor *tensor = NULL;
        if (og_field_descriptor(ports, i) == NULL)
            continue;
        OG_TRY(find_tensor(l, og_field_descriptor(ports, i), &tensor));
        values[i] = tensor->value;
    }
    *out_values = ports.count > 0 ? values : NULL;
    return OG_OK;
}

static og_status lift_literal(lifting *l, const og_descriptor *d, const og_tensor **out_tensor) {
    og_tensor_form form;
    OG_TRY(og_read_tensor_form(l->getter, d, &form, l->err));
    const og_value_desc *desc = &form.desc;
    if (desc->data == NULL || desc->role != OG_ROLE_CONSTANT)
        return og_fail(l->err, OG_INVALID_ARGUMENT, "the tensor is not a constant with data");
    const og_tensor tensor = {sizeof tensor, desc->dtype,   desc->rank,
                              desc->dims,    desc->strides, (void *)desc->data};
    *out_tensor = og_arena_copy(&l->scratch, &tensor, 1, sizeof tensor);
    return *out_tensor != NULL ? OG_OK : og_fail_no_memory(l->err);
}

static og_status fill_graph(lifting *l, const og_descriptor *d, bool needs_operations);

/* It is never committed: what it captures has types only once its node has taken a copy. */
static og_status lift_subgraph(lifting *l, const og_descriptor *d, const og_graph **out_graph) {
    if (l->depth == OG_MAX_NESTING)
        return og_fail(l->err, OG_UNSUPPORTED, "subgraphs nest over %d deep", OG_MAX_NESTING);
    if (!OG_PUSH(&l->scratch, &l->subgraphs, NULL))
        return og_fail_no_memory(l->err);
    og_graph **subgraph = &l->subgraphs.items[l->subgraphs.count - 1];
    OG_TRY(og_graph_create(l->graph->editor->context, NULL, subgraph, l->err));
    *out_graph = *subgraph;
    return fill_graph(&(lifting){l->getter, *subgraph, l->depth + 1, .err = l->err}, d, false);
}

static og_status lift_attr(lifting *l, const og_attr_spec *spec, og_field field, og_attr *attr) {
    *attr = og_attr_from_field(spec, field);
    if (spec->kind != OG_KIND_TENSOR && spec->kind != OG_KIND_GRAPH)
        return OG_OK;
    const og_descriptor *item = og_field_descriptor(field, 0);
    if (item == NULL)
        return og_fail(l->err, OG_BACKEND_ERROR, "the descriptor is NULL");
    return spec->kind == OG_KIND_TENSOR ? lift_literal(l, item, &attr->value.tensor)
                                        : lift_subgraph(l, item, &attr->value.graph);
}

static og_status lift_attrs(lifting *l, const og_descriptor *operation, og_op_desc *desc) {
    og_attr *attrs = NULL;
    for (size_t i = 0; i < operation->slot_count; i++) {
        const int64_t id = operation->slots[i].id;
        if ((uint64_t)id < OG_RESERVED_IDS)
            continue;
        if (attrs == NULL && !(attrs = OG_NEW(&l->scratch, og_attr, operation->slot_count - i)))
            return og_fail_no_memory(l->err);
        const og_attr_spec *spec = NULL;
        og_field field;
        OG_TRY(og_find_own_attribute(operation->op, id, &spec, l->err));
        OG_TRY(get(l, operation, id, &field));
        const og_status status = lift_attr(l, spec, field, &attrs[desc->attr_count++]);
        if (status != OG_OK)
            return og_error_wrap(l->err, status, "attribute '%s'", spec->name);
    }
    desc->attrs = attrs;
    return OG_OK;
}

static og_status lift_operation(lifting *l, const og_descriptor *operation) {
    og_fields f;
    OG_TRY(og_get_fields(l->getter, operation, OG_OPERATION_KIND, OG_OPERATION_CAPTURE_COUNT, &f,
                         l->err));
    og_op_desc desc = {
        .struct_size = sizeof desc,
        .kind = og_field_string(OG_FIELD(&f, OG_OPERATION_KIND), 0),
        .input_count = OG_FIELD(&f, OG_OPERATION_INPUTS).count,
        .output_count = OG_FIELD(&f, OG_OPERATION_OUTPUTS).count,
        .has_id = OG_FIELD(&f, OG_OPERATION_ID).count > 0,
        .id = (uint64_t)og_field_int(OG_FIELD(&f, OG_OPERATION_ID)),
        .name = og_field_string(OG_FIELD(&f, OG_OPERATION_NAME), 0),
        .compute_dtype = (og_dtype)og_field_int(OG_FIELD(&f, OG_OPERATION_COMPUTE_DTYPE)),
        .capture_count = (size_t)og_field_int(OG_FIELD(&f, OG_OPERATION_CAPTURE_COUNT))};
    OG_TRY(lift_ports(l, OG_FIELD(&f, OG_OPERATION_INPUTS), &desc.inputs));
    OG_TRY(lift_ports(l, OG_FIELD(&f, OG_OPERATION_OUTPUTS), &desc.outputs));
    OG_TRY(lift_attrs(l, operation, &desc));
    og_node *node = NULL;
    OG_TRY(og_graph_add_op(l->graph, &desc, &node, l->err));
    return og_map_put(&l->nodes, key_of((uintptr_t)operation), node) ? OG_OK
                                                                     : og_fail_no_memory(l->err);
}

static og_status lift_controls(lifting *l, const og_descriptor *operation) {
    og_field controls;
    OG_TRY(get(l, operation, OG_OPERATION_CONTROLS, &controls));
    for (size_t i = 0; i < controls.count; i++) {
        og_node *first = og_map_get(&l->nodes, key_of((uintptr_t)og_field_descriptor(controls, i)));
        if (first == NULL)
            return og_fail(l->err, OG_INVALID_ARGUMENT, "control %zu is not in the graph", i);
        og_node *then = og_map_get(&l->nodes, key_of((uintptr_t)operation));
        OG_TRY(og_node_add_control(first, then, l->err));
    }
    return OG_OK;
}

static og_status for_each_operation(lifting *l, og_field operations,
                                    og_status (*lift)(lifting *, const og_descriptor *)) {
    for (size_t i = 0; i < operations.count; i++) {
        if (og_field_descriptor(operations, i) == NULL)
            return og_fail(l->err, OG_BACKEND_ERROR, "operation %zu is NULL", i);
        const og_status status = lift(l, og_field_descriptor(operations, i));
        while (l->subgraphs.count > 0)
            og_graph_destroy(l->subgraphs.items[--l->subgraphs.count]);
        if (status != OG_OK)
            return og_error_wrap(l->err, status, "operation %zu", i);
    }
    return OG_OK;
}

/* Tensors. */

static og_status describe(lifting *l, lifted_tensor *tensor) {
    if (tensor->is_described)
        return OG_OK;
    og_tensor_form form;
    OG_TRY(og_read_tensor_form(l->getter, tensor->descriptor, &form, l->err));
    tensor->is_described = true;
    tensor->is_virtual = form.is_virtual;
    if (!form.has_role && form.desc.data == NULL && !form.is_virtual && !tensor->value->producer)
        form.desc.role = OG_ROLE_INPUT;
    const og_descriptor *keeper = tensor->descriptor->keeper;
    if (keeper != NULL && keeper != l->last_keeper) {
        if (!og_share_storages(l->graph, keeper->graph))
            return og_fail_no_memory(l->err);
        l->last_keeper = keeper;
    }
    return og_value_set_desc(tensor->value, &form.desc, l->err);
}

static og_status lift_sources(lifting *l, og_field list, bool (*belongs)(const og_value *),
                              const char *role) {
    for (size_t i = 0; i < list.count; i++) {
        lifted_tensor *tensor = NULL;
        OG_TRY(find_tensor(l, og_field_descriptor(list, i), &tensor));
        OG_TRY(describe(l, tensor));
        if (!belongs(tensor->value))
            return og_fail(l->err, OG_INVALID_ARGUMENT, "%s is listed as %s, but is none",
                           og_value_text(tensor->value).text, role);
    }
    return OG_OK;
}

static og_status lift_output(lifting *l, const og_fields *lists, size_t index) {
    lifted_tensor *tensor = NULL;
    OG_TRY(find_tensor(l, og_field_descriptor(OG_FIELD(lists, OG_GRAPH_OUTPUTS), index), &tensor));
    const og_descriptor *hint = og_field_descriptor(OG_FIELD(lists, OG_GRAPH_OUTPUT_HINTS), index);
    og_tensor_form form = {0};
    if (hint != NULL)
        OG_TRY(og_read_tensor_form(l->getter, hint, &form, l->err));
    const og_output_desc desc = {sizeof desc,
                                 tensor->value,
                                 og_field_string(OG_FIELD(lists, OG_GRAPH_OUTPUT_NAMES), index),
                                 form.desc.rank,
                                 form.desc.dims,
                                 form.desc.dim_names};
    return og_graph_set_output(l->graph, index, &desc, l->err);
}

static og_status lift_listed_outputs(lifting *l, const og_fields *lists) {
    const size_t count = OG_FIELD(lists, OG_GRAPH_OUTPUTS).count;
    for (int id = OG_GRAPH_OUTPUT_NAMES; id <= OG_GRAPH_OUTPUT_HINTS; id++)
        if (OG_FIELD(lists, id).count != 0 && OG_FIELD(lists, id).count != count)
            return og_fail(l->err, OG_INVALID_ARGUMENT, "there are %zu %s for %zu listed outputs",
                           OG_FIELD(lists, id).count,
                           id == OG_GRAPH_OUTPUT_NAMES ? "names" : "hints", count);
    for (size_t i = 0; i < count; i++)
        OG_TRY(lift_output(l, lists, i));
    return OG_OK;
}

static og_status lift_tensors(lifting *l, const og_descriptor *d) {
    og_fields lists;
    OG_TRY(og_get_fields(l->getter, d, OG_GRAPH_INPUTS, OG_GRAPH_OUTPUT_HINTS, &lists, l->err));
    OG_TRY(lift_sources(l, OG_FIELD(&lists, OG_GRAPH_INPUTS), og_is_graph_input, "an input"));
    OG_TRY(lift_sources(l, OG_FIELD(&lists, OG_GRAPH_CONSTANTS), og_is_constant,
                        "a constant with data"));
    OG_TRY(lift_listed_outputs(l, &lists));
    for (size_t i = 0; i < l->tensors.count; i++) {
        lifted_tensor *tensor = l->tensors.items[i];
        OG_TRY(describe(l, tensor));
        if (tensor->value->producer && !tensor->is_virtual && tensor->value->output_uses == 0)
            OG_TRY(og_graph_add_output(l->graph, tensor->value, l->err));
    }
    return OG_OK;
}

/* The graph as a whole. */

static og_status lift_metadata(lifting *l, og_field texts, og_graph_options *options) {
    if (texts.count % 2 != 0)
        return og_fail(l->err, OG_INVALID_ARGUMENT, "the last key of the metadata has no value");
    og_metadata *items = OG_NEW(&l->scratch, og_metadata, texts.count / 2);
    if (items == NULL)
        return og_fail_no_memory(l->err);
    for (size_t i = 0; i < texts.count; i += 2)
        items[i / 2] = (og_metadata){og_field_string(texts, i), og_field_string(texts, i + 1)};
    options->metadata_count = texts.count / 2;
    options->metadata = items;
    return OG_OK;
}

static og_status lift_options(lifting *l, const og_descriptor *d) {
    og_fields f;
    og_field engine, flag, name;
    OG_TRY(og_get_fields(l->getter, d, OG_GRAPH_COMPUTE_DTYPE, OG_GRAPH_IO_DTYPE, &f, l->err));
    if (l->getter->get(l->getter, d, OG_GRAPH_PREFERRED_ENGINE, &engine, NULL) != OG_OK)
        engine = (og_field){0};
    const og_status status = get(l, d, OG_GRAPH_OVERRIDE_SHAPES, &flag);
    if (status != OG_OK) {
        og_error_prefix(l->err, "reading the override-shapes flag gave status %d", (int)status);
        return og_restate(l->err, OG_BACKEND_ERROR);
    }
    OG_TRY(get(l, d, OG_GRAPH_NAME, &name));
    OG_TRY(og_get_fields(l->getter, d, OG_GRAPH_PORTS_BY_UID, OG_GRAPH_METADATA, &f, l->err));
    og_graph_options options = {
        .struct_size = sizeof options,
        .name = og_field_string(name, 0),
        .compute_dtype = (og_dtype)og_field_int(OG_FIELD(&f, OG_GRAPH_COMPUTE_DTYPE)),
        .intermediate_dtype = (og_dtype)og_field_int(OG_FIELD(&f, OG_GRAPH_INTERMEDIATE_DTYPE)),
        .io_dtype = (og_dtype)og_field_int(OG_FIELD(&f, OG_GRAPH_IO_DTYPE)),
        .has_preferred_engine = engine.count > 0,
        .preferred_engine = og_field_int(engine),
        .override_shapes = og_field_bool(flag),
        .ports_by_uid = og_field_bool(OG_FIELD(&f, OG_GRAPH_PORTS_BY_UID)),
        .fpmath_applies_to_int = og_field_bool(OG_FIELD(&f, OG_GRAPH_FPMATH_APPLIES_TO_INT)),
        .fpmath_mode = (og_fpmath_mode)og_field_int(OG_FIELD(&f, OG_GRAPH_FPMATH_MODE))};
    OG_TRY(lift_metadata(l, OG_FIELD(&f, OG_GRAPH_METADATA), &options));
    return og_graph_set_options(l->graph, &options, l->err);
}

static og_status take_steps(lifting *l, const og_descriptor *d, bool needs_operations) {
    og_field operations;
    OG_TRY(get(l, d, OG_GRAPH_OPERATIONS, &operations));
    if (operations.count == 0 && needs_operations)
        return og_fail(l->err, OG_INVALID_ARGUMENT, "the graph descriptor has no operations");
    OG_TRY(for_each_operation(l, operations, lift_operation));
    OG_TRY(for_each_operation(l, operations, lift_controls));
    OG_TRY(lift_tensors(l, d));
    return lift_options(l, d);
}

/* Leaves the graph's batch open. */
static og_status fill_graph(lifting *l, const og_descriptor *d, bool needs_operations) {
    l->scratch = (og_arena){.allocator = l->graph->arena->allocator};
    l->by_uid = l->nodes = (og_map){.arena = &l->scratch};
    og_begin_loading(l->graph);
    const og_status status = take_steps(l, d, needs_operations);
    og_arena_release(&l->scratch);
    return status;
}

og_status og_lift_through(const og_getter *getter, const og_descriptor *descriptor,
                          bool needs_operations, og_graph **target, og_error *err) {
    OG_TRY(og_check_descriptor(descriptor, OG_DESCRIPTOR_GRAPH, false, err));
    if (target == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the target is NULL");
    og_context *const *handle = og_field_of(descriptor, OG_GRAPH_HANDLE).items;
    og_graph *graph = NULL;
    OG_TRY(og_graph_create(handle != NULL ? *handle : descriptor->context, NULL, &graph, err));
    og_status status =
        fill_graph(&(lifting){getter, graph, .err = err}, descriptor, needs_operations);
    if (status == OG_OK)
        status = og_graph_commit(graph, err);
    if (status == OG_OK)
        status = og_graph_validate(graph, err);
    og_graph_destroy(status == OG_OK ? *target : graph);
    if (status == OG_OK)
        *target = graph;
    return status;
}

og_status og_graph_lift(const og_descriptor *descriptor, og_graph **target, og_error *err) {
    return og_lift_through(&og_plain_getter, descriptor, true, target, err);
}

og_status og_finalize_graph(og_descriptor *graph, og_error *err) {
    if (og_find_slot(graph, OG_GRAPH_HANDLE) == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "OG_GRAPH_HANDLE is not set");
    if (og_field_of(graph, OG_GRAPH_OPERATIONS).count == 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "finalizing needs an operation");
    return og_graph_lift(graph, &graph->graph, err);
}

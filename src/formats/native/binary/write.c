#include "formats/native/binary/binary.h"

#include "formats/native/binary/fields.h"
#include "formats/native/binary/sections.h"
#include "formats/native/listing.h"

#include <string.h>

typedef struct writer {
    const og_graph *root;
    og_arena arena;
    OG_ARRAY(const char *) names; /* of ops and attributes, by their first use */
    og_map name_indices;
    og_weights weights;
    og_sink measured[OG_SECTION_COUNT];
    og_sink *sink;
    const og_packed *packed;
    og_error *err;
} writer;

static og_status put_graph(writer *w, const og_graph *graph);

static void put_unless_zero(og_sink *sink, int key, uint64_t number) {
    if (number != 0)
        og_put_number(sink, key, number);
}

static void put_name(og_sink *sink, int key, const char *name) {
    if (name != NULL && name[0] != '\0')
        og_put_text(sink, key, name);
}

static og_status put_listed_name(writer *w, int key, const char *name) {
    const og_key known_by = og_key_of_text(name);
    size_t *index = og_map_get(&w->name_indices, known_by);
    if (index == NULL) {
        index = og_arena_copy(&w->arena, &w->names.count, 1, sizeof *index);
        if (index == NULL || !OG_PUSH(&w->arena, &w->names, name) ||
            !og_map_put(&w->name_indices, known_by, index))
            return og_fail_no_memory(w->err);
    }
    og_put_number(w->sink, key, *index);
    return OG_OK;
}

static void put_options(og_sink *sink, const og_graph_options *options) {
    og_put_varint(sink, OG_GRAPH_OPTIONS);
    put_name(sink, OG_OPTIONS_NAME, options->name);
    put_unless_zero(sink, OG_OPTIONS_COMPUTE_DTYPE, options->compute_dtype);
    put_unless_zero(sink, OG_OPTIONS_INTERMEDIATE_DTYPE, options->intermediate_dtype);
    put_unless_zero(sink, OG_OPTIONS_IO_DTYPE, options->io_dtype);
    if (options->has_preferred_engine)
        og_put_number(sink, OG_OPTIONS_PREFERRED_ENGINE,
                      og_fold_sign((uint64_t)options->preferred_engine));
    put_unless_zero(sink, OG_OPTIONS_OVERRIDE_SHAPES, options->override_shapes);
    put_unless_zero(sink, OG_OPTIONS_PORTS_BY_UID, options->ports_by_uid);
    put_unless_zero(sink, OG_OPTIONS_FPMATH_MODE, options->fpmath_mode);
    put_unless_zero(sink, OG_OPTIONS_FPMATH_APPLIES_TO_INT, options->fpmath_applies_to_int);
    for (size_t i = 0; i < options->metadata_count; i++) {
        og_put_text(sink, OG_OPTIONS_METADATA, options->metadata[i].key);
        og_put_text(sink, OG_OPTIONS_METADATA, options->metadata[i].value);
    }
    og_put_varint(sink, OG_END);
}

/* A type that is not static has been interned. */
static void put_shape(og_sink *sink, int key, const og_type *type) {
    if (type->rank == OG_RANK_UNKNOWN)
        return;
    og_put_varint(sink, (uint64_t)key);
    for (int axis = 0; axis < type->rank; axis++) {
        if (og_dim_is_known(type->dims[axis]))
            og_put_number(sink, OG_SHAPE_LENGTH, (uint64_t)type->dims[axis]);
        else
            og_put_text(sink, OG_SHAPE_OPEN, og_open_dim_name(type, axis));
    }
    og_put_varint(sink, OG_END);
}

static og_status put_data(writer *w, const og_type *declared, const og_literal *data) {
    const og_bytes bytes = og_literal_bytes(data);
    size_t offset;
    if (!og_type_is_static(declared))
        put_shape(w->sink, OG_TENSOR_DATA_SHAPE, &data->type);
    if (bytes.size <= OG_MAX_INLINE_BYTES)
        og_put_bytes(w->sink, OG_TENSOR_DATA, bytes);
    else if (og_place_weights(&w->weights, bytes, &offset))
        og_put_number(w->sink, OG_TENSOR_OFFSET, offset);
    else
        return og_fail_no_memory(w->err);
    return OG_OK;
}

static og_status put_tensor(writer *w, og_last_ids *last, const og_value *value) {
    og_sink *sink = w->sink;
    const og_type *type = value->declared;
    og_put_varint(sink, OG_GRAPH_TENSOR);
    og_put_step(sink, OG_TENSOR_UID, &last->tensor, value->uid.number);
    put_name(sink, OG_TENSOR_NAME, value->name);
    put_unless_zero(sink, OG_TENSOR_ROLE, value->role);
    put_unless_zero(sink, OG_TENSOR_DTYPE, type->dtype);
    put_shape(sink, OG_TENSOR_SHAPE, type);
    if (value->has_declared_strides)
        og_put_bytes(sink, OG_TENSOR_STRIDES,
                     (og_bytes){value->strides, (size_t)type->rank * sizeof(int64_t)});
    put_unless_zero(sink, OG_TENSOR_BY_VALUE, value->is_by_value);
    og_literal data;
    if (og_saved_elements(value, &data))
        OG_TRY(put_data(w, type, &data));
    og_put_varint(sink, OG_END);
    return OG_OK;
}

/* Loading copies it, so it is never among the weights. */
static void put_attr_tensor(og_sink *sink, int key, const og_tensor *tensor) {
    const og_literal data = og_literal_of(tensor);
    og_put_varint(sink, (uint64_t)key);
    og_put_number(sink, OG_TENSOR_DTYPE, data.type.dtype);
    put_shape(sink, OG_TENSOR_SHAPE, &data.type);
    og_put_bytes(sink, OG_TENSOR_DATA, og_literal_bytes(&data));
    og_put_varint(sink, OG_END);
}

static void put_texts(og_sink *sink, og_strings texts) {
    for (int64_t i = 0; i < texts.count; i++)
        og_put(sink, texts.data[i], strlen(texts.data[i]) + 1);
}

static og_status put_attr_value(writer *w, const og_attr *attr) {
    const int key = og_attr_key(attr->kind);
    og_sink *sink = w->sink, measured = {0};
    switch (attr->kind) {
    case OG_KIND_BOOL:
        og_put_number(sink, key, attr->value.b);
        break;
    case OG_KIND_INT:
        og_put_number(sink, key, og_fold_sign((uint64_t)attr->value.i));
        break;
    case OG_KIND_FLOAT:
        og_put_bytes(sink, key, (og_bytes){&attr->value.f, sizeof attr->value.f});
        break;
    case OG_KIND_STRING:
        og_put_text(sink, key, attr->value.string);
        break;
    case OG_KIND_BOOLS:
    case OG_KIND_INTS:
    case OG_KIND_FLOATS:
        og_put_bytes(sink, key, og_attr_list_bytes(attr));
        break;
    case OG_KIND_STRINGS:
        put_texts(&measured, attr->value.strings);
        og_put_number(sink, key, measured.size);
        put_texts(sink, attr->value.strings);
        break;
    case OG_KIND_TENSOR:
        put_attr_tensor(sink, key, attr->value.tensor);
        break;
    case OG_KIND_GRAPH:
        og_put_varint(sink, (uint64_t)key);
        return put_graph(w, attr->value.graph);
    }
    return OG_OK;
}

static void put_port(og_sink *sink, int key, int absent_key, uint64_t *last,
                     const og_value *value) {
    if (value != NULL)
        og_put_step(sink, key, last, value->uid.number);
    else
        og_put_number(sink, absent_key, 0);
}

static og_status put_node(writer *w, og_last_ids *last, const og_node *node) {
    og_sink *sink = w->sink;
    og_put_varint(sink, OG_GRAPH_NODE);
    OG_TRY(put_listed_name(w, OG_NODE_OP, node->op->name));
    if (node->has_id)
        og_put_step(sink, OG_NODE_ID, &last->node, node->id.number);
    put_name(sink, OG_NODE_NAME, node->name);
    put_unless_zero(sink, OG_NODE_COMPUTE_DTYPE, node->compute_dtype);
    for (int i = 0; i < node->input_count; i++)
        put_port(sink, OG_NODE_INPUT, OG_NODE_ABSENT_INPUT, &last->node_input,
                 node->inputs[i].value);
    put_unless_zero(sink, OG_NODE_CAPTURES, (uint64_t)node->capture_count);
    for (int i = 0; i < node->output_count; i++)
        put_port(sink, OG_NODE_OUTPUT, OG_NODE_ABSENT_OUTPUT, &last->node_output, node->outputs[i]);
    for (const og_attr *attr = NULL; (attr = og_next_attr(node, attr)) != NULL;) {
        og_put_varint(sink, OG_NODE_ATTR);
        OG_TRY(put_listed_name(w, OG_ATTR_NAME, attr->name));
        OG_TRY(put_attr_value(w, attr));
        og_put_varint(sink, OG_END);
    }
    og_put_varint(sink, OG_END);
    return OG_OK;
}

static og_status put_controls(writer *w, og_listing *listing) {
    OG_FOR_NODES (node, listing->graph) {
        OG_TRY(og_list_earlier(listing, node, w->err));
        for (size_t i = 0; i < listing->earlier.count; i++) {
            og_put_varint(w->sink, OG_GRAPH_CONTROL);
            og_put_number(w->sink, OG_CONTROL_FIRST, (uint64_t)listing->earlier.items[i]);
            og_put_number(w->sink, OG_CONTROL_THEN, (uint64_t)listing->positions[node->index]);
            og_put_varint(w->sink, OG_END);
        }
    }
    return OG_OK;
}

static void put_output(og_sink *sink, og_last_ids *last, const og_graph_output *output) {
    og_put_varint(sink, OG_GRAPH_OUTPUT);
    og_put_step(sink, OG_OUTPUT_UID, &last->output, output->use.value->uid.number);
    put_name(sink, OG_OUTPUT_NAME, output->name);
    put_shape(sink, OG_OUTPUT_SHAPE, output->hint);
    og_put_varint(sink, OG_END);
}

static og_status put_listing(void *state, og_listing *listing) {
    writer *w = state;
    const og_graph *graph = listing->graph;
    og_last_ids last = {0};
    put_options(w->sink, &graph->options);
    for (const og_value *value; (value = og_next_tensor(listing)) != NULL;)
        OG_TRY(put_tensor(w, &last, value));
    OG_FOR_NODES (node, graph) {
        OG_TRY(put_node(w, &last, node));
    }
    if (listing->positions != NULL)
        OG_TRY(put_controls(w, listing));
    for (size_t i = 0; i < graph->outputs.count; i++)
        put_output(w->sink, &last, graph->outputs.items[i]);
    og_put_varint(w->sink, OG_END);
    return OG_OK;
}

static og_status put_graph(writer *w, const og_graph *graph) {
    return og_with_listing(graph, put_listing, w, w->err);
}

static og_status put_graph_section(writer *w, og_sink *sink) {
    w->sink = sink;
    og_rewind_weights(&w->weights);
    return put_graph(w, w->root);
}

static void put_names_section(const writer *w, og_sink *sink) {
    put_texts(sink, (og_strings){w->names.items, (int64_t)w->names.count});
}

static og_status put_file(void *state, og_sink *sink, og_error *err) {
    (void)err;
    writer *w = state;
    og_put_frame(sink, w->measured);
    og_put_padding(sink);
    put_names_section(w, sink);
    og_put_padding(sink);
    OG_TRY(put_graph_section(w, sink));
    og_put_padding(sink);
    og_put_weights(sink, &w->weights);
    if (w->packed != NULL) {
        og_put_padding(sink);
        og_put_packed(sink, w->packed);
    }
    return OG_OK;
}

static og_status measure_and_deliver(writer *w, og_target *target) {
    OG_TRY(put_graph_section(w, &w->measured[OG_GRAPH_SECTION]));
    put_names_section(w, &w->measured[OG_NAMES_SECTION]);
    og_put_weights(&w->measured[OG_WEIGHTS_SECTION], &w->weights);
    if (w->packed != NULL)
        og_put_packed(&w->measured[OG_PACKED_SECTION], w->packed);
    return og_deliver(target, w->arena.allocator, og_framed_size(w->measured), put_file, w, w->err);
}

og_status og_binary_write(const og_graph *graph, const og_packed *packed, og_target *target,
                          og_error *err) {
    writer w = {graph, {graph->arena->allocator}, .packed = packed, .err = err};
    w.name_indices.arena = w.weights.arena = &w.arena;
    const og_status status = measure_and_deliver(&w, target);
    og_arena_release(&w.arena);
    return status;
}

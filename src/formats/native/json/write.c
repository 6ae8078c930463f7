#include "formats/native/json/json.h"

#include "base/crc.h"
#include "formats/native/json/scalars.h"
#include "formats/native/listing.h"
#include "formats/native/loader.h"
#include "formats/native/side_file.h"

#include <locale.h>

typedef struct writer {
    const og_graph *root;
    bool has_side_file;
    char side_name[NAME_MAX + 1];
    og_weights weights;
    og_sink measured, *sink;
    /* The innermost object or list: whether it has no items yet, and a line for each. */
    bool is_empty, is_tall;
    int indent;
    og_error *err;
} writer;

enum { FLAT = false, TALL = true };

/* Returns what `leave` needs. */
static bool enter(writer *w, char bracket, bool is_tall) {
    const bool outer_is_tall = w->is_tall;
    og_put(w->sink, &bracket, 1);
    w->is_empty = true;
    w->is_tall = is_tall;
    w->indent += is_tall;
    return outer_is_tall;
}

static void start_line(writer *w) {
    og_put(w->sink, "\n", 1);
    for (int i = 0; i < w->indent; i++)
        og_put(w->sink, "  ", 2);
}

static void leave(writer *w, char bracket, bool outer_is_tall) {
    w->indent -= w->is_tall;
    if (w->is_tall && !w->is_empty)
        start_line(w);
    og_put(w->sink, &bracket, 1);
    w->is_empty = false;
    w->is_tall = outer_is_tall;
}

/* These two return the sink, for the value to be put. */
static og_sink *item(writer *w) {
    if (!w->is_empty)
        og_put(w->sink, ", ", w->is_tall ? 1 : 2);
    if (w->is_tall)
        start_line(w);
    w->is_empty = false;
    return w->sink;
}

static og_sink *member(writer *w, const char *key) {
    og_json_put_text(item(w), key);
    og_put(w->sink, ": ", 2);
    return w->sink;
}

static bool enter_member(writer *w, const char *key, char bracket, bool is_tall) {
    member(w, key);
    return enter(w, bracket, is_tall);
}

static bool enter_record(writer *w) {
    item(w);
    return enter(w, '{', FLAT);
}

static void put_name(writer *w, const char *name) {
    if (name != NULL && name[0] != '\0')
        og_json_put_text(member(w, "name"), name);
}

static void put_dtype(writer *w, const char *key, og_dtype dtype) {
    if (dtype != OG_DTYPE_UNSET)
        og_json_put_text(member(w, key), og_dtype_name(dtype));
}

static void put_flag(writer *w, const char *key, bool is_set) {
    if (is_set)
        og_json_print(member(w, key), "true");
}

static void put_uid(og_sink *sink, const og_value *value) {
    if (value != NULL)
        og_json_print(sink, "%" PRIu64, value->uid.number);
    else
        og_json_print(sink, "null");
}

static void put_elements(writer *w, og_dtype dtype, const void *elements, int64_t count) {
    const bool outer = enter(w, '[', FLAT);
    for (int64_t i = 0; i < count; i++) {
        const uint64_t bits = og_load_bits(elements, dtype, i);
        og_json_put_element(item(w), dtype, &bits);
    }
    leave(w, ']', outer);
}

/* A type that is not static has been interned. */
static void put_dims(writer *w, const char *key, const og_type *type) {
    if (type->rank == OG_RANK_UNKNOWN)
        return;
    const bool outer = enter_member(w, key, '[', FLAT);
    for (int axis = 0; axis < type->rank; axis++) {
        if (og_dim_is_known(type->dims[axis]))
            og_json_print(item(w), "%" PRId64, type->dims[axis]);
        else if (og_open_dim_name(type, axis)[0] != '\0')
            og_json_put_text(item(w), og_open_dim_name(type, axis));
        else
            og_json_print(item(w), "null");
    }
    leave(w, ']', outer);
}

static og_status put_data(writer *w, const og_literal *data) {
    const og_bytes bytes = og_literal_bytes(data);
    og_sink *sink = member(w, "data");
    size_t offset;
    if (bytes.size <= OG_MAX_INLINE_BYTES)
        put_elements(w, data->type.dtype, data->data, og_type_count(&data->type));
    else if (!w->has_side_file)
        og_json_put_bytes(sink, bytes);
    else if (og_place_weights(&w->weights, bytes, &offset))
        og_json_print(sink, "{\"offset\": %zu, \"crc32c\": \"0x%08" PRIx32 "\"}", offset,
                      og_is_measuring(sink) ? 0 : og_crc32c(0, bytes.data, bytes.size));
    else
        return og_fail_no_memory(w->err);
    return OG_OK;
}

static og_status put_tensor(writer *w, const og_value *value) {
    const og_type *type = value->declared;
    const bool outer = enter_record(w);
    put_uid(member(w, "uid"), value);
    put_name(w, value->name);
    if (value->role != OG_ROLE_RESULT)
        og_json_put_text(member(w, "role"), og_json_role_name(value->role));
    put_dtype(w, "dtype", type->dtype);
    put_dims(w, "dims", type);
    if (value->has_declared_strides) {
        member(w, "strides");
        put_elements(w, OG_I64, value->strides, type->rank);
    }
    put_flag(w, "by_value", value->is_by_value);
    og_literal data;
    if (og_saved_elements(value, &data)) {
        if (!og_type_is_static(type))
            put_dims(w, "data_dims", &data.type);
        OG_TRY(put_data(w, &data));
    }
    leave(w, '}', outer);
    return OG_OK;
}

static og_status put_attr_tensor(writer *w, const og_tensor *tensor) {
    const og_literal data = og_literal_of(tensor);
    const bool outer = enter(w, '{', FLAT);
    put_dtype(w, "dtype", data.type.dtype);
    put_dims(w, "dims", &data.type);
    OG_TRY(put_data(w, &data));
    leave(w, '}', outer);
    return OG_OK;
}

static void put_texts(writer *w, og_strings texts) {
    const bool outer = enter(w, '[', FLAT);
    for (int64_t i = 0; i < texts.count; i++)
        og_json_put_text(item(w), texts.data[i]);
    leave(w, ']', outer);
}

static og_status put_graph(writer *w, const og_graph *graph);

static og_status put_attr(writer *w, const og_attr *attr) {
    const og_attr_value *value = &attr->value;
    og_sink *sink = member(w, attr->name);
    switch (attr->kind) {
    case OG_KIND_BOOL:
    case OG_KIND_INT:
    case OG_KIND_FLOAT:
        og_json_put_element(sink, og_json_element_type(attr->kind), value);
        break;
    case OG_KIND_BOOLS:
    case OG_KIND_INTS:
    case OG_KIND_FLOATS: /* all lists are laid out alike */
        put_elements(w, og_json_element_type(attr->kind), value->ints.data, value->ints.count);
        break;
    case OG_KIND_STRING:
        og_json_put_text(sink, value->string);
        break;
    case OG_KIND_STRINGS:
        put_texts(w, value->strings);
        break;
    case OG_KIND_TENSOR:
        return put_attr_tensor(w, value->tensor);
    case OG_KIND_GRAPH:
        return put_graph(w, value->graph);
    }
    return OG_OK;
}

static og_status put_attrs(writer *w, const og_node *node) {
    const bool outer = enter_member(w, "attrs", '{', FLAT);
    for (const og_attr *attr = NULL; (attr = og_next_attr(node, attr)) != NULL;)
        OG_TRY(put_attr(w, attr));
    leave(w, '}', outer);
    return OG_OK;
}

static void put_ports(writer *w, const og_node *node) {
    bool outer = enter_member(w, "inputs", '[', FLAT);
    for (int i = 0; i < node->input_count; i++)
        put_uid(item(w), node->inputs[i].value);
    leave(w, ']', outer);
    if (node->capture_count > 0)
        og_json_print(member(w, "captures"), "%d", node->capture_count);
    outer = enter_member(w, "outputs", '[', FLAT);
    for (int i = 0; i < node->output_count; i++)
        put_uid(item(w), node->outputs[i]);
    leave(w, ']', outer);
}

static bool runs_before_another(const og_node *node) {
    for (const og_control *end = node->controls; end != NULL; end = end->next)
        if (!end->runs_first)
            return true;
    return false;
}

static og_status put_controls(writer *w, og_listing *listing, const og_node *node) {
    if (runs_before_another(node))
        og_json_print(member(w, "label"), "\"n%d\"", listing->positions[node->index]);
    OG_TRY(og_list_earlier(listing, node, w->err));
    if (listing->earlier.count == 0)
        return OG_OK;
    const bool outer = enter_member(w, "after", '[', FLAT);
    for (size_t i = 0; i < listing->earlier.count; i++)
        og_json_print(item(w), "\"n%d\"", listing->earlier.items[i]);
    leave(w, ']', outer);
    return OG_OK;
}

static og_status put_node(writer *w, og_listing *listing, const og_node *node) {
    const bool outer = enter_record(w);
    og_json_put_text(member(w, "op"), node->op->name);
    if (node->has_id)
        og_json_print(member(w, "id"), "%" PRIu64, node->id.number);
    put_name(w, node->name);
    put_dtype(w, "compute_dtype", node->compute_dtype);
    put_ports(w, node);
    OG_TRY(put_controls(w, listing, node));
    if (node->attrs.count > 0)
        OG_TRY(put_attrs(w, node));
    leave(w, '}', outer);
    return OG_OK;
}

static void put_metadata(writer *w, const og_graph_options *options) {
    const bool outer = enter_member(w, "metadata", '[', TALL);
    for (size_t i = 0; i < options->metadata_count; i++) {
        const bool list = enter_record(w);
        og_json_put_text(member(w, "key"), options->metadata[i].key);
        og_json_put_text(member(w, "value"), options->metadata[i].value);
        leave(w, '}', list);
    }
    leave(w, ']', outer);
}

static void put_options(writer *w, const og_graph_options *options) {
    put_name(w, options->name);
    put_dtype(w, "compute_dtype", options->compute_dtype);
    put_dtype(w, "intermediate_dtype", options->intermediate_dtype);
    put_dtype(w, "io_dtype", options->io_dtype);
    if (options->fpmath_mode != OG_FPMATH_STRICT)
        og_json_put_text(member(w, "fpmath_mode"), og_fpmath_modes[options->fpmath_mode]);
    put_flag(w, "fpmath_applies_to_int", options->fpmath_applies_to_int);
    if (options->has_preferred_engine)
        og_json_print(member(w, "preferred_engine"), "%" PRId64, options->preferred_engine);
    put_flag(w, "override_shapes", options->override_shapes);
    put_flag(w, "ports_by_uid", options->ports_by_uid);
    if (options->metadata_count > 0)
        put_metadata(w, options);
}

static void put_output(writer *w, const og_graph_output *output) {
    const bool outer = enter_record(w);
    put_uid(member(w, "uid"), output->use.value);
    put_name(w, output->name);
    put_dims(w, "dims", output->hint);
    leave(w, '}', outer);
}

static og_status put_listing(void *state, og_listing *listing) {
    writer *w = state;
    const og_graph *graph = listing->graph;
    const bool outer = enter(w, '{', TALL);
    put_options(w, &graph->options);
    enter_member(w, "tensors", '[', TALL);
    for (const og_value *value; (value = og_next_tensor(listing)) != NULL;)
        OG_TRY(put_tensor(w, value));
    leave(w, ']', TALL);
    enter_member(w, "nodes", '[', TALL);
    OG_FOR_NODES (node, graph) {
        OG_TRY(put_node(w, listing, node));
    }
    leave(w, ']', TALL);
    enter_member(w, "outputs", '[', TALL);
    for (size_t i = 0; i < graph->outputs.count; i++)
        put_output(w, graph->outputs.items[i]);
    leave(w, ']', TALL);
    leave(w, '}', outer);
    return OG_OK;
}

static og_status put_graph(writer *w, const og_graph *graph) {
    return og_with_listing(graph, put_listing, w, w->err);
}

/* While it is measured, the side file has no name yet. */
static og_status put_document(void *state, og_sink *sink, og_error *err) {
    writer *w = state;
    w->sink = sink;
    const bool outer = enter(w, '{', TALL);
    og_json_put_text(member(w, "format"), "opgraph");
    og_json_print(member(w, "version"), "{\"major\": %d, \"minor\": %d}", OG_FORMAT_MAJOR,
                  OG_FORMAT_MINOR);
    if (w->side_name[0] != '\0') {
        enter_member(w, "weights", '{', FLAT);
        og_json_put_text(member(w, "file"), w->side_name);
        og_json_print(member(w, "size"), "%zu", w->weights.size);
        leave(w, '}', TALL);
    }
    og_rewind_weights(&w->weights);
    member(w, "graph");
    OG_TRY(put_graph(w, w->root));
    leave(w, '}', outer);
    og_put(sink, "\n", 1);
    if (sink->size > OG_MAX_JSON_BYTES)
        return og_fail(err, OG_UNSUPPORTED, "the JSON would have over 2 GB, too much to be read");
    return OG_OK;
}

static void read_side_name(og_arena *scratch, og_bytes text, char out_name[NAME_MAX + 1]) {
    json_object *root = NULL;
    const og_status status = og_json_parse(text, scratch, &root, NULL);
    const char *name = json_object_get_string(
        json_object_object_get(json_object_object_get(root, "weights"), "file"));
    if (status == OG_OK && name != NULL)
        snprintf(out_name, NAME_MAX + 1, "%s", name);
    json_object_put(root);
}

static og_status measure_and_deliver(writer *w, og_target *target) {
    OG_TRY(put_document(w, &w->measured, w->err));
    if (target->path == NULL)
        return og_deliver(target, w->root->arena->allocator, w->measured.size, put_document, w,
                          w->err);
    og_name_side_file(target->path, &w->weights, w->side_name);
    const og_side_file side = {w->side_name, &w->weights, read_side_name};
    return og_replace_with_side_file(target->path, &side, put_document, w, w->err);
}

og_status og_json_write(const og_graph *graph, og_target *target, og_error *err) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (plain == (locale_t)0)
        return og_fail_no_memory(err);
    locale_t callers = uselocale(plain);
    og_arena arena = {graph->arena->allocator};
    writer w = {graph, target->path != NULL, .weights = {&arena}, .err = err};
    const og_status status = measure_and_deliver(&w, target);
    og_arena_release(&arena);
    uselocale(callers);
    freelocale(plain);
    return status;
}

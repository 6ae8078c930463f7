#include "formats/native/json/json.h"

#include "formats/native/json/members.h"
#include "formats/native/listing.h"

#include <string.h>

#define MEMBERS OG_JSON_MEMBERS

typedef struct graph_reader {
    og_json_reader *file;
    og_graph *graph;
    OG_ARRAY(og_node *) nodes; /* in the file's order */
    og_map labels;
    size_t controlled; /* how many nodes have been given their control edges */
} graph_reader;

typedef struct element_list {
    og_dtype dtype;
    char *items;
    int64_t count;
} element_list;

static og_status take_element(og_json_reader *r, json_object *value, void *out) {
    element_list *list = out;
    const int64_t index = list->count++;
    uint64_t bits = 0;
    OG_TRY(og_json_get_element(value, list->dtype, &bits, r->err));
    og_store_bits(list->items, list->dtype, index, bits);
    return OG_OK;
}

/* 0 for what is no list. */
static size_t length_of(json_object *list) {
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

static og_status read_elements(og_json_reader *r, json_object *list, og_dtype dtype,
                               og_arena *arena, const void **out_elements) {
    element_list elements = {dtype, og_arena_alloc(arena, length_of(list), og_dtype_size(dtype))};
    *out_elements = elements.items;
    return elements.items != NULL ? og_json_take_list(r, list, take_element, &elements)
                                  : og_fail_no_memory(r->err);
}

/* A tensor whose "data" is being read. */
typedef struct tensor_reader {
    og_read_tensor tensor;
    og_arena *arena; /* for the elements */
    bool is_attr;
} tensor_reader;

static og_status take_checksum(og_json_reader *r, json_object *value, void *out) {
    /* It is spelled as the bits of a float32 are. */
    const char *text = json_object_get_string(value);
    if (strncmp(text, "0x", 2) != 0 || og_json_get_element(value, OG_F32, out, NULL) != OG_OK)
        return og_json_mismatch(value, "\"0x\" and 8 hexadecimal digits", r->err);
    return OG_OK;
}

static og_status read_weights(og_json_reader *r, json_object *value, tensor_reader *t) {
    uint64_t offset = 0;
    uint32_t crc = 0;
    OG_TRY(og_json_take_object(r, value,
                               MEMBERS({"offset", og_json_take_unsigned, &offset, OG_JSON_REQUIRED},
                                       {"crc32c", take_checksum, &crc, OG_JSON_REQUIRED})));
    if (r->side_name == NULL)
        return og_fail(r->err, OG_INVALID_FILE, "lies in a side file, but 'weights' is missing");
    OG_TRY(og_find_weights(&r->loader, r->side_file, offset, &t->tensor.data));
    const og_bytes bytes = og_literal_bytes(&t->tensor.data);
    char what[NAME_MAX + 64];
    snprintf(what, sizeof what, "the tensor at byte %" PRIu64 " of side file '%.255s'", offset,
             r->side_name);
    if (!t->is_attr)
        return og_check_later(&r->loader, bytes, crc, what);
    if ((r->copied_size += bytes.size) > r->side_file.size)
        return og_fail(r->err, OG_INVALID_FILE, "attributes share bytes of the side file");
    return og_check_now(bytes, crc, what, r->err);
}

static og_status read_hex(og_json_reader *r, json_object *value, tensor_reader *t) {
    og_literal *data = &t->tensor.data;
    og_bytes bytes = {0};
    OG_TRY(og_json_get_bytes(value, t->arena, &bytes, r->err));
    if (bytes.size != og_type_bytes(&data->type))
        return og_fail(r->err, OG_INVALID_FILE, "has %zu bytes, not %zu", bytes.size,
                       og_type_bytes(&data->type));
    data->data = bytes.data;
    return OG_OK;
}

static og_status take_data(og_json_reader *r, json_object *value, void *out) {
    tensor_reader *t = out;
    og_literal *data = &t->tensor.data;
    OG_TRY(og_find_data_type(&t->tensor, r->err));
    if (json_object_is_type(value, json_type_object))
        return json_object_object_get_ex(value, "hex", NULL) ? read_hex(r, value, t)
                                                             : read_weights(r, value, t);
    OG_TRY(read_elements(r, value, data->type.dtype, t->arena, &data->data));
    if (length_of(value) != (size_t)og_type_count(&data->type))
        return og_fail(r->err, OG_INVALID_FILE, "has %zu elements, but shape %s has %" PRId64,
                       length_of(value), og_shape_text(&data->type).text,
                       og_type_count(&data->type));
    return OG_OK;
}

static og_status take_role(og_json_reader *r, json_object *value, void *out) {
    for (og_role role = OG_ROLE_RESULT; role <= OG_ROLE_VARIABLE; role++) {
        if (strcmp(json_object_get_string(value), og_json_role_name(role)) == 0) {
            *(og_role *)out = role;
            return OG_OK;
        }
    }
    return og_json_mismatch(value, "\"input\", \"constant\", \"variable\" or \"result\"", r->err);
}

static og_status take_stride(og_json_reader *r, json_object *value, void *out) {
    og_read_tensor *tensor = out;
    if (tensor->stride_count == OG_MAX_RANK)
        return og_fail(r->err, OG_UNSUPPORTED, "a tensor has at most %d axes", OG_MAX_RANK);
    return og_json_take_signed(r, value, &tensor->strides[tensor->stride_count++]);
}

static og_status take_tensor(og_json_reader *r, json_object *value, void *graph) {
    tensor_reader t = {.arena = &r->loader.storage->arena};
    og_value_desc *desc = &t.tensor.desc;
    OG_TRY(og_json_take_object(
        r, value,
        MEMBERS({"uid", og_json_take_unsigned, &desc->uid, OG_JSON_REQUIRED},
                {"name", og_json_take_text, &desc->name}, {"role", take_role, &desc->role},
                {"dtype", og_json_take_dtype, &desc->dtype},
                {"dims", og_json_take_shape, &t.tensor.shape},
                {"strides", take_stride, &t.tensor, OG_JSON_LIST},
                {"by_value", og_json_take_bool, &desc->is_by_value},
                {"data_dims", og_json_take_shape, &t.tensor.data_shape}, {"data", take_data, &t})));
    return og_load_tensor(&r->loader, graph, &t.tensor);
}

static og_status read_attr_tensor(og_json_reader *r, json_object *value, og_draft *draft,
                                  og_attr *attr) {
    tensor_reader t = {.arena = &draft->arena, .is_attr = true};
    OG_TRY(og_json_take_object(
        r, value,
        MEMBERS({"dtype", og_json_take_dtype, &t.tensor.desc.dtype, OG_JSON_REQUIRED},
                {"dims", og_json_take_shape, &t.tensor.shape, OG_JSON_REQUIRED},
                {"data", take_data, &t, OG_JSON_REQUIRED})));
    return og_draft_tensor(draft, &t.tensor, attr);
}

static og_status take_next_text(og_json_reader *r, json_object *value, void *next) {
    return og_json_take_text(r, value, (*(const char ***)next)++);
}

static og_status read_texts(og_json_reader *r, json_object *list, og_arena *arena,
                            og_strings *out_texts) {
    const char **next = OG_NEW(arena, const char *, length_of(list));
    *out_texts = (og_strings){next, (int64_t)length_of(list)};
    return next != NULL ? og_json_take_list(r, list, take_next_text, &next)
                        : og_fail_no_memory(r->err);
}

static og_status take_graph(og_json_reader *r, json_object *value, void *graph);

typedef struct subgraph_source {
    og_json_reader *file;
    json_object *value;
} subgraph_source;

static og_status read_subgraph(void *state, og_graph *graph) {
    const subgraph_source *source = state;
    return take_graph(source->file, source->value, graph);
}

static og_status read_attr_value(og_json_reader *r, json_object *value, og_draft *draft,
                                 og_attr *attr) {
    const og_dtype dtype = og_json_element_type(attr->kind);
    const void *elements = NULL;
    switch (attr->kind) {
    case OG_KIND_BOOLS:
    case OG_KIND_INTS:
    case OG_KIND_FLOATS: /* all lists are laid out alike */
        OG_TRY(read_elements(r, value, dtype, &draft->arena, &elements));
        attr->value.ints = (og_ints){elements, (int64_t)length_of(value)};
        return OG_OK;
    case OG_KIND_STRING:
        return og_json_take_text(r, value, &attr->value.string);
    case OG_KIND_STRINGS:
        return read_texts(r, value, &draft->arena, &attr->value.strings);
    case OG_KIND_TENSOR:
        return read_attr_tensor(r, value, draft, attr);
    case OG_KIND_GRAPH:
        return og_draft_subgraph(draft, attr, read_subgraph, &(subgraph_source){r, value});
    default:
        return og_json_get_element(value, dtype, &attr->value, r->err);
    }
}

static og_status take_attrs(og_json_reader *r, json_object *value, void *draft) {
    if (!json_object_is_type(value, json_type_object))
        return og_json_mismatch(value, "an object", r->err);
    struct json_object_iter each;
    json_object_object_foreachC(value, each) {
        og_attr *attr = NULL;
        OG_TRY(og_draft_attr(draft, each.key, &attr));
        const og_status status = read_attr_value(r, each.val, draft, attr);
        if (status != OG_OK)
            return og_error_wrap(r->err, status, "%s", each.key);
    }
    return OG_OK;
}

static og_status read_port(og_json_reader *r, json_object *value, og_draft *draft,
                           og_port_list *ports) {
    uint64_t uid = 0;
    if (value != NULL)
        OG_TRY(og_json_take_unsigned(r, value, &uid));
    return og_draft_port(draft, ports, value != NULL ? &uid : NULL);
}

static og_status take_input(og_json_reader *r, json_object *value, void *draft) {
    return read_port(r, value, draft, &((og_draft *)draft)->inputs);
}

static og_status take_result(og_json_reader *r, json_object *value, void *draft) {
    return read_port(r, value, draft, &((og_draft *)draft)->outputs);
}

static og_status take_op(og_json_reader *r, json_object *value, void *out) {
    og_draft *draft = out;
    const char *kind = NULL;
    OG_TRY(og_json_take_text(r, value, &kind));
    return og_start_draft(&r->loader, draft->graph, kind, draft);
}

static og_status take_id(og_json_reader *r, json_object *value, void *out) {
    og_op_desc *desc = out;
    desc->has_id = true;
    return og_json_take_unsigned(r, value, &desc->id);
}

static og_status add_label(graph_reader *g, const char *label, og_node *node) {
    if (og_map_get(&g->labels, og_key_of_text(label)) != NULL)
        return og_fail(g->file->err, OG_INVALID_FILE, "label '%.200s' is given twice", label);
    return og_map_put(&g->labels, og_key_of_text(label), node) ? OG_OK
                                                               : og_fail_no_memory(g->file->err);
}

static og_status take_node(og_json_reader *r, json_object *value, void *out) {
    graph_reader *g = out;
    og_draft draft = {.graph = g->graph};
    const char *label = NULL;
    uint64_t captures = 0;
    const og_status status = og_json_take_object(
        r, value,
        MEMBERS({"op", take_op, &draft, OG_JSON_REQUIRED}, {"id", take_id, &draft.desc},
                {"name", og_json_take_text, &draft.desc.name},
                {"compute_dtype", og_json_take_dtype, &draft.desc.compute_dtype},
                {"inputs", take_input, &draft, OG_JSON_LIST},
                {"captures", og_json_take_unsigned, &captures},
                {"outputs", take_result, &draft, OG_JSON_LIST},
                {"label", og_json_take_text, &label}, {"after"}, {"attrs", take_attrs, &draft}));
    draft.desc.capture_count = captures;
    og_node *node = NULL;
    OG_TRY(og_finish_draft(&draft, status, &node));
    if (!OG_PUSH(&r->scratch, &g->nodes, node))
        return og_fail_no_memory(r->err);
    return label != NULL ? add_label(g, label, node) : OG_OK;
}

static og_status take_control(og_json_reader *r, json_object *value, void *out) {
    const graph_reader *g = out;
    const char *label = "";
    OG_TRY(og_json_take_text(r, value, &label));
    og_node *first = og_map_get(&g->labels, og_key_of_text(label));
    if (first == NULL)
        return og_fail(r->err, OG_INVALID_FILE, "no node has the label '%.200s'", label);
    return og_node_add_control(first, g->nodes.items[g->controlled], r->err);
}

/* The second pass over the nodes, once all labels are known. */
static og_status take_controls(og_json_reader *r, json_object *node, void *out) {
    graph_reader *g = out;
    json_object *after = json_object_object_get(node, "after");
    const og_status status = after != NULL ? og_json_take_list(r, after, take_control, g) : OG_OK;
    g->controlled++;
    return status == OG_OK ? OG_OK : og_error_wrap(r->err, status, "after");
}

static og_status take_output(og_json_reader *r, json_object *value, void *graph) {
    uint64_t uid = 0;
    const char *name = NULL;
    og_read_shape hint = {0};
    OG_TRY(og_json_take_object(r, value,
                               MEMBERS({"uid", og_json_take_unsigned, &uid, OG_JSON_REQUIRED},
                                       {"name", og_json_take_text, &name},
                                       {"dims", og_json_take_shape, &hint})));
    return og_load_output(&r->loader, graph, uid, name, &hint);
}

static og_status take_engine(og_json_reader *r, json_object *value, void *out) {
    og_graph_options *options = out;
    options->has_preferred_engine = true;
    return og_json_take_signed(r, value, &options->preferred_engine);
}

typedef OG_ARRAY(og_metadata) metadata_list;

static og_status take_metadata(og_json_reader *r, json_object *value, void *out) {
    og_metadata entry;
    OG_TRY(
        og_json_take_object(r, value,
                            MEMBERS({"key", og_json_take_text, &entry.key, OG_JSON_REQUIRED},
                                    {"value", og_json_take_text, &entry.value, OG_JSON_REQUIRED})));
    return OG_PUSH(&r->scratch, (metadata_list *)out, entry) ? OG_OK : og_fail_no_memory(r->err);
}

static og_status take_graph(og_json_reader *r, json_object *value, void *graph) {
    og_graph_options options = {sizeof options};
    metadata_list metadata = {0};
    graph_reader g = {r, graph, .labels = {&r->scratch}};
    OG_TRY(og_json_take_object(
        r, value,
        MEMBERS({"name", og_json_take_text, &options.name},
                {"compute_dtype", og_json_take_dtype, &options.compute_dtype},
                {"intermediate_dtype", og_json_take_dtype, &options.intermediate_dtype},
                {"io_dtype", og_json_take_dtype, &options.io_dtype},
                {"fpmath_mode", og_json_take_fpmath_mode, &options.fpmath_mode},
                {"fpmath_applies_to_int", og_json_take_bool, &options.fpmath_applies_to_int},
                {"preferred_engine", take_engine, &options},
                {"ports_by_uid", og_json_take_bool, &options.ports_by_uid},
                {"override_shapes", og_json_take_bool, &options.override_shapes},
                {"metadata", take_metadata, &metadata, OG_JSON_LIST},
                {"tensors", take_tensor, graph, OG_JSON_LIST},
                {"nodes", take_node, &g, OG_JSON_LIST}, {"nodes", take_controls, &g, OG_JSON_LIST},
                {"outputs", take_output, graph, OG_JSON_LIST | OG_JSON_REQUIRED})));
    options.metadata = metadata.items;
    options.metadata_count = metadata.count;
    return og_graph_set_options(graph, &options, r->err);
}

static og_status map_side_file(og_json_reader *r, uint64_t size) {
    char real_path[PATH_MAX];
    OG_TRY(og_file_locate(r->path, r->side_name, real_path, r->err));
    OG_TRY(og_storage_map(r->loader.storage, real_path, &r->side_file, r->err));
    if (r->side_file.size != size)
        return og_fail(r->err, OG_INVALID_FILE, "is %s: it has %zu bytes, not %" PRIu64,
                       r->side_file.size < size ? "truncated" : "too long", r->side_file.size,
                       size);
    return OG_OK;
}

static og_status take_side_file(og_json_reader *r, json_object *value, void *unused) {
    (void)unused;
    uint64_t size = 0;
    OG_TRY(og_json_take_object(r, value,
                               MEMBERS({"file", og_json_take_text, &r->side_name, OG_JSON_REQUIRED},
                                       {"size", og_json_take_unsigned, &size, OG_JSON_REQUIRED})));
    const og_status status = map_side_file(r, size);
    return status == OG_OK ? OG_OK
                           : og_error_wrap(r->err, status, "side file '%.500s'", r->side_name);
}

/* It is read before all else, since a newer version may have any keys. */
static og_status read_version(og_json_reader *r, json_object *root) {
    const char *format = json_object_get_string(json_object_object_get(root, "format"));
    if (format == NULL || strcmp(format, "opgraph") != 0)
        return og_fail(r->err, OG_INVALID_FILE,
                       "is JSON, but not an opgraph model: it lacks \"format\": \"opgraph\"");
    uint64_t major = 0, minor = 0;
    const og_status status =
        og_json_take_object(r, json_object_object_get(root, "version"),
                            MEMBERS({"major", og_json_take_unsigned, &major, OG_JSON_REQUIRED},
                                    {"minor", og_json_take_unsigned, &minor, OG_JSON_REQUIRED}));
    return status == OG_OK ? og_accept_version(&r->loader, major, minor)
                           : og_error_wrap(r->err, status, "version");
}

static og_status read_document(og_json_reader *r, json_object *root, og_bytes text) {
    OG_TRY(read_version(r, root));
    OG_TRY(og_json_check_exact(text, &r->scratch, r->err));
    return og_json_take_object(r, root,
                               MEMBERS({"format"}, {"version"}, {"weights", take_side_file},
                                       {"graph", take_graph, r->loader.root, OG_JSON_REQUIRED}));
}

og_status og_json_read(og_graph *graph, og_bytes bytes, const char *path, og_error *err) {
    og_json_reader r = {.scratch = {graph->arena->allocator}, .err = err, .path = path};
    json_object *root = NULL;
    OG_TRY(og_start_loader(graph, &r.loader, err));
    OG_TRY(og_json_check_node_count(bytes, "\"nodes\"", &r.scratch, err));
    OG_TRY(og_json_parse(bytes, &r.scratch, &root, err));
    const og_status status = read_document(&r, root, bytes);
    json_object_put(root);
    og_arena_release(&r.scratch);
    return og_finish_loader(&r.loader, status);
}

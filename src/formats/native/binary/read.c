#include "formats/native/binary/binary.h"

#include "formats/native/binary/fields.h"
#include "formats/native/binary/sections.h"

#include <string.h>

typedef struct file_reader {
    og_loader loader;
    og_field_reader fields;
    og_strings names;
    og_bytes weights;
    const uint8_t *kept; /* the graph section's pages before this have been given back */
} file_reader;

typedef struct graph_reader {
    file_reader *file;
    og_graph *graph;
    og_last_ids last;
    og_arena arena;
    og_node **nodes; /* by their positions; NULL before the first control edge */
    size_t node_count;
    bool has_options;
} graph_reader;

static og_status read_graph(void *file, og_graph *graph);

/* For the fields that begin a record. */
static og_status expect_field(og_field_reader *f, int key, const char *what) {
    OG_TRY(og_next_field(f));
    return f->key == (uint64_t)key ? OG_OK : og_fail(f->err, OG_INVALID_FILE, "expected %s", what);
}

static og_status take_unknown(og_field_reader *f, void *state) {
    (void)state;
    return og_skip_field(f);
}

static og_status split_texts(og_bytes bytes, og_arena *arena, og_strings *out_texts,
                             og_error *err) {
    const char *next = bytes.data;
    if (bytes.size > 0 && next[bytes.size - 1] != '\0')
        return og_fail(err, OG_INVALID_FILE, "a list of texts does not end in a zero byte");
    int64_t count = 0;
    for (size_t i = 0; i < bytes.size; i++)
        count += next[i] == '\0';
    const char **texts = OG_NEW(arena, const char *, count);
    if (texts == NULL)
        return og_fail_no_memory(err);
    for (int64_t i = 0; i < count; next += strlen(next) + 1)
        texts[i++] = next;
    *out_texts = (og_strings){texts, count};
    return OG_OK;
}

static og_status expect_name(file_reader *file, int key, const char *what, const char **out_name) {
    og_field_reader *f = &file->fields;
    OG_TRY(expect_field(f, key, what));
    if (f->number >= (uint64_t)file->names.count)
        return og_fail(f->err, OG_INVALID_FILE, "there is no name %" PRIu64, f->number);
    *out_name = file->names.data[f->number];
    return OG_OK;
}

typedef struct options_reader {
    og_graph_options options;
    og_arena *arena;
    OG_ARRAY(og_metadata) metadata;
} options_reader;

static og_status read_metadata(og_field_reader *f, options_reader *o) {
    og_metadata entry;
    OG_TRY(og_field_text(f, &entry.key));
    OG_TRY(expect_field(f, OG_OPTIONS_METADATA, "a value for a key of the metadata"));
    OG_TRY(og_field_text(f, &entry.value));
    return OG_PUSH(o->arena, &o->metadata, entry) ? OG_OK : og_fail_no_memory(f->err);
}

static og_status take_option(og_field_reader *f, void *state) {
    og_graph_options *options = &((options_reader *)state)->options;
    switch (f->key) {
    case OG_OPTIONS_NAME:
        return og_field_text(f, &options->name);
    case OG_OPTIONS_COMPUTE_DTYPE:
        return og_field_dtype(f, &options->compute_dtype);
    case OG_OPTIONS_INTERMEDIATE_DTYPE:
        return og_field_dtype(f, &options->intermediate_dtype);
    case OG_OPTIONS_IO_DTYPE:
        return og_field_dtype(f, &options->io_dtype);
    case OG_OPTIONS_PREFERRED_ENGINE:
        options->has_preferred_engine = true;
        options->preferred_engine = (int64_t)og_unfold_sign(f->number);
        return OG_OK;
    case OG_OPTIONS_OVERRIDE_SHAPES:
        return og_field_bool(f, &options->override_shapes);
    case OG_OPTIONS_PORTS_BY_UID:
        return og_field_bool(f, &options->ports_by_uid);
    case OG_OPTIONS_FPMATH_MODE: /* setting the options checks it */
        options->fpmath_mode = (og_fpmath_mode)(f->number < INT_MAX ? f->number : INT_MAX);
        return OG_OK;
    case OG_OPTIONS_FPMATH_APPLIES_TO_INT:
        return og_field_bool(f, &options->fpmath_applies_to_int);
    case OG_OPTIONS_METADATA:
        return read_metadata(f, state);
    default:
        return og_skip_field(f);
    }
}

static og_status read_options(og_field_reader *f, graph_reader *g) {
    if (g->has_options) /* each change of them goes through all nodes */
        return og_fail(f->err, OG_INVALID_FILE, "the graph's options are given twice");
    g->has_options = true;
    options_reader o = {{sizeof o.options}, &g->arena};
    OG_TRY(og_read_record(f, take_option, &o));
    o.options.metadata = o.metadata.items;
    o.options.metadata_count = o.metadata.count;
    return og_graph_set_options(g->graph, &o.options, f->err);
}

static og_status take_dim(og_field_reader *f, void *shape) {
    const char *name = NULL;
    switch (f->key) {
    case OG_SHAPE_LENGTH:
        if (f->number > INT64_MAX)
            return og_fail(f->err, OG_INVALID_FILE, "a length has over 63 bits");
        return og_add_dim(shape, (int64_t)f->number, NULL, f->err);
    case OG_SHAPE_OPEN:
        OG_TRY(og_field_text(f, &name));
        return og_add_dim(shape, OG_UNKNOWN, name, f->err);
    default:
        return og_skip_field(f);
    }
}

static og_status read_shape(og_field_reader *f, og_read_shape *out_shape) {
    *out_shape = (og_read_shape){.has_rank = true};
    return og_read_record(f, take_dim, out_shape);
}

typedef struct tensor_record {
    og_read_tensor tensor;
    og_bytes data; /* NULL if there is none */
    bool has_offset;
    uint64_t offset;
} tensor_record;

/* The fields that an attribute's tensor has too. */
static og_status take_data_field(og_field_reader *f, void *state) {
    tensor_record *record = state;
    switch (f->key) {
    case OG_TENSOR_DTYPE:
        return og_field_dtype(f, &record->tensor.desc.dtype);
    case OG_TENSOR_SHAPE:
        return read_shape(f, &record->tensor.shape);
    case OG_TENSOR_DATA:
        record->data = f->bytes;
        return OG_OK;
    default:
        return og_skip_field(f);
    }
}

static og_status take_tensor_field(og_field_reader *f, void *state) {
    tensor_record *record = state;
    og_read_tensor *tensor = &record->tensor;
    switch (f->key) {
    case OG_TENSOR_NAME:
        return og_field_text(f, &tensor->desc.name);
    case OG_TENSOR_ROLE:
        if (f->number > OG_ROLE_VARIABLE)
            return og_fail(f->err, OG_UNSUPPORTED, "role %" PRIu64 " is unknown", f->number);
        tensor->desc.role = (og_role)f->number;
        return OG_OK;
    case OG_TENSOR_STRIDES:
        if (f->bytes.size > sizeof tensor->strides || f->bytes.size % sizeof(int64_t) != 0)
            return og_fail(f->err, OG_INVALID_FILE, "strides cannot take %zu bytes", f->bytes.size);
        memcpy(tensor->strides, f->bytes.data, f->bytes.size);
        tensor->stride_count = f->bytes.size / sizeof(int64_t);
        return OG_OK;
    case OG_TENSOR_BY_VALUE:
        return og_field_bool(f, &tensor->desc.is_by_value);
    case OG_TENSOR_DATA_SHAPE:
        return read_shape(f, &tensor->data_shape);
    case OG_TENSOR_OFFSET:
        record->has_offset = true;
        record->offset = f->number;
        return OG_OK;
    default:
        return take_data_field(f, record);
    }
}

static og_status find_data(file_reader *file, tensor_record *record) {
    og_error *err = file->fields.err;
    og_literal *data = &record->tensor.data;
    if (record->data.data == NULL && !record->has_offset)
        return OG_OK;
    OG_TRY(og_find_data_type(&record->tensor, err));
    const size_t size = og_type_bytes(&data->type);
    if (record->has_offset)
        return og_find_weights(&file->loader, file->weights, record->offset, data);
    if (record->data.size != size)
        return og_fail(err, OG_INVALID_FILE, "the data has %zu bytes, not %zu", record->data.size,
                       size);
    data->data = record->data.data;
    return OG_OK;
}

static og_status read_tensor(og_field_reader *f, graph_reader *g) {
    tensor_record record = {0};
    OG_TRY(expect_field(f, OG_TENSOR_UID, "a tensor's uid"));
    record.tensor.desc.uid = og_field_step(f, &g->last.tensor);
    OG_TRY(og_read_record(f, take_tensor_field, &record));
    OG_TRY(find_data(g->file, &record));
    return og_load_tensor(&g->file->loader, g->graph, &record.tensor);
}

static og_status read_attr_tensor(file_reader *file, og_draft *draft, og_attr *attr) {
    tensor_record record = {0};
    OG_TRY(og_read_record(&file->fields, take_data_field, &record));
    OG_TRY(find_data(file, &record));
    return og_draft_tensor(draft, &record.tensor, attr);
}

static og_status read_list(const og_field_reader *f, og_arena *arena, og_attr *attr) {
    const size_t item_size = attr->kind == OG_KIND_BOOLS ? 1 : 8, size = f->bytes.size;
    if (size % item_size != 0)
        return og_fail(f->err, OG_INVALID_FILE, "a list cannot take %zu bytes", size);
    const int64_t count = (int64_t)(size / item_size);
    if (attr->kind == OG_KIND_BOOLS)
        OG_TRY(og_check_bools(f->bytes.data, count, f->err));
    /* All lists are laid out alike. */
    attr->value.ints = (og_ints){og_arena_copy(arena, f->bytes.data, size, 1), count};
    return attr->value.ints.data != NULL ? OG_OK : og_fail_no_memory(f->err);
}

static og_status read_attr_value(file_reader *file, og_draft *draft, og_attr *attr) {
    og_field_reader *f = &file->fields;
    OG_TRY(og_next_field(f));
    if (f->key != (uint64_t)og_attr_key(attr->kind))
        return og_fail(f->err, OG_INVALID_GRAPH, "is not of the kind '%s'",
                       og_attr_kind_name(attr->kind));
    switch (attr->kind) {
    case OG_KIND_BOOL:
        return og_field_bool(f, &attr->value.b);
    case OG_KIND_INT:
        attr->value.i = (int64_t)og_unfold_sign(f->number);
        return OG_OK;
    case OG_KIND_FLOAT:
        if (f->bytes.size != sizeof attr->value.f)
            return og_fail(f->err, OG_INVALID_FILE, "a float cannot take %zu bytes", f->bytes.size);
        memcpy(&attr->value.f, f->bytes.data, sizeof attr->value.f);
        return OG_OK;
    case OG_KIND_STRING:
        return og_field_text(f, &attr->value.string);
    case OG_KIND_STRINGS:
        return split_texts(f->bytes, &draft->arena, &attr->value.strings, f->err);
    case OG_KIND_TENSOR:
        return read_attr_tensor(file, draft, attr);
    case OG_KIND_GRAPH:
        return og_draft_subgraph(draft, attr, read_graph, file);
    default:
        return read_list(f, &draft->arena, attr);
    }
}

static og_status read_attr(file_reader *file, og_draft *draft) {
    const char *name = NULL;
    og_attr *attr = NULL;
    OG_TRY(expect_name(file, OG_ATTR_NAME, "an attribute's name", &name));
    OG_TRY(og_draft_attr(draft, name, &attr));
    const og_status status = read_attr_value(file, draft, attr);
    if (status != OG_OK)
        return og_error_wrap(file->fields.err, status, "attribute '%s'", name);
    return og_read_record(&file->fields, take_unknown, NULL);
}

typedef struct node_record {
    graph_reader *g;
    og_draft draft;
} node_record;

static og_status take_node_field(og_field_reader *f, void *state) {
    node_record *record = state;
    og_draft *draft = &record->draft;
    og_last_ids *last = &record->g->last;
    switch (f->key) {
    case OG_NODE_ID:
        draft->desc.has_id = true;
        draft->desc.id = og_field_step(f, &last->node);
        return OG_OK;
    case OG_NODE_NAME:
        return og_field_text(f, &draft->desc.name);
    case OG_NODE_COMPUTE_DTYPE:
        return og_field_dtype(f, &draft->desc.compute_dtype);
    case OG_NODE_INPUT:
        return og_draft_port(draft, &draft->inputs,
                             &(uint64_t){og_field_step(f, &last->node_input)});
    case OG_NODE_ABSENT_INPUT:
        return og_draft_port(draft, &draft->inputs, NULL);
    case OG_NODE_CAPTURES:
        draft->desc.capture_count = f->number;
        return OG_OK;
    case OG_NODE_OUTPUT:
        return og_draft_port(draft, &draft->outputs,
                             &(uint64_t){og_field_step(f, &last->node_output)});
    case OG_NODE_ABSENT_OUTPUT:
        return og_draft_port(draft, &draft->outputs, NULL);
    case OG_NODE_ATTR:
        return read_attr(record->g->file, draft);
    default:
        return og_skip_field(f);
    }
}

static og_status read_node(og_field_reader *f, graph_reader *g) {
    const char *kind = NULL;
    OG_TRY(expect_name(g->file, OG_NODE_OP, "a node's op", &kind));
    node_record record = {g};
    og_status status = og_start_draft(&g->file->loader, g->graph, kind, &record.draft);
    if (status == OG_OK)
        status = og_read_record(f, take_node_field, &record);
    return og_finish_draft(&record.draft, status, NULL);
}

/* In a new graph, a node's index counts those that were added before it. */
static og_status list_nodes(graph_reader *g, og_error *err) {
    g->node_count = (size_t)g->graph->node_slots;
    g->nodes = OG_NEW(&g->arena, og_node *, g->node_count);
    if (g->nodes == NULL)
        return og_fail_no_memory(err);
    OG_FOR_NODES (node, g->graph) {
        g->nodes[node->index] = node;
    }
    return OG_OK;
}

static og_status expect_node(og_field_reader *f, const graph_reader *g, int key,
                             og_node **out_node) {
    OG_TRY(expect_field(f, key, "an end of a control edge"));
    if (f->number >= g->node_count)
        return og_fail(f->err, OG_INVALID_FILE, "there is no node at position %" PRIu64, f->number);
    *out_node = g->nodes[f->number];
    return OG_OK;
}

static og_status read_control(og_field_reader *f, graph_reader *g) {
    og_node *first = NULL, *then = NULL;
    if (g->nodes == NULL)
        OG_TRY(list_nodes(g, f->err));
    OG_TRY(expect_node(f, g, OG_CONTROL_FIRST, &first));
    OG_TRY(expect_node(f, g, OG_CONTROL_THEN, &then));
    OG_TRY(og_read_record(f, take_unknown, NULL));
    return og_node_add_control(first, then, f->err);
}

typedef struct output_record {
    const char *name;
    og_read_shape hint;
} output_record;

static og_status take_output_field(og_field_reader *f, void *state) {
    output_record *record = state;
    if (f->key == OG_OUTPUT_NAME)
        return og_field_text(f, &record->name);
    return f->key == OG_OUTPUT_SHAPE ? read_shape(f, &record->hint) : og_skip_field(f);
}

static og_status read_output(og_field_reader *f, graph_reader *g) {
    output_record record = {0};
    OG_TRY(expect_field(f, OG_OUTPUT_UID, "an output's uid"));
    const uint64_t uid = og_field_step(f, &g->last.output);
    OG_TRY(og_read_record(f, take_output_field, &record));
    return og_load_output(&g->file->loader, g->graph, uid, record.name, &record.hint);
}

/* So that a huge graph and its file are not both in memory. */
static void give_back_pages(file_reader *file) {
    enum { STEP = 256 << 10 };
    const og_bytes done = {file->kept, (size_t)(file->fields.next - file->kept)};
    if (done.size < STEP)
        return;
    og_storage_evict(file->loader.storage, done);
    file->kept = file->fields.next;
}

static og_status take_graph_field(og_field_reader *f, void *state) {
    graph_reader *g = state;
    give_back_pages(g->file);
    switch (f->key) {
    case OG_GRAPH_OPTIONS:
        return read_options(f, g);
    case OG_GRAPH_TENSOR:
        return read_tensor(f, g);
    case OG_GRAPH_NODE:
        return read_node(f, g);
    case OG_GRAPH_CONTROL:
        return read_control(f, g);
    case OG_GRAPH_OUTPUT:
        return read_output(f, g);
    default:
        return og_skip_field(f);
    }
}

static og_status read_graph(void *file, og_graph *graph) {
    graph_reader g = {file, graph, .arena = {graph->arena->allocator}};
    const og_status status = og_read_record(&g.file->fields, take_graph_field, &g);
    og_arena_release(&g.arena);
    return status;
}

/* Without subgraphs, and as far as the fields are whole: the loader finds the rest. */
static size_t count_nodes(og_field_reader fields) {
    size_t count = 0, depth = 1;
    while (depth > 0 && og_next_field(&fields) == OG_OK) {
        count += depth == 1 && fields.key == OG_GRAPH_NODE;
        depth += (fields.key & OG_FIELD_FORM) == OG_RECORD_FIELD;
        depth -= fields.key == OG_END;
    }
    return count;
}

static og_status read_file(file_reader *file, og_bytes bytes, og_arena *scratch) {
    og_error *err = file->loader.err;
    og_bytes sections[OG_SECTION_COUNT];
    OG_TRY(og_read_sections(&file->loader, bytes, sections));
    OG_TRY(split_texts(sections[OG_NAMES_SECTION], scratch, &file->names, err));
    file->weights = file->loader.storage->weights = sections[OG_WEIGHTS_SECTION];
    const uint8_t *start = sections[OG_GRAPH_SECTION].data;
    file->fields = (og_field_reader){start, start + sections[OG_GRAPH_SECTION].size, err};
    OG_TRY(og_check_node_count(scratch, count_nodes(file->fields), err));
    file->kept = start;
    og_status status = read_graph(file, file->loader.root);
    if (status == OG_OK && file->fields.next != file->fields.end)
        status = og_fail(err, OG_INVALID_FILE, "the graph ends before its section does");
    if (status != OG_OK)
        og_error_prefix(err, "before byte %td", file->fields.next - (const uint8_t *)bytes.data);
    return status;
}

og_status og_binary_read(og_graph *graph, og_bytes bytes, og_error *err) {
    file_reader file = {0};
    og_arena scratch = {graph->arena->allocator};
    OG_TRY(og_start_loader(graph, &file.loader, err));
    const og_status status = read_file(&file, bytes, &scratch);
    og_arena_release(&scratch);
    return og_finish_loader(&file.loader, status);
}

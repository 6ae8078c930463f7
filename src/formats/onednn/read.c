/* Import. A tensor is described wherever it is used, so all ops are gone through twice: to settle
 * the tensors, and then to add the nodes. */
#include "formats/onednn/onednn.h"

#include "formats/native/json/members.h"
#include "formats/onednn/names.h"
#include "formats/onednn/respell.h"
#include "formats/vendor/inputs.h"
#include "ops/onednn/onednn.h"

#include <math.h>
#include <string.h>

/* Unknown keys are ignored. */
#define MEMBERS(...) ((const og_json_member[]){__VA_ARGS__, {.flags = OG_JSON_AND_OTHERS}})

typedef struct tensor {
    og_read_tensor read;
    bool is_produced, is_read, is_ended;
    bool is_added, is_listed; /* to the graph, and among its outputs */
} tensor;

typedef struct importer {
    og_json_reader r; /* first, so that the one leads to the other */
    og_map by_id;
    OG_ARRAY(tensor *) tensors; /* in the order of their first mention */
} importer;

typedef struct choice {
    const char *const *names;
    size_t count;
    const char *expected;
    size_t chosen;
} choice;

#define CHOICE(names, expected) ((choice){names, OG_COUNT_OF(names), expected})

static og_status take_choice(og_json_reader *r, json_object *value, void *out) {
    choice *c = out;
    for (c->chosen = 0; c->chosen < c->count; c->chosen++)
        if (c->names[c->chosen] != NULL &&
            strcmp(c->names[c->chosen], json_object_get_string(value)) == 0)
            return OG_OK;
    return og_json_mismatch(value, c->expected, r->err);
}

/* oneDNN writes 0 and 1 in attributes, and strings at the top. */
static og_status take_flag(og_json_reader *r, json_object *value, void *out) {
    static const char *const spellings[] = {"0", "1", "false", "true"};
    choice flag = CHOICE(spellings, "0 or 1");
    OG_TRY(value != NULL ? take_choice(r, value, &flag)
                         : og_json_mismatch(value, flag.expected, r->err));
    *(bool *)out = flag.chosen % 2;
    return OG_OK;
}

/* Any negative number is unknown. */
static og_status take_size(og_json_reader *r, json_object *value, void *shape) {
    int64_t size = 0;
    OG_TRY(og_json_take_signed(r, value, &size));
    return og_add_dim(shape, size < 0 ? OG_UNKNOWN : size, NULL, r->err);
}

static og_status take_sizes(og_json_reader *r, json_object *value, void *out) {
    og_read_shape *shape = out;
    OG_TRY(og_json_take_list(r, value, take_size, shape));
    shape->has_rank =
        shape->rank != 1 || json_object_get_int64(json_object_array_get_idx(value, 0)) != INT64_MIN;
    shape->rank *= shape->has_rank;
    return OG_OK;
}

static bool are_usable(const og_read_shape *strides, const og_read_shape *shape) {
    for (int axis = 0; axis < strides->rank; axis++)
        if (strides->dims[axis] < 0)
            return false;
    return strides->rank == shape->rank;
}

static og_status take_description(og_json_reader *r, json_object *value, og_read_tensor *out) {
    static const char *const layouts[] = {"strided", "undef", "any", "opaque"};
    static const char *const properties[] = {"undef", "variable", "constant", "host_scalar"};
    enum { STRIDED = 0, CONSTANT = 2, HOST_SCALAR = 3 };
    choice dtype = CHOICE(og_onednn_dtypes, "one of oneDNN's element types, such as \"f32\"");
    choice layout = CHOICE(layouts, "strided, undef, any or opaque");
    choice property = CHOICE(properties, "undef, variable, constant or host_scalar");
    og_read_shape strides = {0};
    OG_TRY(og_json_take_object(
        r, value,
        MEMBERS({"id", og_json_take_unsigned, &out->desc.uid, OG_JSON_REQUIRED},
                {"dtype", take_choice, &dtype}, {"shape", take_sizes, &out->shape},
                {"stride", take_sizes, &strides}, {"layout_type", take_choice, &layout},
                {"property_type", take_choice, &property})));
    out->desc.dtype = (og_dtype)dtype.chosen;
    out->desc.role = property.chosen == CONSTANT ? OG_ROLE_CONSTANT : OG_ROLE_INPUT;
    out->desc.is_by_value = property.chosen == HOST_SCALAR;
    if (layout.chosen == STRIDED && are_usable(&strides, &out->shape)) {
        memcpy(out->strides, strides.dims, sizeof out->strides);
        out->stride_count = (size_t)strides.rank;
    }
    return OG_OK;
}

static og_key id_key(uint64_t id) {
    return og_key_add((og_key){0}, id);
}

/* The producer's description counts, or else the first. Others only fill its gaps. */
static void merge(og_read_tensor *ruling, const og_read_tensor *other) {
    if (ruling->desc.dtype == OG_DTYPE_UNSET)
        ruling->desc.dtype = other->desc.dtype;
    if (!ruling->shape.has_rank) {
        ruling->shape = other->shape;
        ruling->stride_count = other->stride_count;
        memcpy(ruling->strides, other->strides, sizeof ruling->strides);
    }
}

typedef enum mention { AS_INPUT, AS_OUTPUT, AS_ENDED } mention;

static og_status note_tensor(og_json_reader *r, json_object *value, void *how) {
    importer *im = (importer *)r;
    const mention as = *(const mention *)how;
    og_read_tensor said = {0};
    OG_TRY(take_description(r, value, &said));
    tensor *known = og_map_get(&im->by_id, id_key(said.desc.uid));
    if (known == NULL) {
        known = og_arena_copy(&r->scratch, &(tensor){said}, 1, sizeof *known);
        if (known == NULL || !og_map_put(&im->by_id, id_key(said.desc.uid), known) ||
            !OG_PUSH(&r->scratch, &im->tensors, known))
            return og_fail_no_memory(r->err);
    }
    if (as == AS_OUTPUT) {
        merge(&said, &known->read);
        known->read = said;
        known->read.desc.role = OG_ROLE_RESULT;
        known->read.desc.is_by_value = false;
    } else {
        merge(&known->read, &said);
    }
    known->is_produced |= as == AS_OUTPUT;
    known->is_read |= as == AS_INPUT;
    known->is_ended |= as == AS_ENDED;
    return OG_OK;
}

static const char *kind_of(json_object *op) {
    const char *kind = json_object_get_string(json_object_object_get(op, "kind"));
    return kind == NULL ? "" : strcmp(kind, "BiasAddBackprop") == 0 ? "BiasAddBackward" : kind;
}

/* An op may lack "attrs", but then an object under another key is likely to be them, misspelled. */
static og_status check_strays(og_json_reader *r, json_object *op) {
    struct json_object_iter each;
    json_object_object_foreachC(op, each) {
        if (json_object_is_type(each.val, json_type_object) && !json_object_object_get(op, "attrs"))
            return og_fail(r->err, OG_INVALID_FILE, "has '%.200s', but no 'attrs'", each.key);
    }
    return OG_OK;
}

static og_status note_op(og_json_reader *r, json_object *op, void *unused) {
    (void)unused;
    mention input = strcmp(kind_of(op), "End") == 0 ? AS_ENDED : AS_INPUT, output = AS_OUTPUT;
    OG_TRY(og_json_take_object(r, op,
                               MEMBERS({"kind", .flags = OG_JSON_REQUIRED},
                                       {"inputs", note_tensor, &input, OG_JSON_LIST},
                                       {"outputs", note_tensor, &output, OG_JSON_LIST})));
    return check_strays(r, op);
}

static og_status add_input(importer *im, tensor *t) {
    if (t->is_produced || t->is_added)
        return OG_OK;
    t->is_added = true;
    return og_load_tensor(&im->r.loader, im->r.loader.root, &t->read);
}

static og_status add_result(importer *im, tensor *t) {
    return t->is_produced ? og_load_tensor(&im->r.loader, im->r.loader.root, &t->read) : OG_OK;
}

static og_status add_output(importer *im, tensor *t) {
    if (t->is_listed || !(t->is_ended || (t->is_produced && !t->is_read)))
        return OG_OK;
    t->is_listed = true;
    return og_load_output(&im->r.loader, im->r.loader.root, t->read.desc.uid, NULL,
                          &(og_read_shape){0});
}

/* A list of ports, which may be NULL, is too unreliable to decide more than the order. */
static og_status add_all(importer *im, json_object *ports, og_status (*add)(importer *, tensor *)) {
    const size_t listed =
        json_object_is_type(ports, json_type_array) ? json_object_array_length(ports) : 0;
    for (size_t i = 0; i < listed; i++) {
        tensor *t = og_map_get(&im->by_id,
                               id_key(json_object_get_uint64(json_object_array_get_idx(ports, i))));
        if (t != NULL)
            OG_TRY(add(im, t));
    }
    for (size_t i = 0; i < im->tensors.count; i++)
        OG_TRY(add(im, im->tensors.items[i]));
    return OG_OK;
}

/* The digits are kept as they were written, but the range is float32's. */
static og_status take_float(og_json_reader *r, json_object *value, void *out) {
    double *number = out;
    OG_TRY(og_json_get_element(value, OG_F64, number, r->err));
    *number = isinf((float)*number) ? (float)*number : *number;
    return OG_OK;
}

/* Both kinds of items take 8 bytes. */
static og_status take_numbers(og_json_reader *r, json_object *list, og_attr *attr) {
    if (!json_object_is_type(list, json_type_array))
        return og_json_mismatch(list, "a list", r->err);
    const size_t count = json_object_array_length(list);
    char *items = og_arena_alloc(&r->scratch, count, sizeof(int64_t));
    if (items == NULL)
        return og_fail_no_memory(r->err);
    og_json_taker *take = attr->kind == OG_KIND_INTS ? og_json_take_signed : take_float;
    for (size_t i = 0; i < count; i++)
        OG_TRY(take(r, json_object_array_get_idx(list, i), items + i * sizeof(int64_t)));
    if (attr->kind == OG_KIND_INTS)
        attr->value.ints = (og_ints){(const int64_t *)items, (int64_t)count};
    else
        attr->value.floats = (og_floats){(const double *)items, (int64_t)count};
    return OG_OK;
}

/* The op's row decides the kind, whatever "type" says. */
static og_status take_attr_value(og_json_reader *r, json_object *value, void *out) {
    og_attr *attr = out;
    switch (attr->kind) {
    case OG_KIND_BOOL:
        return take_flag(r, value, &attr->value.b);
    case OG_KIND_INT:
        return og_json_take_signed(r, value, &attr->value.i);
    case OG_KIND_FLOAT:
        return take_float(r, value, &attr->value.f);
    case OG_KIND_STRING:
        return og_json_take_text(r, value, &attr->value.string);
    default:
        return take_numbers(r, value, attr);
    }
}

static og_status take_attrs(og_json_reader *r, json_object *attrs, void *draft) {
    if (!json_object_is_type(attrs, json_type_object))
        return og_json_mismatch(attrs, "an object", r->err);
    struct json_object_iter each;
    json_object_object_foreachC(attrs, each) {
        if (strcmp(each.key, "partition_id") == 0 || strcmp(each.key, "backend") == 0)
            continue; /* notes that oneDNN adds to dumps of partitions */
        og_attr *attr = NULL;
        OG_TRY(og_draft_attr(draft, each.key, &attr));
        const og_status status = og_json_take_object(
            r, each.val, MEMBERS({"value", take_attr_value, attr, OG_JSON_REQUIRED}));
        if (status != OG_OK)
            return og_error_wrap(r->err, status, "%s", each.key);
    }
    return OG_OK;
}

typedef struct side {
    og_draft *draft;
    og_port_list *ports;
} side;

static og_status take_port(og_json_reader *r, json_object *value, void *out) {
    (void)r;
    const side *s = out;
    const uint64_t id = json_object_get_uint64(json_object_object_get(value, "id"));
    return og_draft_port(s->draft, s->ports, &id);
}

static og_status fill_draft(og_json_reader *r, json_object *op, og_draft *draft) {
    draft->desc.has_id = json_object_object_get(op, "id") != NULL;
    return og_json_take_object(
        r, op,
        MEMBERS({"id", og_json_take_unsigned, &draft->desc.id},
                {"name", og_json_take_text, &draft->desc.name}, {"attrs", take_attrs, draft},
                {"inputs", take_port, &(side){draft, &draft->inputs}, OG_JSON_LIST},
                {"outputs", take_port, &(side){draft, &draft->outputs}, OG_JSON_LIST}));
}

static og_status add_op(og_json_reader *r, json_object *op, void *unused) {
    (void)unused;
    char kind[128];
    snprintf(kind, sizeof kind, OG_ONEDNN_PREFIX "%.100s", kind_of(op));
    og_draft draft;
    const og_status status = og_start_draft(&r->loader, r->loader.root, kind, &draft);
    return og_finish_draft(&draft, status == OG_OK ? fill_draft(r, op, &draft) : status, NULL);
}

static og_status read_document(importer *im, json_object *root) {
    og_json_reader *r = &im->r;
    og_graph_options options = {sizeof options};
    choice engine = CHOICE(og_onednn_engines, "cpu, gpu or any");
    OG_TRY(og_json_take_object(
        r, root,
        MEMBERS({"engine_kind", take_choice, &engine},
                {"fpmath_mode", og_json_take_fpmath_mode, &options.fpmath_mode},
                {"fpmath_mode_apply_to_int", take_flag, &options.fpmath_applies_to_int},
                {"graph", note_op, NULL, OG_JSON_LIST | OG_JSON_REQUIRED})));
    options.has_preferred_engine = engine.chosen > 0;
    options.preferred_engine = og_name_id(og_onednn_engines[engine.chosen]);
    OG_TRY(og_graph_set_options(r->loader.root, &options, r->err));
    OG_TRY(add_all(im, json_object_object_get(root, "input_ports"), add_input));
    OG_TRY(add_all(im, NULL, add_result));
    OG_TRY(og_json_take_object(r, root, MEMBERS({"graph", add_op, NULL, OG_JSON_LIST})));
    return add_all(im, json_object_object_get(root, "output_ports"), add_output);
}

static og_status parse_and_read(importer *im, og_bytes text) {
    og_json_reader *r = &im->r;
    json_object *root = NULL;
    OG_TRY(og_json_check_node_count(text, "\"graph\"", &r->scratch, r->err));
    if (!og_quote_special_floats(&text, &r->scratch))
        return og_fail_no_memory(r->err);
    OG_TRY(og_json_parse(text, &r->scratch, &root, r->err));
    og_status status = json_object_is_type(root, json_type_object)
                           ? og_json_check_exact(text, &r->scratch, r->err)
                           : og_json_mismatch(root, "an object", r->err);
    if (status == OG_OK)
        status = read_document(im, root);
    json_object_put(root);
    return status;
}

og_status og_onednn_read(og_graph *graph, og_bytes bytes, const char *path, og_error *err) {
    importer im = {{.scratch = {graph->arena->allocator}, .err = err}, {&im.r.scratch}};
    OG_TRY(og_start_loader(graph, &im.r.loader, err));
    const og_status status = parse_and_read(&im, bytes);
    og_arena_release(&im.r.scratch);
    OG_TRY(og_finish_loader(&im.r.loader, status));
    return og_load_weights(graph, path, err);
}

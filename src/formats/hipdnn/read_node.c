/* Reading a node by its schema. Files differ in where they put a key, so it may be anywhere. */
#include "formats/hipdnn/reader.h"

#include "formats/native/json/json.h"
#include "ops/ops.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

static const char *const inner_objects[] = {"inputs", "outputs", "attributes", "parameters"};

typedef struct node_reader {
    og_hipdnn_reader *r;
    const og_hipdnn_node *schema;
    json_object *places[1 + OG_COUNT_OF(inner_objects)]; /* the node and those; each may be NULL */
    og_hipdnn_draft draft;
    og_error *err;
} node_reader;

static og_status find_places(node_reader *n, json_object *node) {
    n->places[0] = node;
    for (size_t i = 0; i < OG_COUNT_OF(inner_objects); i++) {
        json_object *place = n->places[1 + i] = json_object_object_get(node, inner_objects[i]);
        if (place != NULL && !json_object_is_type(place, json_type_object))
            return og_hipdnn_blame(n->r, inner_objects[i],
                                   og_json_mismatch(place, "an object", n->err));
    }
    return OG_OK;
}

/* Leaves `value` as it is if the key is absent or null everywhere. */
static og_status find(const node_reader *n, const char *key, json_object **value) {
    for (size_t i = 0; i < OG_COUNT_OF(n->places); i++) {
        json_object *found = json_object_object_get(n->places[i], key);
        if (found != NULL && *value != NULL && !json_object_equal(found, *value))
            return og_fail(n->err, OG_INVALID_FILE, "is given twice, with different values");
        *value = found != NULL ? found : *value;
    }
    return OG_OK;
}

static bool is_known_key(const og_hipdnn_node *schema, const char *text) {
    og_hipdnn_key key;
    bool is_known = false;
    for (const char *list = schema->inputs; og_hipdnn_next_port(&list, &key);)
        is_known |= strcmp(key.text, text) == 0;
    for (const char *list = schema->outputs; og_hipdnn_next_port(&list, &key);)
        is_known |= strcmp(key.text, text) == 0;
    for (const char *list = schema->attrs; og_hipdnn_next_attr(&list, &key);)
        is_known |= strcmp(key.text, text) == 0;
    return is_known;
}

static bool is_unused(json_object *value) {
    return value == NULL ||
           (json_object_is_type(value, json_type_array) && json_object_array_length(value) == 0);
}

/* Other unknown keys are ignored, as hipDNN does, but to ignore a port would change the result. */
static og_status refuse_unknown_ports(const node_reader *n, json_object *place) {
    struct json_object_iter each;
    json_object_object_foreachC(place, each) {
        if (fnmatch("*_tensor_uid*", each.key, 0) == 0 && !is_unused(each.val) &&
            !is_known_key(n->schema, each.key))
            return og_fail(n->err, OG_UNSUPPORTED, "the port '%.200s' is not supported", each.key);
    }
    return OG_OK;
}

static og_status add_port(node_reader *n, og_hipdnn_tensors *ports, json_object *value) {
    og_hipdnn_tensor *tensor = NULL;
    if (value != NULL) {
        int64_t uid = 0;
        OG_TRY(og_json_get_element(value, OG_I64, &uid, n->err));
        if ((tensor = og_hipdnn_find_tensor(n->r, uid)) == NULL)
            return og_fail(n->err, OG_INVALID_FILE, "no tensor has the uid %" PRId64, uid);
        *(ports == &n->draft.inputs ? &tensor->is_read : &tensor->is_produced) = true;
    }
    return OG_PUSH(&n->r->scratch, ports, tensor) ? OG_OK : og_fail_no_memory(n->err);
}

static og_status read_port(node_reader *n, const og_hipdnn_key *key, og_hipdnn_tensors *ports) {
    json_object *value = NULL;
    OG_TRY(find(n, key->text, &value));
    if (strcmp(key->text, "epsilon_tensor_uid") == 0)
        OG_TRY(find(n, "epsilon_uid", &value));
    if (key->mark == OG_HIPDNN_NO_PORTS)
        return is_unused(value) ? OG_OK
                                : og_fail(n->err, OG_UNSUPPORTED,
                                          "statistics from other devices are not supported");
    if (key->mark == '\0' && value == NULL)
        return og_fail(n->err, OG_INVALID_FILE, "is missing");
    if (key->mark != OG_HIPDNN_ALL_PORTS)
        return add_port(n, ports, value);
    if (value != NULL && !json_object_is_type(value, json_type_array))
        return og_json_mismatch(value, "a list of uids", n->err);
    for (size_t i = 0; value != NULL && i < json_object_array_length(value); i++)
        OG_TRY(add_port(n, ports, json_object_array_get_idx(value, i)));
    return OG_OK;
}

static og_status read_ports(node_reader *n, const char *list, og_hipdnn_tensors *ports) {
    for (og_hipdnn_key key; og_hipdnn_next_port(&list, &key);)
        OG_TRY(og_hipdnn_blame(n->r, key.text, read_port(n, &key, ports)));
    while (ports->count > 0 && ports->items[ports->count - 1] == NULL)
        ports->count--;
    return OG_OK;
}

static bool says_unset(const char *text) {
    return strcasecmp(text, "unset") == 0 || strcasecmp(text, "not_set") == 0 ||
           strcasecmp(text, OG_HIPDNN_NO_PADDING_MODE) == 0;
}

/* Gives NULL for one that says it is unset. A text that is no choice is left for the op to refuse,
 * which lists them. */
static og_status read_string(const node_reader *n, const og_attr_spec *spec, json_object *value,
                             const char **out_text) {
    const bool is_number = json_object_is_type(value, json_type_int);
    if (!json_object_is_type(value, json_type_string) &&
        !(is_number && strcmp(spec->name, "forward_phase") == 0))
        return og_json_mismatch(value, "a string", n->err);
    *out_text = json_object_get_string(value);
    if (spec->choices == NULL)
        return OG_OK;
    if (is_number ? json_object_get_int64(value) == 0 : says_unset(*out_text)) {
        *out_text = NULL;
        return OG_OK;
    }
    for (int i = 0; spec->choices[i] != NULL; i++)
        if (is_number ? json_object_get_int64(value) == i + 1
                      : strcasecmp(*out_text, spec->choices[i]) == 0)
            *out_text = spec->choices[i];
    return OG_OK;
}

static og_status read_attr(node_reader *n, const og_attr_spec *spec) {
    json_object *value = NULL;
    OG_TRY(find(n, spec->name, &value));
    if (value == NULL)
        return OG_OK;
    og_attr attr = {spec->name, spec->kind};
    if (spec->kind == OG_KIND_STRING)
        OG_TRY(read_string(n, spec, value, &attr.value.string));
    else if (spec->kind == OG_KIND_INTS)
        OG_TRY(og_hipdnn_get_ints(n->r, value, &attr.value.ints));
    else
        OG_TRY(og_json_get_element(value, og_json_element_type(spec->kind), &attr.value, n->err));
    if (spec->kind == OG_KIND_STRING && attr.value.string == NULL)
        return OG_OK;
    return OG_PUSH(&n->r->scratch, &n->draft.attrs, attr) ? OG_OK : og_fail_no_memory(n->err);
}

static og_status read_contents(node_reader *n, json_object *object) {
    OG_TRY(og_op_find_listed(NULL, og_hipdnn_kind(n->schema).text, &n->draft.op, n->err));
    OG_TRY(og_hipdnn_get_text(n->r, object, "name", &n->draft.desc.name));
    OG_TRY(og_hipdnn_get_dtype(n->r, object, "compute_data_type", &n->draft.desc.compute_dtype));
    OG_TRY(find_places(n, object));
    for (size_t i = 0; i < OG_COUNT_OF(n->places); i++)
        if (n->places[i] != NULL)
            OG_TRY(refuse_unknown_ports(n, n->places[i]));
    OG_TRY(read_ports(n, n->schema->inputs, &n->draft.inputs));
    OG_TRY(read_ports(n, n->schema->outputs, &n->draft.outputs));
    if (n->draft.outputs.count == 0)
        return og_fail(n->err, OG_INVALID_FILE, "has no outputs");
    const char *list = n->schema->attrs;
    for (og_hipdnn_key key; og_hipdnn_next_attr(&list, &key);)
        OG_TRY(
            og_hipdnn_blame(n->r, key.text, read_attr(n, og_attr_spec_of(n->draft.op, key.text))));
    return OG_PUSH(&n->r->scratch, &n->r->drafts, n->draft) ? OG_OK : og_fail_no_memory(n->err);
}

og_status og_hipdnn_read_node(og_hipdnn_reader *r, json_object *object) {
    const char *type = "";
    OG_TRY(og_hipdnn_require(r, object, "type"));
    OG_TRY(og_hipdnn_get_text(r, object, "type", &type));
    node_reader n = {r, og_hipdnn_node_of_type(type), .err = r->err};
    if (n.schema == NULL)
        return og_fail(r->err, OG_UNSUPPORTED, "the node type '%.200s' is not supported", type);
    return og_hipdnn_blame(r, n.schema->type, read_contents(&n, object));
}

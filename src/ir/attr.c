#include "ir/attr.h"

#include "ir/graph.h"

#include <string.h>

static const struct {
    const char *name, *phrase;
} kinds[] = {
    [OG_KIND_BOOL] = {"bool", "a bool"},
    [OG_KIND_INT] = {"int", "an int"},
    [OG_KIND_FLOAT] = {"float", "a float"},
    [OG_KIND_STRING] = {"string", "a string"},
    [OG_KIND_BOOLS] = {"bools", "a list of bools"},
    [OG_KIND_INTS] = {"ints", "a list of ints"},
    [OG_KIND_FLOATS] = {"floats", "a list of floats"},
    [OG_KIND_STRINGS] = {"strings", "a list of strings"},
    [OG_KIND_TENSOR] = {"tensor", "a tensor"},
    [OG_KIND_GRAPH] = {"graph", "a graph"},
};

const char *og_attr_kind_name(og_attr_kind kind) {
    return og_is_attr_kind(kind) ? kinds[kind].name : "invalid";
}

bool og_attr_kind_from_name(const char *name, og_attr_kind *out_kind) {
    for (og_attr_kind kind = OG_KIND_INT; name != NULL && og_is_attr_kind(kind); kind++) {
        if (strcmp(kinds[kind].name, name) == 0) {
            *out_kind = kind;
            return true;
        }
    }
    return false;
}

static bool same_name(const char *a, const char *b) {
    return a[0] == b[0] && strcmp(a, b) == 0;
}

const og_attr_spec *og_attr_spec_of(const og_op_def *op, const char *name) {
    const og_attr_spec *spec = og_attr_spec_at(op, 0);
    for (size_t i = 1; spec != NULL && !same_name(spec->name, name); i++)
        spec = og_attr_spec_at(op, i);
    return spec;
}

static int find_choice(const og_attr_spec *spec, const char *text) {
    for (int i = 0; spec->choices[i] != NULL; i++)
        if (strcmp(spec->choices[i], text) == 0)
            return i;
    return -1;
}

const og_attr *og_attr_find(const og_node *node, const char *name) {
    for (int i = 0; i < node->attrs.count; i++)
        if (same_name(node->attrs.items[i].name, name))
            return &node->attrs.items[i];
    return NULL;
}

og_attr_value og_attr_get(const og_node *node, const char *name) {
    const og_attr *attr = og_attr_find(node, name);
    if (attr != NULL)
        return attr->value;
    const og_attr_spec *spec = og_attr_spec_of(node->op, name);
    return spec->choices != NULL ? (og_attr_value){.string = spec->choices[0]} : spec->fallback;
}

int og_attr_choice(const og_node *node, const char *name) {
    const og_attr *attr = og_attr_find(node, name);
    return attr == NULL ? 0 : find_choice(og_attr_spec_of(node->op, name), attr->value.string);
}

static og_status check_attr(const og_node *node, const og_attr *attr, og_error *err) {
    const og_attr_spec *spec = og_attr_spec_of(node->op, attr->name);
    if (spec == NULL)
        return og_fail(err, OG_UNSUPPORTED, "unknown attribute '%s'", attr->name);
    if (og_attr_find(node, attr->name) != attr)
        return og_fail(err, OG_INVALID_GRAPH, "attribute '%s' is given twice", attr->name);
    if (spec->kind != attr->kind)
        return og_fail(err, OG_INVALID_GRAPH, "attribute '%s' must be %s, but is %s", attr->name,
                       kinds[spec->kind].phrase, kinds[attr->kind].phrase);
    if (spec->choices != NULL && find_choice(spec, attr->value.string) < 0)
        return og_fail(err, OG_UNSUPPORTED, "attribute '%s' has the unknown value '%s'", attr->name,
                       attr->value.string);
    return OG_OK;
}

og_status og_attrs_check(const og_node *node, og_error *err) {
    for (int i = 0; i < node->attrs.count; i++)
        OG_TRY(check_attr(node, &node->attrs.items[i], err));
    const og_attr_spec *spec;
    for (size_t i = 0; (spec = og_attr_spec_at(node->op, i)) != NULL; i++)
        if (spec->required && og_attr_find(node, spec->name) == NULL)
            return og_fail(err, OG_INVALID_GRAPH, "attribute '%s' is missing", spec->name);
    return OG_OK;
}

static og_status check_list(const og_attr *attr, og_error *err) {
    const og_ints list = attr->value.ints; /* all lists are laid out alike */
    if (list.count < 0 || list.count > INT_MAX || (list.count > 0 && list.data == NULL))
        return og_fail(err, OG_INVALID_ARGUMENT, "has %" PRId64 " items%s", list.count,
                       list.data == NULL ? " at NULL" : "");
    for (int64_t i = 0; attr->kind == OG_KIND_STRINGS && i < list.count; i++)
        if (attr->value.strings.data[i] == NULL)
            return og_fail(err, OG_INVALID_ARGUMENT, "item %" PRId64 " is NULL", i);
    return OG_OK;
}

og_status og_attr_check_value(const og_attr *attr, og_error *err) {
    const og_attr_kind kind = attr->kind;
    if (!og_is_attr_kind(kind))
        return og_fail(err, OG_INVALID_ARGUMENT, "%d is not a kind", (int)kind);
    if ((kind == OG_KIND_STRING && attr->value.string == NULL) ||
        (kind == OG_KIND_TENSOR && attr->value.tensor == NULL) ||
        (kind == OG_KIND_GRAPH && attr->value.graph == NULL))
        return og_fail(err, OG_INVALID_ARGUMENT, "is NULL");
    const bool is_list = kind == OG_KIND_BOOLS || kind == OG_KIND_INTS || kind == OG_KIND_FLOATS ||
                         kind == OG_KIND_STRINGS;
    return is_list ? check_list(attr, err) : OG_OK;
}

og_bytes og_attr_list_bytes(const og_attr *attr) {
    const og_attr_value *value = &attr->value;
    if (attr->kind == OG_KIND_BOOLS)
        return (og_bytes){value->bools.data, (size_t)value->bools.count * sizeof(bool)};
    if (attr->kind == OG_KIND_FLOATS)
        return (og_bytes){value->floats.data, (size_t)value->floats.count * sizeof(double)};
    return (og_bytes){value->ints.data, (size_t)value->ints.count * sizeof(int64_t)};
}

static const char *copy_string(og_arena *arena, const char *text) {
    return og_arena_string(arena, text, strlen(text));
}

static const void *copy_list(og_arena *arena, const og_attr *attr) {
    const og_bytes list = og_attr_list_bytes(attr);
    return og_arena_copy(arena, list.data, list.size, 1);
}

static const char *const *copy_strings(og_arena *arena, og_strings strings) {
    const char **copies = OG_NEW(arena, const char *, strings.count);
    for (int64_t i = 0; copies != NULL && i < strings.count; i++)
        if ((copies[i] = copy_string(arena, strings.data[i])) == NULL)
            return NULL;
    return copies;
}

bool og_attr_copy_value(og_arena *arena, og_attr *attr) {
    og_attr_value *value = &attr->value;
    switch (attr->kind) {
    case OG_KIND_STRING:
        return (value->string = copy_string(arena, value->string)) != NULL;
    case OG_KIND_BOOLS:
        return (value->bools.data = copy_list(arena, attr)) != NULL;
    case OG_KIND_INTS:
        return (value->ints.data = copy_list(arena, attr)) != NULL;
    case OG_KIND_FLOATS:
        return (value->floats.data = copy_list(arena, attr)) != NULL;
    case OG_KIND_STRINGS:
        return (value->strings.data = copy_strings(arena, value->strings)) != NULL;
    default:
        return true;
    }
}

bool og_attrs_copy(og_arena *arena, og_attrs attrs, og_attrs *out_copy) {
    og_attr *items = og_arena_copy(arena, attrs.items, (size_t)attrs.count, sizeof *items);
    if (items == NULL)
        return false;
    for (int i = 0; i < attrs.count; i++)
        if (!og_attr_copy_value(arena, &items[i]))
            return false;
    *out_copy = (og_attrs){items, attrs.count};
    return true;
}

og_key og_key_add_attr(og_key key, const og_attr *attr) {
    const og_attr_value *value = &attr->value;
    key = og_key_add_text(key, attr->name);
    switch (attr->kind) {
    case OG_KIND_BOOL:
        return og_key_add(key, value->b);
    case OG_KIND_INT:
    case OG_KIND_FLOAT:
        return og_key_add(key, (uint64_t)value->i);
    case OG_KIND_STRING:
        return og_key_add_text(key, value->string);
    case OG_KIND_STRINGS:
        for (int64_t i = 0; i < value->strings.count; i++)
            key = og_key_add_text(key, value->strings.data[i]);
        return og_key_add(key, (uint64_t)value->strings.count);
    case OG_KIND_TENSOR: {
        const og_literal literal = og_literal_of(value->tensor);
        return og_key_add_type(og_key_add_key(key, og_literal_key(&literal)), &literal.type);
    }
    case OG_KIND_GRAPH:
        return og_key_add_key(key, og_key_of_address(value->graph));
    default: {
        const og_bytes list = og_attr_list_bytes(attr);
        return og_key_add_bytes(key, list.data, list.size);
    }
    }
}

og_key og_key_add_attrs(og_key key, og_attrs attrs) {
    for (int i = 0; i < attrs.count; i++)
        key = og_key_add_attr(key, &attrs.items[i]);
    return og_key_add(key, (uint64_t)attrs.count);
}

og_literal og_literal_of(const og_tensor *tensor) {
    og_literal literal = {{tensor->dtype, tensor->rank}, tensor->data, tensor->strides != NULL};
    for (int axis = 0; axis < tensor->rank; axis++)
        literal.type.dims[axis] = tensor->dims[axis];
    return literal;
}

const og_tensor *og_tensor_of(og_arena *arena, const og_literal *literal) {
    const og_type *type = &literal->type;
    og_tensor *tensor = OG_NEW(arena, og_tensor, 1);
    const int64_t *dims = og_arena_copy(arena, type->dims, (size_t)type->rank, sizeof *dims);
    int64_t *strides = literal->is_transient ? OG_NEW(arena, int64_t, type->rank) : NULL;
    if (tensor == NULL || dims == NULL || (literal->is_transient && strides == NULL))
        return NULL;
    if (strides != NULL)
        og_dense_strides(type->rank, dims, strides);
    *tensor =
        (og_tensor){sizeof *tensor, type->dtype, type->rank, dims, strides, (void *)literal->data};
    return tensor;
}

og_key og_literal_key(const og_literal *literal) {
    const size_t size = og_type_bytes(&literal->type);
    if (literal->is_transient || og_type_count(&literal->type) <= OG_SMALL_CONSTANT)
        return og_key_add_bytes((og_key){0}, literal->data, size);
    return og_key_add(og_key_of_address(literal->data), size);
}

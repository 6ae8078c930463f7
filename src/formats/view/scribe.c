#include "formats/view/scribe.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MOST_LISTED = 8 };

/* Makes room for `size` more bytes and a zero, and gives where they go; NULL on failure. */
static char *extend(og_scribe *s, size_t size) {
    while (!s->failed && s->text.capacity - s->text.count <= size)
        s->failed =
            !og_array_make_room(s->arena, &s->text.items, s->text.capacity, &s->text.capacity, 1);
    if (s->failed)
        return NULL;
    s->text.count += size;
    return s->text.items + s->text.count - size;
}

void og_scribe_add(og_scribe *s, const char *format, ...) {
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    const int size = vsnprintf(NULL, 0, format, args);
    s->failed |= size < 0;
    char *end = extend(s, (size_t)size);
    if (end != NULL)
        vsnprintf(end, (size_t)size + 1, format, again);
    va_end(again);
    va_end(args);
}

void og_scribe_add_bytes(og_scribe *s, const char *bytes, size_t size) {
    char *end = extend(s, size);
    if (end != NULL)
        memcpy(end, bytes, size);
}

const char *og_scribe_take(og_scribe *s) {
    const size_t size = s->text.count;
    const char *text = size > 0 && !s->failed ? og_arena_string(s->arena, s->text.items, size) : "";
    s->text.count = 0;
    s->failed |= text == NULL;
    return text != NULL ? text : "";
}

/* The length of the character at `at`; 0 for a control character, or a byte that is not UTF-8. */
static size_t printable_length(const char *at) {
    const unsigned char *bytes = (const unsigned char *)at;
    const bool is_control =
        bytes[0] < 0x20 || bytes[0] == 0x7F || (bytes[0] == 0xC2 && bytes[1] < 0xA0);
    return is_control ? 0 : (size_t)og_utf8_length(at);
}

static void add_quoted(og_scribe *s, const char *text) {
    og_scribe_add(s, "\"");
    while (*text != '\0') {
        const size_t length = printable_length(text);
        if (*text == '"' || *text == '\\' || *text == '\n')
            og_scribe_add(s, "\\%c", *text == '\n' ? 'n' : *text);
        else if (length == 0)
            og_scribe_add(s, "\\x%02x", (unsigned char)*text);
        else
            og_scribe_add_bytes(s, text, length);
        text += length > 0 ? length : 1;
    }
    og_scribe_add(s, "\"");
}

void og_scribe_add_name(og_scribe *s, const char *name) {
    const size_t plain =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:+-");
    if (plain > 0 && name[plain] == '\0')
        og_scribe_add_bytes(s, name, plain);
    else
        add_quoted(s, name);
}

static void add_shaped(og_scribe *s, const og_type *type, const char *const *dim_names) {
    if (og_is_container(type->dtype)) {
        og_scribe_add(s, "%s", og_dtype_name(type->dtype));
        return;
    }
    og_scribe_add(s, "%s[%s", type->dtype != OG_DTYPE_UNSET ? og_dtype_name(type->dtype) : "?",
                  type->rank == OG_RANK_UNKNOWN ? "..." : "");
    for (int axis = 0; axis < type->rank; axis++) {
        og_scribe_add(s, "%s", axis > 0 ? "," : "");
        if (og_dim_is_known(type->dims[axis]))
            og_scribe_add(s, "%" PRId64, type->dims[axis]);
        else if (dim_names != NULL && dim_names[axis] != NULL)
            og_scribe_add_name(s, dim_names[axis]);
        else
            og_scribe_add(s, "?");
    }
    og_scribe_add(s, "]");
}

void og_scribe_add_type(og_scribe *s, const og_type *type) {
    add_shaped(s, type, og_interned(type)->dim_names);
}

static void add_few_elements(og_scribe *s, const og_type *type, const void *data) {
    const int64_t count = og_type_count(type);
    if (count > MOST_LISTED)
        return;
    og_scribe_add(s, " = %s", type->rank > 0 ? "[" : "");
    for (int64_t i = 0; i < count; i++) {
        og_scribe_add(s, "%s", i > 0 ? "," : "");
        if (og_dtype_is_float(type->dtype))
            og_scribe_add(s, "%g", og_load_double(data, type->dtype, i));
        else if (type->dtype == OG_U64)
            og_scribe_add(s, "%" PRIu64, (uint64_t)og_load_int(data, type->dtype, i));
        else
            og_scribe_add(s, "%" PRId64, og_load_int(data, type->dtype, i));
    }
    og_scribe_add(s, "%s", type->rank > 0 ? "]" : "");
}

void og_scribe_add_elements(og_scribe *s, const og_value *value) {
    if (og_is_constant(value) && value->data != NULL)
        add_few_elements(s, value->type, value->data);
}

static void add_list(og_scribe *s, const og_attr *attr, int64_t count) {
    og_scribe_add(s, "[");
    for (int64_t i = 0; i < og_min(count, MOST_LISTED); i++) {
        og_scribe_add(s, "%s", i > 0 ? "," : "");
        if (attr->kind == OG_KIND_INTS)
            og_scribe_add(s, "%" PRId64, attr->value.ints.data[i]);
        else if (attr->kind == OG_KIND_FLOATS)
            og_scribe_add(s, "%g", attr->value.floats.data[i]);
        else if (attr->kind == OG_KIND_BOOLS)
            og_scribe_add(s, "%s", attr->value.bools.data[i] ? "true" : "false");
        else
            add_quoted(s, attr->value.strings.data[i]);
    }
    og_scribe_add(s, "%s]", count > MOST_LISTED ? ",..." : "");
}

static void add_tensor(og_scribe *s, const og_tensor *tensor) {
    const og_literal literal = og_literal_of(tensor);
    add_shaped(s, &literal.type, NULL);
    add_few_elements(s, &literal.type, literal.data);
}

void og_scribe_add_attr(og_scribe *s, const og_attr *attr) {
    const og_attr_value *value = &attr->value;
    og_scribe_add_name(s, attr->name);
    og_scribe_add(s, "%s", attr->kind != OG_KIND_GRAPH ? "=" : "");
    switch (attr->kind) {
    case OG_KIND_BOOL:
        og_scribe_add(s, "%s", value->b ? "true" : "false");
        break;
    case OG_KIND_INT:
        og_scribe_add(s, "%" PRId64, value->i);
        break;
    case OG_KIND_FLOAT:
        og_scribe_add(s, "%g", value->f);
        break;
    case OG_KIND_STRING:
        add_quoted(s, value->string);
        break;
    case OG_KIND_BOOLS:
        add_list(s, attr, value->bools.count);
        break;
    case OG_KIND_INTS:
        add_list(s, attr, value->ints.count);
        break;
    case OG_KIND_FLOATS:
        add_list(s, attr, value->floats.count);
        break;
    case OG_KIND_STRINGS:
        add_list(s, attr, value->strings.count);
        break;
    case OG_KIND_TENSOR:
        add_tensor(s, value->tensor);
        break;
    case OG_KIND_GRAPH:
        break;
    }
}

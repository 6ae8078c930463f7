#include "formats/onnx/wire.h"

#include <string.h>

/* A graph inside a node takes three levels. */
enum { MAX_DEPTH = 100, MAX_VARINT_BYTES = 10 };

typedef enum wire_type { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 } wire_type;

typedef struct decoder {
    og_arena *arena;
    const uint8_t *start, *end;
    bool blamed; /* whether the error already names a place */
    og_error *err;
} decoder;

typedef struct cursor {
    const uint8_t *next, *end;
    bool cut; /* whether the end of the file may have come before the message's own */
} cursor;

/* One field as it lies in the file. */
typedef struct record {
    const uint8_t *start;
    uint64_t number, varint;
    wire_type type;
    cursor payload;
} record;

static bool read_varint(cursor *c, uint64_t *out_value) {
    *out_value = 0;
    for (int i = 0; i < MAX_VARINT_BYTES && c->next < c->end; i++) {
        const uint8_t byte = *c->next++;
        *out_value |= (uint64_t)(byte & 0x7F) << (7 * i);
        if (byte < 0x80)
            return true;
    }
    return false;
}

static og_status fail_damaged(const decoder *d, const uint8_t *at, const char *cause) {
    return og_fail(d->err, OG_INVALID_FILE, "the file is damaged at byte %td: %s", at - d->start,
                   cause);
}

static og_status fail_truncated(const decoder *d, const uint8_t *field) {
    return og_fail(
        d->err, OG_INVALID_FILE,
        "the file is truncated: it ends after %td bytes, inside a field that starts at byte %td",
        d->end - d->start, field - d->start);
}

static og_status fail_overrun(const decoder *d, const cursor *c, const record *r) {
    return c->cut && c->next == c->end
               ? fail_truncated(d, r->start)
               : fail_damaged(d, r->start, "a field runs past the end of its message");
}

/* A payload that the end of the file cuts short is no error yet, so that the error can name what
 * was being read inside it. */
static og_status read_record(const decoder *d, cursor *c, record *r) {
    uint64_t tag, size = 0;
    *r = (record){.start = c->next};
    if (!read_varint(c, &tag))
        return fail_overrun(d, c, r);
    r->number = tag >> 3;
    r->type = (wire_type)(tag & 7);
    if (r->type == FIXED32 || r->type == FIXED64)
        size = r->type == FIXED32 ? 4 : 8;
    else if (r->type != VARINT && r->type != DELIMITED)
        return fail_damaged(d, r->start, "a field has an unknown encoding");
    if (r->number == 0)
        return fail_damaged(d, r->start, "a field has the number 0");
    const uint8_t *value = c->next;
    if (size == 0 && !read_varint(c, r->type == VARINT ? &r->varint : &size))
        return fail_overrun(d, c, r);
    const bool overruns = size > (uint64_t)(c->end - c->next);
    if (overruns && !c->cut)
        return fail_overrun(d, c, r);
    r->payload =
        (cursor){r->type == VARINT ? value : c->next, overruns ? c->end : c->next + size, overruns};
    c->next = r->payload.end;
    return OG_OK;
}

static size_t size_of(cursor c) {
    return (size_t)(c.end - c.next);
}

/* The encoding of a single value. Repeated numbers may also be packed, and so delimited. */
static wire_type encoding_of(og_wire_kind kind) {
    if (kind == OG_WIRE_INT || kind == OG_WIRE_OPTION || kind == OG_WIRE_VARINTS)
        return VARINT;
    if (kind == OG_WIRE_FLOAT || kind == OG_WIRE_FIXED32S)
        return FIXED32;
    return kind == OG_WIRE_FIXED64S ? FIXED64 : DELIMITED;
}

static bool holds_runs(og_wire_kind kind) {
    return kind == OG_WIRE_VARINTS || kind == OG_WIRE_FIXED32S || kind == OG_WIRE_FIXED64S;
}

typedef struct __attribute__((may_alias)) any_array {
    char *items;
    size_t count, capacity;
} any_array;

/* A new zeroed item at the end of an OG_ARRAY; NULL if there is no memory. */
static void *append(const decoder *d, any_array *array, size_t item_size) {
    if (!og_array_make_room(d->arena, (void *)&array->items, array->count, &array->capacity,
                            item_size))
        return NULL;
    return array->items + array->count++ * item_size;
}

static og_status store_run(const decoder *d, const record *r, og_wire_kind kind,
                           og_wire_runs *runs) {
    const og_bytes run = {r->payload.next, size_of(r->payload)};
    bool whole = kind == OG_WIRE_VARINTS || run.size % (kind == OG_WIRE_FIXED32S ? 4 : 8) == 0;
    uint64_t value;
    for (cursor c = r->payload; kind == OG_WIRE_VARINTS && whole && c.next < c.end;)
        whole = read_varint(&c, &value);
    if (!whole)
        return fail_damaged(d, r->start, "a list of numbers ends inside a number");
    return OG_PUSH(d->arena, runs, run) ? OG_OK : og_fail_no_memory(d->err);
}

static og_status store_string(const decoder *d, const record *r, const char **slot) {
    if (memchr(r->payload.next, 0, size_of(r->payload)) != NULL)
        return fail_damaged(d, r->start, "a name contains a zero byte");
    const char *text =
        og_arena_string(d->arena, (const char *)r->payload.next, size_of(r->payload));
    if (text == NULL || slot == NULL)
        return og_fail_no_memory(d->err);
    *slot = text;
    return OG_OK;
}

static og_status store_value(const decoder *d, const record *r, og_wire_kind kind, void *slot) {
    switch (kind) {
    case OG_WIRE_INT:
        *(int64_t *)slot = (int64_t)r->varint;
        return OG_OK;
    case OG_WIRE_OPTION:
        *(og_wire_option *)slot = (og_wire_option){true, (int64_t)r->varint};
        return OG_OK;
    case OG_WIRE_FLOAT:
        memcpy(slot, r->payload.next, sizeof(float));
        return OG_OK;
    case OG_WIRE_BYTES:
        *(og_bytes *)slot = (og_bytes){r->payload.next, size_of(r->payload)};
        return OG_OK;
    case OG_WIRE_STRING:
        return store_string(d, r, (const char **)slot);
    case OG_WIRE_STRINGS:
        return store_string(d, r, (const char **)append(d, slot, sizeof(const char *)));
    default:
        return store_run(d, r, kind, slot);
    }
}

static const char **string_at(void *message, size_t offset) {
    return (const char **)((char *)message + offset);
}

static void set_defaults(const og_wire_schema *schema, void *message) {
    for (const og_wire_field *field = schema->fields; field->number != 0; field++)
        if (field->kind == OG_WIRE_STRING)
            *string_at(message, field->offset) = "";
}

/* Where a record's fields go. A single message that comes twice is merged, as protobuf has it. */
static void *place_message(const decoder *d, const og_wire_field *field, void *slot) {
    void *message = NULL;
    if (field->kind == OG_WIRE_MESSAGES) {
        message = append(d, slot, field->message->size);
    } else {
        memcpy((void *)&message, slot, sizeof message);
        if (message != NULL)
            return message;
        message = og_arena_alloc(d->arena, 1, field->message->size);
        memcpy(slot, (void *)&message, sizeof message);
    }
    if (message != NULL)
        set_defaults(field->message, message);
    return message;
}

static void blame(decoder *d, const og_wire_field *field, const any_array *array, void *message) {
    const char *name = *string_at(message, field->name_offset);
    if (name[0] != '\0')
        og_error_prefix(d->err, "%s '%.200s'", field->label, name);
    else
        og_error_prefix(d->err, "%s %zu", field->label, array->count - 1);
    d->blamed = true;
}

/* The one that ends the list if the schema lacks it. */
static const og_wire_field *field_of(const og_wire_schema *schema, const record *r) {
    const og_wire_field *field = schema->fields;
    while (field->number != 0 && field->number != r->number)
        field++;
    return field;
}

static og_status decode_fields(decoder *d, cursor c, const og_wire_schema *schema, void *message,
                               int depth);

static og_status decode_message(decoder *d, const record *r, const og_wire_field *field, void *slot,
                                int depth) {
    if (depth > MAX_DEPTH)
        return og_fail(d->err, OG_UNSUPPORTED,
                       "graphs are nested too deeply, at byte %td (the limit nesting)",
                       r->start - d->start);
    void *message = place_message(d, field, slot);
    if (message == NULL)
        return og_fail_no_memory(d->err);
    og_status status = decode_fields(d, r->payload, field->message, message, depth);
    if (status == OG_OK && r->payload.cut)
        status = fail_truncated(d, r->start);
    if (status != OG_OK && field->label != NULL && !d->blamed)
        blame(d, field, slot, message);
    return status;
}

static og_status decode_fields(decoder *d, cursor c, const og_wire_schema *schema, void *message,
                               int depth) {
    while (c.next < c.end) {
        record r;
        OG_TRY(read_record(d, &c, &r));
        const og_wire_field *field = field_of(schema, &r);
        void *slot = (char *)message + field->offset;
        if (field->number != 0 && r.type != encoding_of(field->kind) &&
            !(r.type == DELIMITED && holds_runs(field->kind)))
            return fail_damaged(d, r.start, "a field has the wrong encoding");
        if (field->message != NULL)
            OG_TRY(decode_message(d, &r, field, slot, depth + 1));
        else if (r.payload.cut)
            return fail_truncated(d, r.start);
        else if (field->number != 0)
            OG_TRY(store_value(d, &r, field->kind, slot));
    }
    return OG_OK;
}

og_status og_wire_decode(og_arena *arena, og_bytes file, const og_wire_schema *schema,
                         void *message, og_error *err) {
    const uint8_t *start = file.data;
    decoder d = {arena, start, start + file.size, .err = err};
    set_defaults(schema, message);
    return decode_fields(&d, (cursor){d.start, d.end, true}, schema, message, 0);
}

static size_t count_in(cursor c, const og_wire_schema *schema, const og_wire_schema *counted,
                       int depth) {
    const decoder silent = {.start = c.next, .end = c.end};
    size_t count = schema == counted;
    for (record r; depth < MAX_DEPTH && c.next < c.end && read_record(&silent, &c, &r) == OG_OK;) {
        const og_wire_schema *inner = field_of(schema, &r)->message;
        if (inner != NULL && r.type == DELIMITED)
            count += count_in(r.payload, inner, counted, depth + 1);
    }
    return count;
}

size_t og_wire_count(og_bytes file, const og_wire_schema *schema, const og_wire_schema *counted) {
    const uint8_t *start = file.data;
    return count_in((cursor){start, start + file.size, true}, schema, counted, 0);
}

bool og_varints_next(og_varints *varints, int64_t *out_value) {
    for (; varints->run < varints->runs->count; varints->run++, varints->offset = 0) {
        const og_bytes run = varints->runs->items[varints->run];
        const uint8_t *start = run.data;
        cursor c = {start + varints->offset, start + run.size};
        uint64_t value;
        if (read_varint(&c, &value)) {
            varints->offset = (size_t)(c.next - start);
            *out_value = (int64_t)value;
            return true;
        }
    }
    return false;
}

int64_t og_varints_count(const og_wire_runs *runs) {
    int64_t count = 0, value;
    for (og_varints varints = {runs}; og_varints_next(&varints, &value);)
        count++;
    return count;
}

size_t og_wire_runs_size(const og_wire_runs *runs) {
    size_t size = 0;
    for (size_t i = 0; i < runs->count; i++)
        size += runs->items[i].size;
    return size;
}

void og_wire_runs_join(const og_wire_runs *runs, void *joined) {
    for (size_t i = 0; i < runs->count; i++)
        joined = mempcpy(joined, runs->items[i].data, runs->items[i].size);
}

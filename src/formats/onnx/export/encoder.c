#include "formats/onnx/export/encoder.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

enum { VARINT = 0, DELIMITED = 2, FIXED32 = 5, LONGEST_VARINT = 10 };

/* JSON's objects up to this depth, which are the nodes and the values, start a line. */
enum { TALL_DEPTH = 2 };

static void put(og_encoder *e, const void *bytes, size_t size) {
    if (e->sink != NULL)
        og_put(e->sink, bytes, size);
    e->size += size;
}

static void put_plain(og_encoder *e, const char *text) {
    put(e, text, strlen(text));
}

static void put_varint(og_encoder *e, uint64_t value) {
    uint8_t bytes[LONGEST_VARINT];
    size_t count = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[count++] = (uint8_t)(value | 0x80);
    bytes[count++] = (uint8_t)value;
    put(e, bytes, count);
}

static void start_member(og_encoder *e, og_field field) {
    const og_field last = e->last_member;
    e->last_member = field;
    if (last.number == field.number) {
        put_plain(e, ",");
        return;
    }
    put_plain(e, last.repeats ? "],\"" : last.number != 0 ? ",\"" : "\"");
    put_plain(e, field.key);
    put_plain(e, field.repeats ? "\":[" : "\":");
}

static void start_field(og_encoder *e, og_field field, unsigned wire_type) {
    if (e->is_json)
        start_member(e, field);
    else
        put_varint(e, field.number << 3 | wire_type);
}

static void open_object(og_encoder *e) {
    put_plain(e, e->depth > 0 && e->depth <= TALL_DEPTH ? "\n{" : "{");
    e->depth++;
    e->last_member = (og_field){0};
}

static void close_object(og_encoder *e) {
    put_plain(e, e->last_member.repeats ? "]}" : "}");
    e->depth--;
}

void og_encode_start(og_encoder *e, og_sink *sink) {
    e->sink = sink;
    e->size = e->next_message = 0;
    if (sink == NULL)
        e->message_sizes.count = 0;
    if (e->is_json)
        open_object(e);
}

void og_encode_finish(og_encoder *e) {
    if (!e->is_json)
        return;
    close_object(e);
    put_plain(e, "\n");
}

og_open_message og_encode_open(og_encoder *e, og_field field) {
    start_field(e, field, DELIMITED);
    if (e->is_json)
        open_object(e);
    else if (e->sink != NULL)
        put_varint(e, e->message_sizes.items[e->next_message]);
    else if (!OG_PUSH(e->arena, &e->message_sizes, 0))
        e->ran_out_of_memory = true;
    return (og_open_message){field, e->next_message++, e->size};
}

void og_encode_close(og_encoder *e, og_open_message message) {
    if (e->is_json) {
        close_object(e);
        e->last_member = message.field;
    } else if (e->sink == NULL && !e->ran_out_of_memory) {
        put_varint(e, e->message_sizes.items[message.index] = e->size - message.start);
    }
}

/* `quote` surrounds it in JSON. */
static void put_integer(og_encoder *e, og_field field, int64_t value, const char *quote) {
    char digits[24];
    start_field(e, field, VARINT);
    if (e->is_json)
        put(e, digits, (size_t)sprintf(digits, "%s%" PRId64 "%s", quote, value, quote));
    else
        put_varint(e, (uint64_t)value);
}

void og_encode_int64(og_encoder *e, og_field field, int64_t value) {
    put_integer(e, field, value, "\"");
}

void og_encode_enum(og_encoder *e, og_field field, int value) {
    put_integer(e, field, value, "");
}

/* Whichever decimal point the locale has, JSON's is a full stop. */
static void put_decimal(og_encoder *e, float value) {
    static const char plain[] = "0123456789+-e";
    char digits[48];
    snprintf(digits, sizeof digits, "%.17g", value);
    const size_t whole = strspn(digits, plain), point = strcspn(digits + whole, plain);
    put(e, digits, whole);
    put_plain(e, point > 0 ? "." : "");
    put_plain(e, digits + whole + point);
}

void og_encode_float(og_encoder *e, og_field field, float value) {
    start_field(e, field, FIXED32);
    if (!e->is_json)
        put(e, &value, sizeof value);
    else if (isfinite(value))
        put_decimal(e, value);
    else
        put_plain(e, isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
}

static void put_base64(og_encoder *e, og_bytes bytes) {
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *given = bytes.data;
    for (size_t at = 0; at < bytes.size;) {
        char digits[4096];
        size_t count = 0;
        for (; at < bytes.size && count < sizeof digits; at += 3) {
            const size_t left = bytes.size - at;
            const uint32_t bits = (uint32_t)given[at] << 16 | (left > 1 ? given[at + 1] : 0U) << 8 |
                                  (left > 2 ? given[at + 2] : 0U);
            for (size_t i = 0; i < 4; i++)
                digits[count++] = (char)(i <= left ? alphabet[bits >> (18 - 6 * i) & 63] : '=');
        }
        put(e, digits, count);
    }
}

void og_encode_bytes(og_encoder *e, og_field field, og_bytes bytes) {
    start_field(e, field, DELIMITED);
    if (!e->is_json) {
        put_varint(e, bytes.size);
        put(e, bytes.data, bytes.size);
        return;
    }
    put_plain(e, "\"");
    if (e->sink != NULL)
        put_base64(e, bytes);
    else
        e->size += (bytes.size + 2) / 3 * 4;
    put_plain(e, "\"");
}

void og_encode_text(og_encoder *e, og_field field, const char *text) {
    if (text == NULL)
        return;
    text = og_as_utf8(e->arena, text);
    if (text == NULL) {
        e->ran_out_of_memory = true;
    } else if (e->is_json) {
        og_sink measuring = {0}, *sink = e->sink != NULL ? e->sink : &measuring;
        start_member(e, field);
        const size_t before = sink->size;
        og_put_quoted(sink, text);
        e->size += sink->size - before;
    } else {
        og_encode_bytes(e, field, (og_bytes){text, strlen(text)});
    }
}

#include "formats/native/binary/fields.h"

#include "base/number.h"

#include <string.h>

enum { MAX_VARINT_BYTES = 10, MORE = 0x80 };

void og_put_varint(og_sink *sink, uint64_t number) {
    uint8_t bytes[MAX_VARINT_BYTES];
    size_t count = 0;
    for (; number >= MORE; number >>= 7)
        bytes[count++] = (uint8_t)(number | MORE);
    bytes[count++] = (uint8_t)number;
    og_put(sink, bytes, count);
}

void og_put_number(og_sink *sink, int key, uint64_t number) {
    og_put_varint(sink, (uint64_t)key);
    og_put_varint(sink, number);
}

void og_put_step(og_sink *sink, int key, uint64_t *last, uint64_t id) {
    og_put_number(sink, key, og_fold_sign(id - *last));
    *last = id;
}

void og_put_bytes(og_sink *sink, int key, og_bytes bytes) {
    og_put_number(sink, key, bytes.size);
    og_put(sink, bytes.data, bytes.size);
}

void og_put_text(og_sink *sink, int key, const char *text) {
    og_put_bytes(sink, key, (og_bytes){text, strlen(text) + 1});
}

static og_status fail_at_end(const og_field_reader *reader) {
    return og_fail(reader->err, OG_INVALID_FILE, "a field runs past the end of its section");
}

static og_status read_varint(og_field_reader *reader, uint64_t *out_number) {
    *out_number = 0;
    for (int shift = 0; reader->next < reader->end; shift += 7) {
        const uint64_t byte = *reader->next++;
        if (shift == 63 && byte > 1)
            return og_fail(reader->err, OG_INVALID_FILE, "a number has over 64 bits");
        *out_number |= (byte & (MORE - 1)) << shift;
        if (byte < MORE)
            return OG_OK;
    }
    return fail_at_end(reader);
}

og_status og_next_field(og_field_reader *reader) {
    OG_TRY(read_varint(reader, &reader->key));
    const uint64_t form = reader->key & OG_FIELD_FORM;
    if (reader->key == OG_END || form == OG_RECORD_FIELD)
        return OG_OK;
    if (form == OG_FIELD_FORM)
        return og_fail(reader->err, OG_INVALID_FILE, "%" PRIu64 " is not a key", reader->key);
    OG_TRY(read_varint(reader, &reader->number));
    if (form == OG_NUMBER_FIELD)
        return OG_OK;
    if (reader->number > (size_t)(reader->end - reader->next))
        return fail_at_end(reader);
    reader->bytes = (og_bytes){reader->next, reader->number};
    reader->next += reader->number;
    return OG_OK;
}

og_status og_skip_field(og_field_reader *reader) {
    if (!(reader->key & OG_MAY_BE_SKIPPED))
        return og_fail(reader->err, OG_UNSUPPORTED,
                       "field %" PRIu64 " is required, and needs a newer opgraph", reader->key / 8);
    for (size_t depth = (reader->key & OG_FIELD_FORM) == OG_RECORD_FIELD; depth > 0;) {
        OG_TRY(og_next_field(reader));
        depth += (reader->key & OG_FIELD_FORM) == OG_RECORD_FIELD;
        depth -= reader->key == OG_END;
    }
    return OG_OK;
}

og_status og_read_record(og_field_reader *reader, og_field_taker *take, void *state) {
    for (;;) {
        OG_TRY(og_next_field(reader));
        if (reader->key == OG_END)
            return OG_OK;
        OG_TRY(take(reader, state));
    }
}

og_status og_field_text(const og_field_reader *reader, const char **out_text) {
    if (strnlen(reader->bytes.data, reader->bytes.size) + 1 != reader->bytes.size)
        return og_fail(reader->err, OG_INVALID_FILE, "a text does not end at its first zero byte");
    *out_text = reader->bytes.data;
    return OG_OK;
}

og_status og_field_dtype(const og_field_reader *reader, og_dtype *out_dtype) {
    if (!og_is_dtype((int64_t)reader->number))
        return og_fail(reader->err, OG_UNSUPPORTED, "element type %" PRIu64 " is unknown",
                       reader->number);
    *out_dtype = (og_dtype)reader->number;
    return OG_OK;
}

og_status og_field_bool(const og_field_reader *reader, bool *out_bool) {
    if (reader->number > 1)
        return og_fail(reader->err, OG_INVALID_FILE, "a bool is neither 0 nor 1");
    *out_bool = reader->number == 1;
    return OG_OK;
}

#include "formats/native/json/scalars.h"

#include "base/arith.h"
#include "base/number.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const char hex_digits[] = "0123456789abcdefABCDEF";

static const struct {
    const char *word;
    double value;
} special_floats[] = {{"inf", INFINITY}, {"-inf", -INFINITY}, {"nan", NAN}};

void og_json_print(og_sink *sink, const char *format, ...) {
    char text[256];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    og_put(sink, text, strlen(text));
}

void og_json_put_text(og_sink *sink, const char *text) {
    if (og_is_utf8(text))
        og_put_quoted(sink, text);
    else
        og_json_put_bytes(sink, (og_bytes){text, strlen(text)});
}

void og_json_put_bytes(og_sink *sink, og_bytes bytes) {
    const uint8_t *next = bytes.data, *end = next + bytes.size;
    og_json_print(sink, "{\"hex\": \"");
    while (next < end) {
        char digits[1024];
        size_t count = 0;
        for (; next < end && count < sizeof digits; next++) {
            digits[count++] = hex_digits[*next >> 4];
            digits[count++] = hex_digits[*next & 15];
        }
        og_put(sink, digits, count);
    }
    og_json_print(sink, "\"}");
}

static uint64_t bits_of(double value, og_dtype dtype) {
    uint64_t bits = 0;
    og_store_double(&bits, dtype, 0, value);
    return bits;
}

/* The first of these that reads back to the same bits: a word, a decimal, or the bits. */
static void put_float(og_sink *sink, og_dtype dtype, const void *element) {
    const double value = og_load_double(element, dtype, 0);
    uint64_t bits = 0;
    memcpy(&bits, element, og_dtype_size(dtype));
    for (size_t i = 0; i < OG_COUNT_OF(special_floats); i++) {
        if (fpclassify(value) == fpclassify(special_floats[i].value) &&
            bits_of(special_floats[i].value, dtype) == bits) {
            og_json_put_text(sink, special_floats[i].word);
            return;
        }
    }
    for (int digits = dtype == OG_F64 ? DBL_DIG : FLT_DIG;
         isfinite(value) && digits <= DBL_DECIMAL_DIG; digits++) {
        char decimal[32];
        snprintf(decimal, sizeof decimal, "%.*g", digits, value);
        if (bits_of(strtod(decimal, NULL), dtype) == bits) {
            og_json_print(sink, "%s%s", decimal, strpbrk(decimal, ".e") != NULL ? "" : ".0");
            return;
        }
    }
    og_json_print(sink, "\"0x%0*" PRIx64 "\"", 2 * (int)og_dtype_size(dtype), bits);
}

void og_json_put_element(og_sink *sink, og_dtype dtype, const void *element) {
    if (og_dtype_is_float(dtype))
        put_float(sink, dtype, element);
    else if (dtype == OG_BOOL)
        og_json_print(sink, og_load_int(element, dtype, 0) ? "true" : "false");
    else if (dtype == OG_U64)
        og_json_print(sink, "%" PRIu64, (uint64_t)og_load_int(element, dtype, 0));
    else
        og_json_print(sink, "%" PRId64, og_load_int(element, dtype, 0));
}

/* For messages. */
static const char *spelling_of(json_object *value) {
    if (json_object_is_type(value, json_type_array))
        return "a list";
    if (json_object_is_type(value, json_type_object))
        return "an object";
    const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
    return text != NULL ? text : "this";
}

og_status og_json_mismatch(json_object *value, const char *what, og_error *err) {
    return og_fail(err, OG_INVALID_FILE, "expected %s, not %.200s", what, spelling_of(value));
}

static bool is_hex(const char *text) {
    return text[strspn(text, hex_digits)] == '\0';
}

static uint8_t digit_value(char digit) {
    return (uint8_t)((digit & 15) + (digit > '9' ? 9 : 0));
}

og_status og_json_get_bytes(json_object *value, og_arena *arena, og_bytes *out_bytes,
                            og_error *err) {
    json_object *hex = json_object_object_get(value, "hex");
    if (!json_object_is_type(hex, json_type_string) || json_object_object_length(value) != 1)
        return og_fail(err, OG_INVALID_FILE, "expected just the key \"hex\", with a string");
    const char *digits = json_object_get_string(hex);
    const size_t count = strlen(digits);
    if (count % 2 != 0 || !is_hex(digits))
        return og_json_mismatch(hex, "pairs of hexadecimal digits", err);
    uint8_t *bytes = OG_NEW(arena, uint8_t, count / 2 + 1);
    if (bytes == NULL)
        return og_fail_no_memory(err);
    for (size_t i = 0; i < count / 2; i++)
        bytes[i] = (uint8_t)(digit_value(digits[2 * i]) << 4 | digit_value(digits[2 * i + 1]));
    *out_bytes = (og_bytes){bytes, count / 2};
    return OG_OK;
}

og_status og_json_get_text(json_object *value, og_arena *arena, const char **out_text,
                           og_error *err) {
    if (json_object_is_type(value, json_type_string)) {
        *out_text = json_object_get_string(value);
        return OG_OK;
    }
    if (!json_object_is_type(value, json_type_object))
        return og_json_mismatch(value, "a string", err);
    og_bytes bytes = {""};
    OG_TRY(og_json_get_bytes(value, arena, &bytes, err));
    if (strlen(bytes.data) != bytes.size)
        return og_fail(err, OG_INVALID_FILE, "a text cannot hold a zero byte");
    *out_text = bytes.data;
    return OG_OK;
}

static og_status fail_range(json_object *value, og_dtype dtype, og_error *err) {
    return og_fail(err, OG_INVALID_FILE, "%.200s is outside the range of %s", spelling_of(value),
                   og_dtype_name(dtype));
}

static bool find_special_float(const char *word, og_dtype dtype, uint64_t *out_bits) {
    for (size_t i = 0; i < OG_COUNT_OF(special_floats); i++) {
        if (strcmp(word, special_floats[i].word) == 0) {
            *out_bits = bits_of(special_floats[i].value, dtype);
            return true;
        }
    }
    if (strncmp(word, "0x", 2) != 0 || !is_hex(word + 2) ||
        strlen(word + 2) != 2 * og_dtype_size(dtype))
        return false;
    *out_bits = strtoull(word, NULL, 16);
    return true;
}

static og_status get_float(json_object *value, og_dtype dtype, void *out_element, og_error *err) {
    const json_type type = json_object_get_type(value);
    uint64_t bits;
    if (type == json_type_string &&
        find_special_float(json_object_get_string(value), dtype, &bits)) {
        memcpy(out_element, &bits, og_dtype_size(dtype));
        return OG_OK;
    }
    if ((type != json_type_int && type != json_type_double) ||
        !isfinite(json_object_get_double(value)))
        return og_json_mismatch(value, "a number, \"inf\", \"-inf\", \"nan\" or bits", err);
    og_store_double(out_element, dtype, 0, json_object_get_double(value));
    return isfinite(og_load_double(out_element, dtype, 0)) ? OG_OK : fail_range(value, dtype, err);
}

static og_status get_integer(json_object *value, og_dtype dtype, void *out_element, og_error *err) {
    if (!json_object_is_type(value, json_type_int))
        return og_json_mismatch(value, "an integer", err);
    const bool is_negative = json_object_get_int64(value) < 0;
    const int64_t bits =
        is_negative ? json_object_get_int64(value) : (int64_t)json_object_get_uint64(value);
    og_store_int(out_element, dtype, 0, bits);
    const bool reads_negative = bits < 0 && dtype != OG_U64;
    return og_load_int(out_element, dtype, 0) == bits && reads_negative == is_negative
               ? OG_OK
               : fail_range(value, dtype, err);
}

og_status og_json_get_element(json_object *value, og_dtype dtype, void *out_element,
                              og_error *err) {
    if (og_dtype_is_float(dtype))
        return get_float(value, dtype, out_element, err);
    if (dtype != OG_BOOL)
        return get_integer(value, dtype, out_element, err);
    if (!json_object_is_type(value, json_type_boolean))
        return og_json_mismatch(value, "true or false", err);
    og_store_int(out_element, dtype, 0, json_object_get_boolean(value));
    return OG_OK;
}

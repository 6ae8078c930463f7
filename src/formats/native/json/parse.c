#include "formats/native/json/parse.h"

#include "formats/native/outline.h"
#include "graph/editor.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A subgraph lies four levels below its graph. There is room for a few too many, so that the loader
 * gets to say what is wrong. */
enum { MAX_DEPTH = 4 * (OG_MAX_NESTING + 4) };

static og_bytes without_byte_order_mark(og_bytes text) {
    const size_t length = text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    return (og_bytes){(const char *)text.data + length, text.size - length};
}

static bool is_among(char c, const char *set) {
    return c != '\0' && strchr(set, c) != NULL;
}

static og_status fail_at(og_bytes text, const char *place, const char *cause, og_error *err) {
    size_t line = 1, column = 1;
    for (const char *at = text.data; at < place; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xC0) != 0x80);
    }
    return og_fail(err, OG_INVALID_FILE, "line %zu, column %zu: %s", line, column, cause);
}

static og_status check_outcome(json_tokener *tokener, og_bytes text, og_error *err) {
    const enum json_tokener_error outcome = json_tokener_get_error(tokener);
    const char *end = (const char *)text.data + text.size;
    const char *stop = (const char *)text.data + json_tokener_get_parse_end(tokener);
    const bool is_not_utf8 = outcome == json_tokener_error_parse_utf8_string;
    if (outcome == json_tokener_continue || (is_not_utf8 && stop == end))
        return fail_at(text, end, "the JSON is truncated", err);
    if (is_not_utf8)
        return fail_at(text, stop, "the JSON is not in UTF-8", err);
    if (outcome == json_tokener_error_depth)
        return fail_at(text, stop, "the JSON is nested too deeply (the limit nesting)", err);
    if (outcome != json_tokener_success) {
        char cause[128];
        snprintf(cause, sizeof cause, "the JSON is malformed: %s",
                 json_tokener_error_desc(outcome));
        return fail_at(text, stop, cause, err);
    }
    while (stop < end && is_among(*stop, " \t\r\n"))
        stop++;
    return stop == end ? OG_OK : fail_at(text, stop, "more follows the end of the JSON", err);
}

/* Roughly, from the room that json-c gives a new object, a new array, and a value with its key. */
static size_t tree_bytes(og_bytes text) {
    enum { OBJECT = 800, ARRAY = 350, MEMBER = 100 };
    size_t bytes = text.size;
    for (const char *at = text.data, *end = at + text.size; at < end; at++)
        bytes += *at == '{' ? OBJECT : *at == '[' ? ARRAY : *at == ',' ? MEMBER : 0;
    return bytes;
}

og_status og_json_check_node_count(og_bytes text, const char *quoted_key, const og_arena *arena,
                                   og_error *err) {
    if (text.size <= arena->allocator->limits->nodes)
        return OG_OK;
    bool lists_nodes[MAX_DEPTH + 1] = {false}, follows_key = false;
    size_t count = 0, depth = 0;
    for (og_bytes token; depth < MAX_DEPTH && (token = og_next_json_token(&text)).size > 0;) {
        const char first = *(const char *)token.data;
        if (first == '"') {
            follows_key = og_token_is(token, quoted_key);
        } else if (first == '{' || first == '[') {
            count += first == '{' && lists_nodes[depth];
            OG_TRY(og_check_node_count(arena, count, err));
            lists_nodes[++depth] = first == '[' && follows_key;
            follows_key = false;
        } else if (first == '}' || first == ']' || first == ',') {
            depth -= first != ',' && depth > 0;
            follows_key = false;
        }
    }
    return OG_OK;
}

og_status og_json_parse(og_bytes text, const og_arena *arena, json_object **out_root,
                        og_error *err) {
    text = without_byte_order_mark(text);
    if (memchr(text.data, 0, (size_t)og_min((int64_t)text.size, 4)) != NULL)
        return og_fail(err, OG_INVALID_FILE, "the text is in UTF-16 or UTF-32; save it as UTF-8");
    if (text.size > OG_MAX_JSON_BYTES)
        return og_fail(err, OG_UNSUPPORTED, "the JSON has over 2 GB");
    const size_t limit = arena->allocator->limits->memory_bytes;
    if (limit != SIZE_MAX && tree_bytes(text) > limit) {
        og_note_memory_limit(limit);
        return og_fail_no_memory(err);
    }
    json_tokener *tokener = json_tokener_new_ex(MAX_DEPTH);
    if (tokener == NULL)
        return og_fail_no_memory(err);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_ALLOW_TRAILING_CHARS |
                                        JSON_TOKENER_VALIDATE_UTF8);
    errno = 0;
    json_object *root = json_tokener_parse_ex(tokener, text.data, (int)text.size);
    /* json-c 0.16 has no error for that: it stops where it is, and reports success. */
    const bool lacked_memory = root == NULL && errno == ENOMEM;
    const og_status status =
        lacked_memory ? og_fail_no_memory(err) : check_outcome(tokener, text, err);
    json_tokener_free(tokener);
    if (status == OG_OK)
        *out_root = root;
    else
        json_object_put(root);
    return status;
}

/* The text is a whole object, so no token runs up to its end. */
typedef struct scanner {
    og_bytes text;
    const char *next;
    const char *openings[MAX_DEPTH + 1]; /* of the objects that it is in */
    int depth;
    const char *string; /* the last, from its quote to `string_end` */
    const char *string_end;
    og_map keys; /* for each key at each depth, the opening of the last object that had it */
    og_error *err;
} scanner;

/* What the escape at `at` stands for; -1 unless it is of the form \uXXXX. */
static long escaped_unit(const char *at) {
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    return strtol((char[]){at[2], at[3], at[4], at[5], '\0'}, NULL, 16);
}

static og_status scan_string(scanner *s) {
    enum { SURROGATE_BITS = 0xFC00, HIGH = 0xD800, LOW = 0xDC00, ESCAPE_LENGTH = 6 };
    s->string = s->next++;
    for (; *s->next != '"'; s->next += *s->next == '\\' ? 2 : 1) {
        const long unit = escaped_unit(s->next), half = unit & SURROGATE_BITS;
        if (unit == 0)
            return fail_at(s->text, s->next, "a text cannot hold a zero byte", s->err);
        if (half == HIGH && (escaped_unit(s->next + ESCAPE_LENGTH) & SURROGATE_BITS) == LOW)
            s->next += ESCAPE_LENGTH;
        else if (half == HIGH || half == LOW)
            return fail_at(s->text, s->next, "half of a surrogate pair is no character", s->err);
    }
    s->string_end = s->next++;
    return OG_OK;
}

static og_status scan_colon(scanner *s) {
    const og_key key = og_key_add_bytes(og_key_add((og_key){0}, (uint64_t)s->depth), s->string,
                                        (size_t)(s->string_end - s->string));
    s->next++;
    if (og_map_get(&s->keys, key) == s->openings[s->depth])
        return fail_at(s->text, s->string, "the key is given twice", s->err);
    return og_map_put(&s->keys, key, (void *)s->openings[s->depth]) ? OG_OK
                                                                    : og_fail_no_memory(s->err);
}

static og_status scan_number(scanner *s) {
    const char *start = s->next;
    const char *limit = *start == '-' ? "-9223372036854775808" : "18446744073709551615";
    bool is_integer = true;
    for (; is_among(*s->next, "0123456789-+.eE"); s->next++)
        is_integer &= !is_among(*s->next, ".eE");
    const size_t length = (size_t)(s->next - start), longest = strlen(limit);
    if (is_integer && (length > longest || (length == longest && memcmp(start, limit, length) > 0)))
        return fail_at(s->text, start, "the integer has over 64 bits", s->err);
    return OG_OK;
}

static og_status scan_token(scanner *s) {
    const char first = *s->next;
    if (first == '"')
        return scan_string(s);
    if (first == ':')
        return scan_colon(s);
    if (first == '\'')
        return fail_at(s->text, s->next, "a key needs double quotes", s->err);
    if (is_among(first, "-0123456789"))
        return scan_number(s);
    if (first == '{')
        s->openings[++s->depth] = s->next;
    s->depth -= first == '}';
    s->next++;
    return OG_OK;
}

og_status og_json_check_exact(og_bytes text, og_arena *scratch, og_error *err) {
    text = without_byte_order_mark(text);
    scanner s = {text, text.data, .keys = {scratch}, .err = err};
    while (s.next < (const char *)text.data + text.size)
        OG_TRY(scan_token(&s));
    return OG_OK;
}

#include "text.h"

#include "progress.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

enum { NOT_UTF8 = -1 };

/* Steps over one character and returns its code point, or over one byte and returns NOT_UTF8. */
static int32_t next_character(const char **text) {
    static const int32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return NOT_UTF8;
    const int more = 1 + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    int32_t code = bytes[0] & (0x3F >> more);
    for (int i = 1; i <= more; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return NOT_UTF8;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    if (code < smallest[more] || code > 0x10FFFF || surrogate)
        return NOT_UTF8;
    *text += more;
    return code;
}

static bool is_printable(int32_t code) {
    return code >= 0x20 && (code < 0x7F || code > 0x9F);
}

void print_text(FILE *stream, const char *text) {
    while (*text != '\0') {
        const char *start = text;
        const bool printable = is_printable(next_character(&text));
        for (; start < text; start++)
            fprintf(stream, printable ? "%c" : "\\x%02x", (unsigned char)*start);
    }
}

void write_json_string(FILE *stream, const char *text) {
    fputc('"', stream);
    while (*text != '\0') {
        const char *start = text;
        const int32_t code = next_character(&text);
        if (is_printable(code))
            fprintf(stream, "%s%.*s", code == '"' || code == '\\' ? "\\" : "", (int)(text - start),
                    start);
        else
            fprintf(stream, "\\u%04x", code == NOT_UTF8 ? 0xFFFD : code);
    }
    fputc('"', stream);
}

void print_json_string(const char *text) {
    write_json_string(stdout, text);
}

static void append_formatted(char *buffer, size_t capacity, const char *format, va_list args) {
    const size_t room = capacity - strlen(buffer);
    if ((size_t)vsnprintf(buffer + capacity - room, room, format, args) >= room)
        memcpy(buffer + capacity - sizeof "...", "...", sizeof "...");
}

void append(char *buffer, size_t capacity, const char *format, ...) {
    va_list args;
    va_start(args, format);
    append_formatted(buffer, capacity, format, args);
    va_end(args);
}

void tell(const char *format, ...) {
    char message[2 * sizeof(og_error)] = "opgraph: ";
    va_list args;
    va_start(args, format);
    append_formatted(message, sizeof message, format, args);
    va_end(args);
    hide_progress();
    print_text(stderr, message);
    fputc('\n', stderr);
}

void append_item(phrase *list, const char *item) {
    append(list->text, sizeof list->text, "%s%s", list->text[0] != '\0' ? ", " : "", item);
}

phrase describe_port(const og_port *port) {
    phrase type = {0};
    append(type.text, sizeof type.text, "%s [%s", og_dtype_name(port->dtype),
           port->rank < 0 ? "..." : "");
    for (int axis = 0; axis < port->rank; axis++) {
        const char *comma = axis > 0 ? "," : "";
        const char *name = port->dim_names != NULL ? port->dim_names[axis] : NULL;
        if (port->dims[axis] >= 0)
            append(type.text, sizeof type.text, "%s%" PRId64, comma, port->dims[axis]);
        else
            append(type.text, sizeof type.text, "%s%s", comma, name != NULL ? name : "?");
    }
    append(type.text, sizeof type.text, "]");
    return type;
}

phrase describe_type(og_dtype dtype, int rank, const int64_t *dims) {
    return describe_port(&(og_port){.dtype = dtype, .rank = rank, .dims = dims});
}

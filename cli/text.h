/* Messages, and printing of text that comes from users and their files. Such text may hold any
 * bytes, and must not steer a terminal or break out of a JSON string. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include "opgraph/opgraph.h"

#include <stdio.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Writes control characters and bytes that are not UTF-8 as \xNN. */
void print_text(FILE *stream, const char *text);

/* Both write a quoted string, the second to stdout. Bytes that are not UTF-8 become U+FFFD. */
void write_json_string(FILE *stream, const char *text);
void print_json_string(const char *text);

/* Writes "opgraph: ", the message and a newline to stderr. */
void tell(const char *format, ...) PRINTF_LIKE(1);

/* Adds to the string in `buffer`, ending it with "..." if it doesn't fit. */
void append(char *buffer, size_t capacity, const char *format, ...) PRINTF_LIKE(3);

/* Records why the command fails, and yields false. */
#define fail(err, ...)                                                                             \
    ((err)->message[0] = '\0', append((err)->message, sizeof(err)->message, __VA_ARGS__), false)

/* A piece of a message. Start one zeroed, or use it in place: describe_port(port).text. */
typedef struct phrase {
    char text[640];
} phrase;

/* Adds an item to a list that is separated by commas. */
void append_item(phrase *list, const char *item);

/* Such as "float32 [batch,3,?,?]". */
phrase describe_port(const og_port *port);
phrase describe_type(og_dtype dtype, int rank, const int64_t *dims);

#endif

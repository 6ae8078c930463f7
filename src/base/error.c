#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Marks a message that did not fit, without leaving half of a UTF-8 sequence behind. */
static void mark_if_cut(og_error *err, int wanted_length) {
    if (wanted_length < (int)sizeof err->message)
        return;
    size_t end = sizeof err->message - sizeof "...";
    while (end > 0 && ((unsigned char)err->message[end] & 0xC0) == 0x80)
        end--;
    memcpy(err->message + end, "...", sizeof "...");
}

static _Thread_local size_t memory_limit;

void og_note_memory_limit(size_t bytes) {
    memory_limit = bytes;
}

static void name_memory_limit(og_error *err) {
    static const char name[] = "(the limit memory_bytes)";
    const size_t length = strlen(err->message);
    if (strstr(err->message, name) == NULL)
        snprintf(err->message + length, sizeof err->message - length,
                 ": the context would hold over %zu bytes %s", memory_limit, name);
}

void og_error_set(og_error *err, og_status status, const char *format, ...) {
    if (err == NULL)
        return;
    va_list args;
    va_start(args, format);
    mark_if_cut(err, vsnprintf(err->message, sizeof err->message, format, args));
    va_end(args);
    err->status = status;
    if (status == OG_NO_MEMORY && memory_limit != 0)
        name_memory_limit(err);
}

void og_error_prefix(og_error *err, const char *format, ...) {
    if (err == NULL)
        return;
    og_error place;
    va_list args;
    va_start(args, format);
    mark_if_cut(&place, vsnprintf(place.message, sizeof place.message, format, args));
    va_end(args);
    const og_error cause = *err;
    og_error_set(err, cause.status, "%s: %s", place.message, cause.message);
}

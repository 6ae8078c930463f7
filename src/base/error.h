/* Making errors. The origin says what is wrong, and each caller may add where. */
#ifndef OG_BASE_ERROR_H
#define OG_BASE_ERROR_H

#include "opgraph/status.h"

#include <inttypes.h>
#include <stddef.h>

#define OG_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Returns a failure from the calling function as it is. */
#define OG_TRY(call)                                                                               \
    do {                                                                                           \
        const og_status og_try_status = (call);                                                    \
        if (og_try_status != OG_OK)                                                                \
            return og_try_status;                                                                  \
    } while (0)

void og_error_set(og_error *err, og_status status, const char *format, ...) OG_PRINTF(3);
void og_error_prefix(og_error *err, const char *format, ...) OG_PRINTF(2);

/* The limit that refused this thread's last allocation, for OG_NO_MEMORY to name; 0 if none did. */
void og_note_memory_limit(size_t bytes);

/* These are macros so that static analysis sees which status comes back. `err` may be NULL. */

/* Records a failure and yields `status`. */
#define og_fail(err, status, ...) (og_error_set(err, status, __VA_ARGS__), (status))

/* Puts "<place>: " before the recorded message and yields `status`. */
#define og_error_wrap(err, status, ...) (og_error_prefix(err, __VA_ARGS__), (status))

#define og_fail_no_memory(err) og_fail(err, OG_NO_MEMORY, "out of memory")

#endif

/* Structs that cross the public API, which start with their size so that they can grow. */
#ifndef OG_BASE_ABI_H
#define OG_BASE_ABI_H

#include "base/error.h"

#include <stddef.h>

/* Copies a caller's struct, which may be NULL, older or newer, over a zeroed one of `size`. It is
 * refused if it has no size, or sets fields that this version does not know. */
OG_NODISCARD og_status og_read_struct(const char *type_name, const void *given, void *out,
                                      size_t size, og_error *err);

/* Fills in as much of a caller's struct as its size, which stays, has room for. Fields that this
 * version does not know become zero. */
void og_write_struct(void *out, const void *known, size_t size);

#endif

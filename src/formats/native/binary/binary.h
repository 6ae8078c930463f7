/* The .og format. */
#ifndef OG_FORMATS_NATIVE_BINARY_BINARY_H
#define OG_FORMATS_NATIVE_BINARY_BINARY_H

#include "formats/native/binary/packed.h"

/* Whether the bytes begin with the signature, or with as much of it as there is room for. */
bool og_looks_binary(og_bytes bytes);

/* As og_native_read and og_native_write. `packed` may be NULL. */
OG_NODISCARD og_status og_binary_read(og_graph *graph, og_bytes bytes, og_error *err);
OG_NODISCARD og_status og_binary_write(const og_graph *graph, const og_packed *packed,
                                       og_target *target, og_error *err);

#endif

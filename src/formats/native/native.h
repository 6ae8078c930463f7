/* opgraph's own formats, .og and JSON, which docs/formats.md specifies. Errors leave out the path.
 */
#ifndef OG_FORMATS_NATIVE_NATIVE_H
#define OG_FORMATS_NATIVE_NATIVE_H

#include "base/file.h"
#include "opgraph/file.h"

/* Whether the bytes begin as one of the two formats does, and as no ONNX model can. */
bool og_native_recognise(og_bytes bytes, og_format *out_format);

/* Fills and validates a new user's graph, which is good only for destroying if this fails. Weights
 * stay where they are, so `bytes` must outlive it, as they do in the arena of og_own_storage. A
 * side file is looked up beside `path`, and refused if that is NULL. */
OG_NODISCARD og_status og_native_read(og_graph *graph, og_format format, og_bytes bytes,
                                      const char *path, og_error *err);

/* A file or, if `path` is NULL, new memory. */
typedef struct og_target {
    const char *path;
    void *bytes;
    size_t size;
} og_target;

/* For a graph that has been validated, and whose storages have been checked. */
OG_NODISCARD og_status og_native_write(const og_graph *graph, og_format format, og_target *target,
                                       og_error *err);

#endif

/* hipDNN's JSON, as docs/hipdnn.md describes it. This folder is built only where json-c is found.
 * Errors leave out the path. */
#ifndef OG_FORMATS_HIPDNN_HIPDNN_H
#define OG_FORMATS_HIPDNN_HIPDNN_H

#include "formats/native/native.h"

/* As og_native_read. Weights are looked up beside `path`, unless that is NULL. */
OG_NODISCARD og_status og_hipdnn_read(og_graph *graph, og_bytes text, const char *path,
                                      const og_load_options *options, og_error *err);

/* As og_native_write. */
OG_NODISCARD og_status og_hipdnn_write(const og_graph *graph, og_target *target, og_error *err);

#endif

/* oneDNN Graph's JSON, which docs/onednn.md describes. This folder is built only where json-c is
 * found. */
#ifndef OG_FORMATS_ONEDNN_ONEDNN_H
#define OG_FORMATS_ONEDNN_ONEDNN_H

#include "formats/native/native.h"

/* As og_native_read and og_native_write. */
OG_NODISCARD og_status og_onednn_read(og_graph *graph, og_bytes bytes, const char *path,
                                      og_error *err);
OG_NODISCARD og_status og_onednn_write(const og_graph *graph, og_target *target, og_error *err);

#endif

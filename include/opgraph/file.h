/* Loading and saving graphs. */
#ifndef OPGRAPH_FILE_H
#define OPGRAPH_FILE_H

#include "opgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum og_format {
    OG_FORMAT_OG = 1,  /* opgraph's binary format, whose weights can be mapped */
    OG_FORMAT_JSON = 2 /* the same, readable */
} og_format;

/* Loads and validates a model in ONNX or in either of those formats, which is told from its
 * content. The file is mapped, not read: it must not be overwritten in place while the graph, or
 * anything made from it, lives. Data in other files is looked up beside `path`. */
OG_API OG_NODISCARD og_status og_graph_load(og_context *context, const char *path,
                                            og_graph **out_graph, og_error *err);

/* The same for a model that needs no other file. `bytes` is copied. */
OG_API OG_NODISCARD og_status og_graph_load_memory(og_context *context, const void *bytes,
                                                   size_t size, og_graph **out_graph,
                                                   og_error *err);

#ifdef __cplusplus
}
#endif

#endif

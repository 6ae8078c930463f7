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
 * anything made from it, lives. Data in other files is looked up beside `path`. Large weights are
 * checked against their checksums when they are first needed, as by a session or by saving. */
OG_API OG_NODISCARD og_status og_graph_load(og_context *context, const char *path,
                                            og_graph **out_graph, og_error *err);

/* The same for a model that needs no other file. `bytes` is copied. */
OG_API OG_NODISCARD og_status og_graph_load_memory(og_context *context, const void *bytes,
                                                   size_t size, og_graph **out_graph,
                                                   og_error *err);

/* Validates the graph and saves all that was declared of it, so that loading gives one that is
 * equal by OG_COMPARE_ALL. The same graph always gives the same bytes. The file is replaced
 * atomically, and may be the one that the graph was loaded from. JSON keeps tensors of over 1 kB in
 * a side file beside it, and removes the one that it kept there before. */
OG_API OG_NODISCARD og_status og_graph_save(const og_graph *graph, const char *path,
                                            og_format format, og_error *err);

/* The same, into bytes that hold every tensor and are freed by og_bytes_free. They come from the
 * allocator of the graph's context, and a zero byte that `out_size` leaves out follows them. */
OG_API OG_NODISCARD og_status og_graph_save_memory(const og_graph *graph, og_format format,
                                                   void **out_bytes, size_t *out_size,
                                                   og_error *err);
OG_API void og_bytes_free(void *bytes);

#ifdef __cplusplus
}
#endif

#endif

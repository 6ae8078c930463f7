/* Loading and saving graphs. */
#ifndef OPGRAPH_FILE_H
#define OPGRAPH_FILE_H

#include "opgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum og_format {
    OG_FORMAT_OG = 1,   /* opgraph's binary format, whose weights can be mapped */
    OG_FORMAT_JSON = 2, /* the same, readable */
    /* oneDNN Graph's JSON. It says less, and keeps weights as PATH.inputs/<uid>.npy, which load as
     * the defaults of their inputs. Saving fails, naming the op, where oneDNN has no way to say it.
     */
    OG_FORMAT_ONEDNN = 3,
    OG_FORMAT_HIPDNN = 4, /* hipDNN's JSON, likewise */
    /* An op that ONNX lacks becomes a local function over standard ops or, failing that, an opaque
     * node. The weights of a file that would have over 2 GB go to a side file. */
    OG_FORMAT_ONNX = 5,
    OG_FORMAT_ONNX_JSON = 6 /* the same in protobuf's JSON, for viewers; it cannot be loaded */
} og_format;

/* Loads and validates a model in ONNX or in one of those formats, which is told from its
 * content. The file is mapped, not read: it must not be overwritten in place while the graph, or
 * anything made from it, lives. Data in other files is looked up beside `path`. Large weights are
 * checked against their checksums when they are first needed, as by a session or by saving. */
OG_API OG_NODISCARD og_status og_graph_load(og_context *context, const char *path,
                                            og_graph **out_graph, og_error *err);

/* The same for a model that needs no other file. `bytes` is copied. */
OG_API OG_NODISCARD og_status og_graph_load_memory(og_context *context, const void *bytes,
                                                   size_t size, og_graph **out_graph,
                                                   og_error *err);

/* hipDNN's revisions disagree on these two, and its files do not say which they mean. Where one is
 * unset and matters, the first meaning is taken, with a warning. */
typedef enum og_attention_scale {
    OG_ATTENTION_SCALE_UNSET = 0,
    OG_ATTENTION_SCALE_RSQRT = 1, /* an attention without a scale has 1/sqrt(D) */
    OG_ATTENTION_SCALE_ONE = 2
} og_attention_scale;

typedef enum og_left_bound {
    OG_LEFT_BOUND_UNSET = 0,
    OG_LEFT_BOUND_EXCLUSIVE = 1, /* a left bound of L keeps L keys up to the diagonal */
    OG_LEFT_BOUND_INCLUSIVE = 2  /* it keeps L + 1 */
} og_left_bound;

typedef struct og_load_options {
    size_t struct_size;
    og_attention_scale attention_scale;
    og_left_bound left_bound;
    /* Optional. Called during the load, on its thread, for each guess that may change results. */
    void (*warn)(void *warn_state, const char *message);
    void *warn_state;
} og_load_options;

/* The two calls above, with options, which may be NULL. */
OG_API OG_NODISCARD og_status og_graph_load_with(og_context *context, const char *path,
                                                 const og_load_options *options,
                                                 og_graph **out_graph, og_error *err);
OG_API OG_NODISCARD og_status og_graph_load_memory_with(og_context *context, const void *bytes,
                                                        size_t size, const og_load_options *options,
                                                        og_graph **out_graph, og_error *err);

/* Validates and saves the graph. opgraph's own formats keep all that was declared, so that loading
 * gives one that is equal by OG_COMPARE_ALL. The same graph always gives the same bytes. The file
 * is replaced atomically, and may be the one that the graph was loaded from. JSON keeps tensors of
 * over 1 kB in a side file beside it, and removes the one that it kept there before. */
OG_API OG_NODISCARD og_status og_graph_save(const og_graph *graph, const char *path,
                                            og_format format, og_error *err);

/* The same, into bytes that hold every tensor and are freed by og_bytes_free. They come from the
 * allocator of the graph's context, and a zero byte that `out_size` leaves out follows them. */
OG_API OG_NODISCARD og_status og_graph_save_memory(const og_graph *graph, og_format format,
                                                   void **out_bytes, size_t *out_size,
                                                   og_error *err);
OG_API void og_bytes_free(void *bytes);

typedef struct og_save_options {
    size_t struct_size;
    /* Only for ONNX: saves the graph as the compiler simplifies it, and without functions. */
    bool optimize;
    /* Optional. Called during the save, on its thread, for each node that is written opaque. */
    void (*warn)(void *warn_state, const char *message);
    void *warn_state;
    /* Only for .og: also saves the weights as this processor's kernels want them, so that sessions
     * open sooner and processes share them. */
    bool prepack;
} og_save_options;

/* The two calls above, with options, which may be NULL. */
OG_API OG_NODISCARD og_status og_graph_save_with(const og_graph *graph, const char *path,
                                                 og_format format, const og_save_options *options,
                                                 og_error *err);
OG_API OG_NODISCARD og_status og_graph_save_memory_with(const og_graph *graph, og_format format,
                                                        const og_save_options *options,
                                                        void **out_bytes, size_t *out_size,
                                                        og_error *err);

#ifdef __cplusplus
}
#endif

#endif

/* Views of a graph, and of what the compiler made of it: for Netron, Graphviz or reading. */
#ifndef OPGRAPH_VIEW_H
#define OPGRAPH_VIEW_H

#include "opgraph/file.h"
#include "opgraph/run.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum og_view_format {
    OG_VIEW_TEXT = 0, /* a line for each op; it is for people, and may change */
    OG_VIEW_ONNX = 1, /* in which each fused group and repeated block is a local function */
    OG_VIEW_ONNX_JSON = 2,
    OG_VIEW_DOT = 3 /* in which each is a cluster */
} og_view_format;

typedef struct og_view_options {
    size_t struct_size;
    og_view_format format;
    bool omit_weights; /* in ONNX, tensors of over 1 kB have no elements, so the file cannot run */
    bool flat;         /* repeated blocks are not folded */
    /* These two are only for a run. */
    bool ungrouped;          /* it shows the ops after rewriting, and not their fused groups */
    size_t timed_executions; /* if not 0, groups show their times, as from og_run_profile */
    /* Optional. Called on this thread for each op that an ONNX view shows, but cannot run. */
    void (*warn)(void *warn_state, const char *message);
    void *warn_state;
} og_view_options;

/* Writes the graph as it is, in which shapes may be open; only ONNX needs it to be valid. `options`
 * may be NULL. The file is replaced atomically. */
OG_API OG_NODISCARD og_status og_graph_view(const og_graph *graph, const og_view_options *options,
                                            const char *path, og_error *err);

/* Writes the plans for the run's bound inputs, which it gets as og_run_report does. The view holds
 * for those inputs' shapes, and for those values of theirs that decide shapes or branches. */
OG_API OG_NODISCARD og_status og_run_view(og_run *run, const og_view_options *options,
                                          const char *path, og_error *err);

/* The same, into bytes as og_graph_save_memory gives them, so that text is a C string. */
OG_API OG_NODISCARD og_status og_graph_view_memory(const og_graph *graph,
                                                   const og_view_options *options, void **out_bytes,
                                                   size_t *out_size, og_error *err);
OG_API OG_NODISCARD og_status og_run_view_memory(og_run *run, const og_view_options *options,
                                                 void **out_bytes, size_t *out_size, og_error *err);

#ifdef __cplusplus
}
#endif

#endif

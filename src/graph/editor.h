/* What the rest of the library may do with a user's graph, beyond the public API. */
#ifndef OG_GRAPH_EDITOR_H
#define OG_GRAPH_EDITOR_H

#include "base/context.h"
#include "ir/graph.h"
#include "opgraph/edit.h"

/* By og_fpmath_mode, as files spell them. */
extern const char *const og_fpmath_modes[OG_FPMATH_TF32 + 1];

/* What a user's graph, with its subgraphs, has besides the structure. */
typedef struct og_editor {
    og_arena arena;
    og_context *context;
    og_storage *storage; /* its own; NULL until it is needed */
    og_map held;         /* the graph's storages, by their addresses */
    uint64_t next_uid;

    og_journal journal;
    bool is_in_batch;
    bool is_loading; /* nothing is kept, so nothing can be undone */
    bool is_all_stale;
    OG_ARRAY(og_node *) stale;
} og_editor;

/* Where the graph keeps elements and files. NULL if there is no memory. */
og_storage *og_own_storage(og_graph *graph);

/* Makes the graph hold all the storages of another; false if there is no memory. */
OG_NODISCARD bool og_share_storages(og_graph *graph, const og_graph *source);

/* To be called before constants' elements are read. */
OG_NODISCARD og_status og_check_storages(const og_graph *graph, og_error *err);

/* Opens a batch that takes no memory for undoing. After any failure, that of og_graph_commit too,
 * the graph is good only for destroying. One that is to be a subgraph need not be committed. */
void og_begin_loading(og_graph *graph);

/* Completes a new graph that was filled through ir/graph.h, and is sorted, as are its subgraphs. */
OG_NODISCARD og_status og_adopt_and_infer(og_graph *graph, og_error *err);

/* Drops all lengths that were declared, except of constants. On failure, destroy the graph. */
OG_NODISCARD og_status og_forget_lengths(og_graph *graph, og_error *err);

/* A part of a graph: the nodes that compute the outputs from the inputs, and any that are listed.
 */
typedef struct og_cut {
    og_value *const *inputs, *const *outputs;
    size_t input_count, output_count;
    og_node *const *nodes;
    size_t node_count;
} og_cut;

/* As og_graph_extract does; with a NULL `part`, as og_graph_clone does. */
OG_NODISCARD og_status og_extract_cut(const og_graph *from, const og_cut *part,
                                      og_graph **out_graph, og_error *err);

/* The default of an input; NULL if it has none. */
static inline const og_literal *og_fallback_of(const og_value *value) {
    return og_is_graph_input(value) && !value->removed
               ? value->graph->inputs.items[value->position].fallback
               : NULL;
}

/* As og_value_info has them. */
static inline const int64_t *og_strides_of(const og_value *value) {
    return value->strides != NULL ? value->strides : og_interned(value->type)->dense_strides;
}

#endif

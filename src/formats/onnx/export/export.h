/* Turns graphs into ONNX documents: a user's whole, or any graph node by node.
 *
 *     og_exporter e;
 *     og_export_begin(&e, arena, graph, &options, err);
 *     og_doc_body *box = og_export_box(&e, &e.document.graph, "Conv+Relu");
 *     og_export_node(&e, box, conv);
 *     og_export_node(&e, box, relu);
 *     OG_TRY(og_export_end(&e));
 *     OG_TRY(og_document_write(&e.document, format, target, err));
 *
 * As with the builder, failure is sticky: from then on calls do nothing and return NULL, which they
 * also take. So a run of them needs one check, which og_export_end makes. */
#ifndef OG_FORMATS_ONNX_EXPORT_EXPORT_H
#define OG_FORMATS_ONNX_EXPORT_EXPORT_H

#include "formats/onnx/export/document.h"
#include "ir/evaluate.h"

typedef struct og_export_options {
    /* Optional: the user's graph that a compiled one came from. It lends the names of its constants
     * and dimensions. */
    const og_graph *source;
    bool has_sources_ports; /* one for one, so they lend their names too */
    bool omits_weights;     /* constants of over 1 kB get a type, but no elements */
    bool inlines; /* an op that ONNX lacks is replaced by its expansion, with no function */
    void (*warn)(void *warn_state, const char *message); /* optional */
    void *warn_state;
} og_export_options;

typedef struct og_exporter {
    og_document document;
    og_status status;
    og_error *err;

    /* The rest is its own. */
    og_arena *arena;
    const og_graph *graph;
    og_export_options options;
    int opset;
    og_evaluator evaluator;
    og_map values;    /* what it knows of each, by its address */
    og_map names;     /* of values and nodes: the ones that are taken, or kept for a value */
    og_map rows;      /* the opsets that have each, by its address */
    og_map functions; /* by what they compute, and by their names */
    size_t renamed_functions;
    int expansion_depth;
    const char *obstacle; /* why the expansion that is being written cannot run; else NULL */
} og_exporter;

/* Starts a document with the graph's inputs. The graph is sorted and inferred, and outlives
 * `arena`, which holds all that is made here. The exporter must stay at its address. */
void og_export_begin(og_exporter *e, og_arena *arena, const og_graph *graph,
                     const og_export_options *options, og_error *err);

/* Appends what `node` computes, and gives the ONNX node that stands for it: a standard op, a call
 * of a function over those or, failing both, an opaque node. What it reads must have been exported,
 * into any body, unless it is constant: a deferred constant is computed if it has not. */
og_doc_node *og_export_node(og_exporter *e, og_doc_body *body, const og_node *node);

/* Appends a call, which is the result's `call`, of a new function that is named `title`. That is to
 * be filled before `outer` goes on. Both get their inputs and outputs as values cross the border,
 * and under the same names. */
og_doc_body *og_export_box(og_exporter *e, og_doc_body *outer, const char *title);

/* Adds the graph's outputs. */
OG_NODISCARD og_status og_export_end(og_exporter *e);

/* A name that no node has yet, which is `wanted` if it can be. */
const char *og_export_node_name(og_exporter *e, const char *wanted);

/* A text that lives as long as the document. */
const char *og_export_text(og_exporter *e, const char *format, ...) OG_PRINTF(2);

/* Adds an entry to the metadata_props. Both texts are borrowed. */
void og_export_note(og_exporter *e, og_doc_notes *notes, const char *key, const char *value);

/* Adds an attribute, but no graph, whose contents are borrowed. */
void og_export_attribute(og_exporter *e, og_doc_node *node, og_attr attr);

/* Makes the exporter fail for want of memory unless `succeeded`. True while all is well. */
bool og_export_need(og_exporter *e, bool succeeded);

#define OG_EXPORT_PUSH(e, array, ...)                                                              \
    ((e)->status == OG_OK && og_export_need(e, OG_PUSH((e)->arena, array, __VA_ARGS__)))

/* All of a graph, in one call. */
OG_NODISCARD og_status og_onnx_export(const og_graph *graph, const og_export_options *options,
                                      og_format format, og_target *target, og_error *err);

/* The same for what the compiler simplifies a user's graph to. */
OG_NODISCARD og_status og_onnx_export_optimized(const og_graph *graph,
                                                const og_export_options *options, og_format format,
                                                og_target *target, og_error *err);

#endif

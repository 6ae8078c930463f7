/* A graph of ops that can be built, read, edited, saved and run. Nodes (node.h) are its ops, and
 * values (value.h) are the tensors that link them.
 *
 * - Every call that changes a graph is checked, infers anew all that it affects, and does all of
 *   its work or none. The nodes always stand in an order in which they can run.
 * - A graph may be incomplete: a node waits to be inferred until its inputs have types, so ops can
 *   be added in any order. og_graph_validate tells whether anything is missing.
 * - Nodes, values, and all that calls hand out about them live as long as the graph, even once they
 *   are removed or replaced. A clone holds only what is left.
 * - A call that lists things stores the first `capacity`, and returns how many there are.
 * - Any number of threads may read a graph, or one may change it. */
#ifndef OPGRAPH_GRAPH_H
#define OPGRAPH_GRAPH_H

#include "opgraph/context.h"
#include "opgraph/tensor.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct og_graph og_graph;
typedef struct og_node og_node;
typedef struct og_value og_value;

/* The type to which products and convolutions may narrow float32 operands. It is only a permission,
 * and the built-in engines never use it. */
typedef enum og_fpmath_mode {
    OG_FPMATH_STRICT = 0,
    OG_FPMATH_BF16 = 1,
    OG_FPMATH_F16 = 2,
    OG_FPMATH_ANY = 3,
    OG_FPMATH_TF32 = 4
} og_fpmath_mode;

/* A text about a model that has no effect on its results. ONNX's own fields have the keys
 * "onnx.producer_name", "onnx.domain", "onnx.model_version", "onnx.opset", "onnx.doc_string" and
 * "onnx.graph.doc_string". */
typedef struct og_metadata {
    const char *key, *value;
} og_metadata;

/* The three types are defaults, and each may be unset. Apart from giving inputs their type, they
 * only ever turn one floating-point type into another. */
typedef struct og_graph_options {
    size_t struct_size;
    const char *name;
    og_dtype compute_dtype;      /* to which an op's inputs are converted */
    og_dtype intermediate_dtype; /* of virtual values */
    og_dtype io_dtype;           /* of inputs and outputs */
    /* The og_name_id of an engine. It is used if it exists and the session names no other. */
    bool has_preferred_engine;
    int64_t preferred_engine;
    /* Makes the inputs' dimensions upper bounds: a run may bind shorter ones. */
    bool override_shapes;
    /* A session's inputs and outputs go by their uids, as signed decimals, even if they have names.
     */
    bool ports_by_uid;
    bool fpmath_applies_to_int; /* integer weights may be widened to the mode's type */
    og_fpmath_mode fpmath_mode;
    /* Copied and saved, but never compared. */
    size_t metadata_count;
    const og_metadata *metadata;
} og_graph_options;

/* `options` may be NULL. */
OG_API OG_NODISCARD og_status og_graph_create(og_context *context, const og_graph_options *options,
                                              og_graph **out_graph, og_error *err);
OG_API void og_graph_destroy(og_graph *graph);

/* Like every call that fills in a struct, this one needs its `struct_size` to be set. */
OG_API void og_graph_get_options(const og_graph *graph, og_graph_options *out_options);
OG_API OG_NODISCARD og_status og_graph_set_options(og_graph *graph, const og_graph_options *options,
                                                   og_error *err);

/* Checks that the graph is complete: no batch (edit.h) is open, each result has a producer, and
 * each input has a type. Then every op has been checked against its schema, and inferred. */
OG_API OG_NODISCARD og_status og_graph_validate(const og_graph *graph, og_error *err);

/* In the order in which they run. */
OG_API size_t og_graph_nodes(const og_graph *graph, og_node **out_nodes, size_t capacity);

/* The inputs, the constants with data, the nodes' results, and any that await a producer. */
OG_API size_t og_graph_values(const og_graph *graph, og_value **out_values, size_t capacity);

/* What a run can bind, in the order in which it became so: inputs, variables, and constants
 * without data. */
OG_API size_t og_graph_inputs(const og_graph *graph, og_value **out_values, size_t capacity);
OG_API size_t og_graph_outputs(const og_graph *graph, og_value **out_values, size_t capacity);

/* Each gives NULL if there is none. Names need not be unique: the first one listed is found. */
OG_API og_value *og_graph_find_value(const og_graph *graph, uint64_t uid);
OG_API og_value *og_graph_find_named_value(const og_graph *graph, const char *name);
OG_API og_node *og_graph_find_node(const og_graph *graph, uint64_t id);

/* One output of a graph. Any value can be one, and several times. */
typedef struct og_output_desc {
    size_t struct_size;
    og_value *value;
    const char *name; /* by which a run knows it; the default is the value's */
    /* Unless `dims` is NULL, a shape to list where inference leaves it open. It is not checked. */
    int rank;
    const int64_t *dims;
    const char *const *dim_names;
} og_output_desc;

/* Makes the value the graph's last output, so that it is no longer virtual. */
OG_API OG_NODISCARD og_status og_graph_add_output(og_graph *graph, og_value *value, og_error *err);

/* Replaces an output, or appends one if `index` is their count. A NULL `desc` removes it. */
OG_API OG_NODISCARD og_status og_graph_set_output(og_graph *graph, size_t index,
                                                  const og_output_desc *desc, og_error *err);

/* False if `index` is out of range. */
OG_API bool og_graph_get_output(const og_graph *graph, size_t index, og_output_desc *out_desc);

/* Visits, in order, the roots and all that must run before them: by their inputs, by control edges,
 * and as readers of what they overwrite. Without roots it visits every node. It stops once `visit`
 * returns false. `visit` must not change the graph. */
OG_API OG_NODISCARD og_status og_graph_visit(const og_graph *graph, og_node *const *roots,
                                             size_t root_count,
                                             bool (*visit)(void *state, og_node *node), void *state,
                                             og_error *err);

/* An independent copy with the same uids, ids and names. Weights are shared, not copied. A clone of
 * a subgraph can be edited, and its inputs have the types that were passed to them. */
OG_API OG_NODISCARD og_status og_graph_clone(const og_graph *graph, og_graph **out_clone,
                                             og_error *err);

/* A new graph of the nodes that compute `outputs` from `inputs`, with the constants that they read
 * and the control edges among them. It is refused if they need an input that is not given. */
OG_API OG_NODISCARD og_status og_graph_extract(const og_graph *graph, og_value *const *inputs,
                                               size_t input_count, og_value *const *outputs,
                                               size_t output_count, og_graph **out_graph,
                                               og_error *err);

typedef enum og_comparison {
    /* Ops, attributes, links, control edges, types, strides, constants' elements, and the order of
     * inputs and outputs. The order in which independent nodes stand does not count. */
    OG_COMPARE_STRUCTURE = 0,
    /* Also names, uids, ids, the options, the order of the nodes, and what was left to infer. */
    OG_COMPARE_ALL = 1
} og_comparison;

/* Equal graphs have equal hashes, in any process with this version of opgraph. */
OG_API OG_NODISCARD og_status og_graph_equal(const og_graph *a, const og_graph *b,
                                             og_comparison comparison, bool *out_equal,
                                             og_error *err);
OG_API OG_NODISCARD og_status og_graph_hash(const og_graph *graph, og_comparison comparison,
                                            uint64_t *out_hash, og_error *err);

#ifdef __cplusplus
}
#endif

#endif

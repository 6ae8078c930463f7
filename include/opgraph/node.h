/* Nodes: the ops of a graph. */
#ifndef OPGRAPH_NODE_H
#define OPGRAPH_NODE_H

#include "opgraph/attr.h"
#include "opgraph/value.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct og_op_desc {
    size_t struct_size;
    const char *kind; /* a registered op, such as "Conv" */
    /* Give `inputs`, where NULL is an absent optional one, or `input_uids`. A uid that the graph
     * lacks becomes a value, to be produced or described later. */
    size_t input_count;
    og_value *const *inputs;
    const uint64_t *input_uids;
    size_t attr_count;
    const og_attr *attrs;
    /* The default count is what the op's attributes call for, or else the fewest that it has.
     * Results are new values, unless `outputs`, where NULL is an absent optional one, or
     * `output_uids` names results that have no producer yet. */
    size_t output_count;
    og_value *const *outputs;
    const uint64_t *output_uids;
    bool has_id; /* ids are unique in a graph */
    uint64_t id;
    const char *name;
    /* The floating-point type that it computes in. The default is the graph's. */
    og_dtype compute_dtype;
    /* For an op with subgraphs: its last so many inputs are passed to each as its last inputs. */
    size_t capture_count;
} og_op_desc;

typedef struct og_node_info {
    size_t struct_size;
    const char *kind;
    const char *name; /* "" if it has none */
    bool has_id;
    uint64_t id;
    size_t input_count, capture_count, output_count; /* absent ones included */
    og_dtype compute_dtype;                          /* as it was given */
    /* Made by the compiler, and in no caller's graph. Rules and custom ops may meet such nodes. */
    bool is_internal;
    bool is_removed;
} og_node_info;

/* Adds an op, which is checked against its schema and inferred as soon as its inputs have types.
 * `desc` is copied, and `out_node` may be NULL. */
OG_API OG_NODISCARD og_status og_graph_add_op(og_graph *graph, const og_op_desc *desc,
                                              og_node **out_node, og_error *err);

OG_API void og_node_get_info(const og_node *node, og_node_info *out_info);

/* Each gives NULL if the port is absent or `index` is out of range. */
OG_API og_value *og_node_input(const og_node *node, size_t index);
OG_API og_value *og_node_output(const og_node *node, size_t index);

/* The nodes that control edges make run before this one, the first to be added first. */
OG_API size_t og_node_controls(const og_node *node, og_node **out_nodes, size_t capacity);

/* Compares two ops, of any graphs, by their kinds, attributes and compute types, and by the types,
 * shapes and strides at their ports; with OG_COMPARE_ALL, by their names, ids and uids too. */
OG_API OG_NODISCARD og_status og_node_equal(const og_node *a, const og_node *b,
                                            og_comparison comparison, bool *out_equal,
                                            og_error *err);
OG_API OG_NODISCARD og_status og_node_hash(const og_node *node, og_comparison comparison,
                                           uint64_t *out_hash, og_error *err);

#ifdef __cplusplus
}
#endif

#endif

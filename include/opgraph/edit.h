/* Rewiring a graph. An edit that would make a cycle, or break an op's schema or shapes anywhere
 * after it, is refused and changes nothing. Nodes move as far as their order needs it. */
#ifndef OPGRAPH_EDIT_H
#define OPGRAPH_EDIT_H

#include "opgraph/node.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A batch makes several changes one, such as new shapes for both inputs of an Add. Until it is
 * committed, links are checked but nothing is inferred. A call that fails inside it undoes only
 * itself. Batches do not nest. */
OG_API OG_NODISCARD og_status og_graph_begin(og_graph *graph, og_error *err);

/* Infers and checks what the batch changed. If that fails, the whole batch is undone. */
OG_API OG_NODISCARD og_status og_graph_commit(og_graph *graph, og_error *err);

/* Undoes the open batch, if there is one. What it added counts as removed. */
OG_API void og_graph_rollback(og_graph *graph);

/* Reconnects an input. An `index` past the end adds inputs, and NULL makes one absent; absent ones
 * at the end are dropped. */
OG_API OG_NODISCARD og_status og_node_set_input(og_node *node, size_t index, og_value *value,
                                                og_error *err);
OG_API OG_NODISCARD og_status og_node_swap_inputs(og_node *node, size_t a, size_t b, og_error *err);

/* Makes the node produce `value`, a result that has no producer or loses its present one, if that
 * can spare it. NULL makes the output absent. The value that was there is removed if nothing reads
 * it, and otherwise awaits another producer. */
OG_API OG_NODISCARD og_status og_node_set_output(og_node *node, size_t index, og_value *value,
                                                 og_error *err);

/* Makes all that read `value` read `replacement`, except for the producer of that and an Assign
 * that overwrites `value`. An output of the graph keeps the name by which a run knows it, but takes
 * the uid of `replacement`. */
OG_API OG_NODISCARD og_status og_value_replace_uses(og_value *value, og_value *replacement,
                                                    og_error *err);

/* Both insertions add `op`, which reads the value before it through its first absent input, or else
 * through one more. Its first output is the value after it. `out_value`, which may be NULL, gets
 * whichever of the two is new. */

/* value -> consumer becomes value -> op -> new -> consumer, for that one input, which must be
 * `value`. */
OG_API OG_NODISCARD og_status og_value_insert_after(og_value *value, og_node *consumer,
                                                    size_t input_index, const og_op_desc *op,
                                                    og_value **out_value, og_error *err);

/* producer -> value becomes producer -> new -> op -> value, which keeps its uid and readers. */
OG_API OG_NODISCARD og_status og_value_insert_before(og_value *value, const og_op_desc *op,
                                                     og_value **out_value, og_error *err);

/* Adds an op with the same kind, name, attributes and inputs, and with new results. */
OG_API OG_NODISCARD og_status og_node_clone(og_node *node, og_node **out_node, og_error *err);

/* Removes the node with its results, which nothing may read. What its control edges put before it
 * still runs before what they put after it. */
OG_API OG_NODISCARD og_status og_node_remove(og_node *node, og_error *err);

/* Removes a value that has neither a producer nor readers. */
OG_API OG_NODISCARD og_status og_value_remove(og_value *value, og_error *err);

/* Removes the nodes and constants that nothing needs. Outputs, writes, other ops with effects and
 * both ends of control edges are needed, and the inputs stay. */
OG_API OG_NODISCARD og_status og_graph_remove_dead(og_graph *graph, og_error *err);

/* Makes `first` run before `then`. Neither is folded, fused or dropped from then on. */
OG_API OG_NODISCARD og_status og_node_add_control(og_node *first, og_node *then, og_error *err);
OG_API OG_NODISCARD og_status og_node_remove_control(og_node *first, og_node *then, og_error *err);

#ifdef __cplusplus
}
#endif

#endif

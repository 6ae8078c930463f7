/* The parts that changes to a user's graph are made of. Private to this folder.
 *
 * A public call starts a change, keeps in the journal whatever it is about to overwrite, marks the
 * nodes that it affects as stale, and finishes. Finishing infers the stale nodes. If anything
 * fails, the journal puts everything back, so the parts need not clean up after themselves. */
#ifndef OG_GRAPH_CHANGE_H
#define OG_GRAPH_CHANGE_H

#include "base/abi.h"
#include "graph/editor.h"

typedef struct og_change {
    og_graph *graph;
    og_journal *journal; /* NULL while loading */
    size_t mark;
    og_arena scratch;
    og_error *err;
} og_change;

/* Returns from the calling function if there is no memory. */
#define OG_NEED(c, succeeded)                                                                      \
    do {                                                                                           \
        if (!(succeeded))                                                                          \
            return og_fail_no_memory((c)->err);                                                    \
    } while (0)

#define OG_WILL_CHANGE(c, object) OG_NEED(c, OG_KEEP((c)->journal, object))

/* Each refuses what is NULL, removed or not the caller's to change. */
OG_NODISCARD og_status og_change_graph(og_graph *graph, og_change *out_change, og_error *err);
OG_NODISCARD og_status og_change_node(const og_node *node, og_change *out_change, og_error *err);
OG_NODISCARD og_status og_change_value(const og_value *value, og_change *out_change, og_error *err);

/* Completes the change or, if that or `status` is a failure, undoes it. */
OG_NODISCARD og_status og_finish_change(og_change *c, og_status status);

/* These refuse what is NULL, removed or of another graph. */
OG_NODISCARD og_status og_check_own_node(const og_graph *graph, const og_node *node, og_error *err);
OG_NODISCARD og_status og_check_own_value(const og_graph *graph, const og_value *value,
                                          og_error *err);

/* Adds the node's name to a failure. */
OG_NODISCARD og_status og_blame(og_change *c, const og_node *node, og_status status);

/* A name that is NULL or empty gives NULL. */
OG_NODISCARD og_status og_copy_name(og_change *c, const char *name, const char **out_copy);

/* Points the options to copies of their name and metadata. */
OG_NODISCARD og_status og_copy_option_texts(og_change *c, og_graph_options *options);

/* Order (order.c). */

/* Calls `meet` with each node that must run directly before the node, or after it, until that
 * returns false; and then returns false itself. A node may come up several times. */
typedef bool og_meeting(void *state, og_node *other);
bool og_meet_earlier(const og_node *node, og_meeting *meet, void *state);
bool og_meet_later(const og_node *node, og_meeting *meet, void *state);

void og_number_nodes(og_graph *graph);

/* For a node that has just been put in the list. */
OG_NODISCARD og_status og_number_node(og_change *c, og_node *node);

/* Moves nodes until the order is right again, or refuses a cycle. All that is out of order must be
 * edges of this node. */
OG_NODISCARD og_status og_restore_order(og_change *c, og_node *node);

/* Links (link.c). These restore the order, and mark what becomes stale. */

/* A node without ports or attributes, before `before` or, if that is NULL, at the end. */
OG_NODISCARD og_status og_new_node(og_change *c, const og_op_def *op, og_node *before,
                                   og_node **out_node);

/* A result without a producer. `uid` is NULL to have one assigned, or else is not in use. */
OG_NODISCARD og_status og_new_value(og_change *c, const uint64_t *uid, og_value **out_value);

/* The first uid from `*next` on that the graph does not use. */
uint64_t og_take_uid(const og_graph *graph, uint64_t *next);

/* `value` may be NULL. */
OG_NODISCARD og_status og_connect(og_change *c, og_use *use, og_value *value);
OG_NODISCARD og_status og_connect_output(og_change *c, og_node *node, int index, og_value *value);

/* Ports that are added are absent. Outputs that are dropped must be so. */
OG_NODISCARD og_status og_resize_inputs(og_change *c, og_node *node, int count);
OG_NODISCARD og_status og_resize_outputs(og_change *c, og_node *node, int count);

/* Takes a value out of the graph's inputs or constants, if it is among them. */
OG_NODISCARD og_status og_unlist_value(og_change *c, og_value *value);

/* For a value that has neither a producer nor readers. */
OG_NODISCARD og_status og_drop_value(og_change *c, og_value *value);

/* Removes an output's value, which is refused if it is read. */
OG_NODISCARD og_status og_drop_output(og_change *c, og_node *node, int index);

/* Inference (infer.c). */

OG_NODISCARD og_status og_mark_stale(og_change *c, og_node *node);
OG_NODISCARD og_status og_mark_all_stale(og_change *c);

/* After what was declared of the value has changed, or whether it has a producer. */
OG_NODISCARD og_status og_refresh_value(og_change *c, og_value *value);

OG_NODISCARD og_status og_infer_stale(og_change *c);

/* Reading what callers give. */

/* A NULL `dims` is no shape at all, unless `rank` is 0 and `may_be_scalar`. */
OG_NODISCARD og_status og_read_type(og_change *c, og_dtype dtype, int rank, const int64_t *dims,
                                    const char *const *dim_names, bool may_be_scalar,
                                    const og_type **out_type);

/* Gives a dense copy, in the graph's storage, of a tensor at any alignment; or, if it `borrows`, a
 * dense one itself. */
OG_NODISCARD og_status og_read_elements(og_change *c, const og_tensor *given, bool borrows,
                                        og_literal *out_literal);

/* Merges attributes into the node's own, and checks them. */
OG_NODISCARD og_status og_merge_attrs(og_change *c, og_node *node, const og_attr *attrs,
                                      size_t count);

/* How many outputs the node's attributes call for; 0 if they leave that open. */
static inline int og_called_for_outputs(const og_node *node) {
    return node->op->output_count != NULL ? node->op->output_count(node) : 0;
}

bool og_has_subgraphs(const og_node *node);

/* `desc` has been through og_read_struct. */
OG_NODISCARD og_status og_add_described_node(og_change *c, const og_op_desc *desc, og_node *before,
                                             og_node **out_node);

/* Copies a user's graph, to be a subgraph in the one that is being changed. */
OG_NODISCARD og_status og_copy_as_subgraph(og_change *c, const og_graph *source,
                                           const og_graph **out_subgraph);

#endif

/* Dynamic ops: those whose results have no shape until they have been computed, or that deal in
 * sequences and optionals. They are in no plan, but run between two stages, on whole bindings.
 *
 * A sequence is a binding of rank 0 whose data is an og_list_of_tensors. An optional is what it
 * holds or, if it is empty, a binding of rank 0 whose type has OG_OPTIONAL. */
#ifndef OG_IR_DYNAMIC_H
#define OG_IR_DYNAMIC_H

#include "ir/binding.h"
#include "ir/graph.h"

/* Slots that are in use never change, so lists can share them, and appending need not copy. */
typedef struct og_tensor_slots {
    int64_t used, capacity;
    const og_binding *items[]; /* dense */
} og_tensor_slots;

typedef struct og_list_of_tensors {
    int64_t count;
    og_tensor_slots *slots; /* of which it has the first; NULL if there are none */
} og_list_of_tensors;

static inline const og_list_of_tensors *og_tensors_in(const og_binding *sequence) {
    return sequence->data;
}

/* An empty sequence, or an empty optional if `dtype` has that flag. */
og_binding og_empty_container(og_dtype dtype);

/* These two make `*sequence` another one, which lives in the arena, and leave the old one as it
 * was. The position must be in range. Inserting copies the tensor. */
OG_NODISCARD og_status og_sequence_insert(og_arena *arena, og_binding *sequence, int64_t position,
                                          const og_binding *tensor, og_error *err);
OG_NODISCARD og_status og_sequence_erase(og_arena *arena, og_binding *sequence, int64_t position,
                                         og_error *err);

enum { OG_BLOCKS_PER_OUTPUT = 3 };

struct og_dynamic_args {
    const og_node *node;      /* its values' shapes say nothing */
    const og_binding *inputs; /* dense; an absent one has no element type */
    og_binding
        *outputs; /* dense, in the blocks, in the arena, or where an input or a body's result is */
    og_block (*blocks)[OG_BLOCKS_PER_OUTPUT]; /* by output; kept from one run to the next */
    og_arena *arena;                          /* lives until the next run */
    const atomic_bool *cancel;                /* may be NULL; running the body looks at it too */

    /* For an op with the subgraph "body". It sets the body's own inputs, and may give the results
     * homes. A result without one lasts until the body runs again. */
    og_binding *body_inputs;
    og_result *body_results;
    og_status (*run_body)(og_dynamic_args *self, og_error *err);
    /* Runs nothing, and sets the results' types to what compiling finds out about them, if it gets
     * that far. Fails only for lack of memory. */
    og_status (*foresee_body)(og_dynamic_args *self, og_error *err);
};

/* NULL if the node has none. */
static inline const og_graph *og_body_of(const og_node *node) {
    const og_attr *body = og_attr_find(node, "body");
    return body != NULL ? body->value.graph : NULL;
}

static inline int og_own_input_count(const og_node *node) {
    return node->input_count - node->capture_count;
}

#endif

/* Computing nodes and constants from their rows alone. */
#ifndef OG_IR_EVALUATE_H
#define OG_IR_EVALUATE_H

#include "ir/graph.h"

/* Whether any output has elements, or the kernel has effects. */
bool og_node_has_work(const og_node *node);

/* `cancel` may be NULL. */
static inline OG_NODISCARD og_status og_check_cancel(const atomic_bool *cancel, og_error *err) {
    if (cancel != NULL && atomic_load_explicit(cancel, memory_order_relaxed))
        return og_fail(err, OG_CANCELLED, "the run was cancelled");
    return OG_OK;
}

/* Computes a view or a primitive on dense tensors. Errors leave out the node's name. */
OG_NODISCARD og_status og_evaluate_node(const og_kernel_args *args, og_error *err);

/* Computes deferred constants. It keeps those that several nodes need for as long as its arena
 * lives, so that no work is repeated for each of them, and lets the others go at once. Start one as
 * (og_evaluator){.kept = {.arena = arena}}. */
typedef struct og_evaluator {
    og_map kept;
    const atomic_bool *cancel; /* may be NULL */
    double work;               /* so far, as the limit folding_work counts it */
} og_evaluator;

/* Computes a node whose inputs are constants, deferred or not, into `outputs`. */
OG_NODISCARD og_status og_evaluate_on_constants(og_evaluator *evaluator, const og_node *node,
                                                void *const *outputs, og_error *err);

/* A constant's elements, which are in `scratch` unless they are at hand or kept. */
OG_NODISCARD og_status og_evaluate_constant(og_evaluator *evaluator, const og_value *value,
                                            og_arena *scratch, const void **out_elements,
                                            og_error *err);

/* og_copy_tensor, which ends early once `cancel` is set. That may be NULL. */
void og_copy_until_cancelled(const og_type *type, void *to, const int64_t *to_strides,
                             const void *from, const int64_t *from_strides,
                             const atomic_bool *cancel);

#endif

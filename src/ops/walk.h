/* The loop of reference kernels: a walk through an index space in row-major order, which follows
 * where it is in each of a few tensors.
 *
 *     OG_FOR_STEPS (&walk)
 *         use(x[walk.at[0]], y[walk.at[1]]);
 */
#ifndef OG_OPS_WALK_H
#define OG_OPS_WALK_H

#include "ir/graph.h"

enum { OG_WALK_TENSORS = 3 };

typedef struct og_walk_axis {
    int64_t length, index;
    int64_t strides[OG_WALK_TENSORS];
} og_walk_axis;

typedef struct og_walk {
    int64_t position, count;
    int64_t at[OG_WALK_TENSORS]; /* in elements; may be moved before the first step */
    int rank;
    og_walk_axis axes[OG_MAX_RANK];
} og_walk;

/* A walk of no axes, and so of one step. */
#define OG_WALK_START ((og_walk){.count = 1})

/* Adds an axis inside the others. */
static inline void og_walk_add_axis(og_walk *walk, og_walk_axis axis) {
    walk->count *= axis.length;
    if (axis.length != 1)
        walk->axes[walk->rank++] = axis;
}

static inline void og_walk_step(og_walk *walk) {
    walk->position++;
    for (int i = walk->rank - 1; i >= 0; i--) {
        og_walk_axis *axis = &walk->axes[i];
        const bool wraps = ++axis->index == axis->length;
        const int64_t move = wraps ? 1 - axis->length : 1;
        for (int tensor = 0; tensor < OG_WALK_TENSORS; tensor++)
            walk->at[tensor] += move * axis->strides[tensor];
        if (!wraps)
            return;
        axis->index = 0;
    }
}

/* After its last step a walk is back where it began, so it can be walked again. */
#define OG_FOR_STEPS(walk)                                                                         \
    for ((walk)->position = 0; (walk)->position < (walk)->count; og_walk_step(walk))

/* The same for a kernel's outermost walk, which ends early if the run is cancelled. */
#define OG_FOR_STEPS_OF(args, walk)                                                                \
    for ((walk)->position = 0; (walk)->position < (walk)->count && !og_is_cancelled(args);         \
         og_walk_step(walk))

/* Walks `shape`, following dense tensors that are broadcast to it. Any of them may be NULL. */
og_walk og_walk_broadcast(const og_type *shape, const og_type *first, const og_type *second,
                          const og_type *third);

/* Walks a node's output, following its first inputs. */
og_walk og_walk_elementwise(const og_node *node);

/* Walks those axes of a dense tensor whose bits are set, and follows that tensor. */
og_walk og_walk_axes(const og_type *type, unsigned axes);

#endif

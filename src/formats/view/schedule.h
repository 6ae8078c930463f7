/* Putting a plan's nodes among its steps.
 *
 * Views and Concats have no step of their own, and copies have no node. So this works out where
 * each of the first belongs, and in which buffer each tensor is read. */
#ifndef OG_FORMATS_VIEW_SCHEDULE_H
#define OG_FORMATS_VIEW_SCHEDULE_H

#include "plan/plan.h"

typedef struct og_schedule {
    /* The nodes without a step that come just before each step, and then those at the end: lists
     * that `followers` links, by node index. Constants and nodes without work are left out. */
    const og_node **preludes, **followers;
    const og_buffer **homes;      /* by value index: where it is made; NULL if no step meets it */
    const og_buffer **deliveries; /* by output; likewise */
} og_schedule;

/* False if there is no memory. */
OG_NODISCARD bool og_schedule_plan(og_arena *arena, const og_plan *plan, og_schedule *out_schedule);

/* A step's nodes, or the write that it does. A plain copy has none. */

static inline int og_step_node_count(const og_step *step) {
    return step->writes_variable ? 1 : step->group->node_count;
}

static inline const og_node *og_step_node(const og_step *step, int index) {
    return step->writes_variable ? step->origin : step->group->nodes[index];
}

#endif

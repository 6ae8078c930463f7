/* What the parts that compile a tail share. */
#ifndef OG_ENGINES_CPU_TAIL_DRAFT_H
#define OG_ENGINES_CPU_TAIL_DRAFT_H

#include "engines/cpu/tail.h"

typedef struct og_tail_draft {
    const og_group *group;
    const og_loops *loops;
    og_tail *tail;
    og_tail_operand operands[OG_MAX_TILE_OPERANDS];
    int64_t strides[OG_MAX_TILE_OPERANDS][OG_MAX_RANK];
    bool is_done[OG_MAX_GROUP_NODES]; /* by position in the group: whether it needs no code */
    const og_value *result;           /* what the kernel leaves; NULL if there is no kernel */
} og_tail_draft;

/* The strides of an operand along the loops, and the offset at which they start. */
int64_t og_strides_along(const og_tail_draft *d, const og_operand *operand, int64_t *strides);

/* Gives its slot. */
int og_add_tail_operand(og_tail_draft *d, const og_operand *operand);

/* NULL if the port is fed from inside the group. */
const og_operand *og_outer_input(const og_group *group, const og_node *node, int port);

/* -1 if the node is not in the group. */
int og_position_in(const og_group *group, const og_node *node);

/* False unless a Clip's bound is constant or absent, in which case `*bound` stays. */
bool og_read_bound(const og_node *clip, int port, float *bound);

/* Takes as many nodes as follow one another into scalings, and gives their number. `bias` is the
 * slot of one to add first, or 0. */
int og_find_scalings(og_tail_draft *d, int bias, og_scaling scalings[OG_MAX_SCALINGS]);

#endif

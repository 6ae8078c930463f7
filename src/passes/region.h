/* The elementwise nodes between two values of one shape. */
#ifndef OG_PASSES_REGION_H
#define OG_PASSES_REGION_H

#include "ops/fused_attention.h"

enum { OG_MAX_REGION_NODES = 32 };

/* Nothing outside reads what the nodes compute, or the source, but for the end. */
typedef struct og_region {
    og_value *source;
    const og_node *nodes[OG_MAX_REGION_NODES]; /* from the last to the first */
    int count;
} og_region;

/* Sees only values that nothing but the region reads. */
typedef bool og_source_test(og_value *value, void *state);

/* Looks back from `end`, which has one reader, for the nearest value that passes the test. The
 * region has what depends on that, and the Casts of its other operands. It may be empty. */
bool og_match_region(og_value *end, og_source_test *is_source, void *state, og_region *out_region);

/* Makes an adjustment of the region, unless that is empty. */
void og_build_region(og_builder *b, const og_region *region, og_attention *a, og_adjustment which);

#endif

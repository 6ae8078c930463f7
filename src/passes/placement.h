/* Following the elements of one shape, the frame, back through views and broadcasts. */
#ifndef OG_PASSES_PLACEMENT_H
#define OG_PASSES_PLACEMENT_H

#include "passes/match.h"

/* Where the frame's elements lie in a value, were that dense; 0 along the axes that it lacks. */
typedef struct og_placement {
    int64_t strides[OG_MAX_RANK];
} og_placement;

typedef struct og_frame_walk {
    og_type frame;
    /* After a failure: an axis of the frame that spans several, and the innermost one's length. */
    int spanning_axis;
    int64_t inner_length;
} og_frame_walk;

/* For a value that has the frame's elements in their order. */
og_placement og_whole_frame(const og_type *frame);

/* Goes from the result of a Reshape, a Transpose or a node that broadcasts to one of its inputs. */
bool og_follow_input(og_frame_walk *walk, const og_node *node, int port, og_placement *place);

/* The view of a source that broadcasts to the frame. */
og_value *og_build_placed(og_builder *b, const og_type *frame, og_value *source,
                          const og_placement *place);

#endif

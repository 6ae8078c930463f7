/* Copying plans into a picture's graph. Private to plans.c and splice.c. Failure is sticky, and a
 * call that has failed gives NULL. */
#ifndef OG_FORMATS_VIEW_SPLICE_H
#define OG_FORMATS_VIEW_SPLICE_H

#include "formats/view/plans.h"
#include "formats/view/schedule.h"

typedef struct og_splicer {
    og_picture *picture;
    const og_planned_run *run;
    const og_graph *model;
    og_arena *arena;
    og_graph *graph;
    og_evaluator evaluator;
    /* By a constant's identity: the model's name for it, its image, and the input that it is. */
    og_map names, constants, constant_inputs;
    og_node **lasts; /* by index of the model's node: the last image that stands for it */
    OG_ARRAY(og_node *) deciders; /* of the shapes of a stage that has no node yet */
    og_describer describer;
    og_status status; /* of a failure other than the picture's lack of memory */
    og_error *err;

    /* For the stage at hand. */
    const og_plan *plan;
    og_schedule schedule;
    og_value **images; /* by value index */
    og_map copies;     /* by copy_key */
} og_splicer;

/* True while all is well. */
static inline bool og_splice_needs(og_splicer *s, bool has_memory) {
    s->picture->scribe.failed |= !has_memory;
    return !s->picture->scribe.failed && s->status == OG_OK;
}

/* Adds a node like `node`, whose ports are still absent. */
og_node *og_splice_node(og_splicer *s, const og_node *node);

og_value *og_splice_result(og_splicer *s, og_node *node, int index, const og_type *type,
                           const char *name);

/* For a constant, or a value that has no elements. */
og_value *og_splice_constant(og_splicer *s, const og_value *value);

/* Draws the plan's steps on `inputs`, and gives what stands for its outputs. */
void og_splice_plan(og_splicer *s, const og_plan *plan, og_value *const *inputs,
                    og_value **outputs);

#endif

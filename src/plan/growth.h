/* One plan for a range of lengths of a language model's key and value caches.
 *
 * A cache is an input that a Concat lengthens into an output. The plan is compiled for the longest
 * caches of its range, and its calls take the true lengths from a run's extents. What else depends
 * on the length, such as masks and positions, is its prologue: a small graph that each run
 * evaluates. A model that does anything but attend to its caches is refused, and gets a plan for
 * each length. Private to this folder. */
#ifndef OG_PLAN_GROWTH_H
#define OG_PLAN_GROWTH_H

#include "plan/compile.h"
#include "plan/frames.h"

/* The ends of a range. */
enum { OG_SHORTEST, OG_LONGEST, OG_ENDS };

/* Positions in og_call_args.extents. */
enum { OG_PAST_LENGTH, OG_PRESENT_LENGTH, OG_EXTENTS };

/* More tokens at once pay for a plan of their own, and their masks are slow in a prologue. */
enum { OG_MOST_NEW_TOKENS = 16 };

enum { OG_NO_AXIS = -1 };

typedef struct og_growing_input {
    int axis;         /* that grows with the caches; may be OG_NO_AXIS */
    bool is_in_place; /* of a cache: its output goes on in the same memory */
} og_growing_input;

/* What a plan is wanted for. */
typedef struct og_growth {
    int64_t lengths[OG_ENDS];
    og_growing_input *inputs;
} og_growth;

/* A result of the prologue. Its type goes in a straight line from one end of the range to the
 * other. So do its elements if the plan has assumed them; otherwise it is an input of the plan. */
typedef struct og_forecast {
    const og_value *ends[OG_ENDS];
    bool is_assumed;
} og_forecast;

typedef struct og_prologue {
    int64_t lengths[OG_ENDS], new_tokens;
    og_graph *graph;               /* its first input is the length */
    OG_ARRAY(int) inputs;          /* the model's input for each of the others */
    OG_ARRAY(og_forecast) results; /* by output */
} og_prologue;

/* The one axis that is longer at the range's end, by as much as the caches are; else OG_NO_AXIS. */
int og_growing_axis(const og_prologue *prologue, const og_type *shortest, const og_type *longest);

/* Makes the plan's graph and prologue. The bindings have the longest lengths. */
OG_NODISCARD og_status og_specialise_growing(og_compilation *c, const og_stage *stage,
                                             const og_binding *bindings);

/* Gives the steps' operands their extents, or refuses the plan. */
OG_NODISCARD og_status og_mark_extents(og_compilation *c, const og_growth *growth);

/* Gives the plan's inputs, in the arena. Fails if the model departs from what the plan assumes. */
OG_NODISCARD og_status og_run_prologue(const og_plan *plan, const og_binding *inputs,
                                       int64_t length, og_arena *arena,
                                       const og_binding **out_inputs, og_error *err);

/* Makes the runner's first frame ready with such a plan, if one serves. */
OG_NODISCARD og_status og_enter_growing(og_runner *runner, const og_binding *inputs,
                                        const og_result *results, bool *out_has_entered,
                                        og_error *err);

#endif

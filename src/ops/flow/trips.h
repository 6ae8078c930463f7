/* What Loop and Scan share: carrying values from trip to trip, and stacking what each trip gives.
 */
#ifndef OG_OPS_FLOW_TRIPS_H
#define OG_OPS_FLOW_TRIPS_H

#include "ops/flow/dynamic.h"

/* The node's first `carried` outputs are carried values, and the others are stacks. */
typedef struct og_trips {
    og_dynamic_args *args;
    int carried;
    og_binding *states; /* the carried values, among the body's inputs */
    og_result *results; /* the body's, from the one that goes with the node's first output */
    int64_t count;      /* so far */
} og_trips;

/* Leaves the outputs without types, which is how a stack starts. */
og_trips og_begin_trips(og_dynamic_args *args, int carried, int first_state, int first_result);

/* Runs the body, and makes its carried results its inputs. They take turns in two blocks, so the
 * body writes each straight to where it is next read. */
OG_NODISCARD og_status og_make_trip(og_trips *trips, og_error *err);

/* Copies a dense item to a position along the output's first axis, which grows by zeros. */
OG_NODISCARD og_status og_stack(og_dynamic_args *args, int output, int64_t position,
                                const og_binding *item, og_error *err);

/* Gives all stacks this length. Without a trip, the body's inputs must still have their types. */
OG_NODISCARD og_status og_finish_stacks(og_trips *trips, int64_t length, og_error *err);

/* For inference: checks that a carried value keeps its element type. */
og_status og_check_carried(const og_node *node, int input, int body_output, og_error *err);

/* The type of a stack of one of the body's outputs, along an axis that may count from the end. */
og_status og_infer_stack(const og_node *node, int body_output, int64_t axis, og_dim length,
                         og_type *out_type, og_error *err);

#endif

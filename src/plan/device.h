/* The planner's side of an engine with device memory: constants are uploaded once, each run has a
 * second workspace there, and transfers are steps of their own. So the engine's calls see only
 * addresses that are the same from run to run. */
#ifndef OG_PLAN_DEVICE_H
#define OG_PLAN_DEVICE_H

#include "plan/compile.h"
#include "plan/frames.h"

/* The memory from a tensor's lowest element to the end of its highest. */
typedef struct og_span {
    size_t before; /* the bytes that precede its first element */
    size_t bytes;
} og_span;

og_span og_span_of(const og_type *type, const int64_t *strides);

static inline bool og_is_transfer(const og_group *group) {
    return group->node_count == 0 && group->inputs->memory != group->outputs->memory;
}

/* Sets the program's device, if its favourite engine has one. */
OG_NODISCARD og_status og_open_device(og_program *program, og_error *err);

OG_NODISCARD og_status og_compile_transfer(og_compilation *c, og_step *step);

/* As og_constant_address, on the device. */
OG_NODISCARD og_status og_uploaded_address(og_compilation *c, const og_operand *constant,
                                           const void **out_address);

/* Fills in og_plan.is_used_on_host. */
OG_NODISCARD og_status og_note_host_uses(og_compilation *c);

/* Lets go of what a plan's calls hold outside its arena. */
void og_release_calls(og_program *program, og_plan *plan);

/* After a failure the runner has none. */
OG_NODISCARD og_status og_grow_device_workspace(og_runner *runner, size_t bytes, og_error *err);
void og_release_device_workspace(og_runner *runner);

/* Runs the step before `*next` and, unless the runner is watched, the device's steps that follow.
 * Waits for them, and moves `*next` past them. */
OG_NODISCARD og_status og_run_on_device(const og_runner *runner, const og_frame *frame,
                                        size_t *next, og_call_args args, og_error *err);

/* Copies all that a tensor spans, so that its first element is at `to`, and waits for that. */
OG_NODISCARD og_status og_move_tensor(og_device *device, void *to, const og_binding *from,
                                      og_error *err);

#endif

/* Running plans. A runner belongs to one thread at a time. It owns a workspace and remembers the
 * plans that it used last, so a warm run takes no lock, and allocates nothing but sequences
 * and the prologue of a plan for growing caches. */
#ifndef OG_PLAN_EXECUTE_H
#define OG_PLAN_EXECUTE_H

#include "plan/plan.h"

/* One stage's plan, and the memory for what it hands out or on. */
typedef struct og_frame {
    og_plan *plan;
    og_block memory;       /* holds all that follows */
    og_binding *handed_on; /* the interludes' outputs, which the plan's follow */
    og_binding *outputs, *next_inputs;
    char **bases;
    void **operands;
    struct og_station *stations; /* a list, by interlude */
    struct og_frame *next;
} og_frame;

/* Is told of each step of a plan as soon as it has run. */
typedef struct og_watcher {
    void (*after_step)(struct og_watcher *self, const og_plan *plan, const og_step *step);
} og_watcher;

/* Start one as (og_runner){.program = program, .arena = {.allocator = allocator}}. */
typedef struct og_runner {
    og_program *program;
    og_arena arena;
    og_frame first;
    size_t later_frames; /* that have a plan */
    og_arena sequences;  /* of the last execution */
    og_block workspace;
    og_block device_workspace;
    og_block lent_workspace; /* the caller's, aligned; used instead wherever it is large enough */
    atomic_bool cancel;
    og_watcher *watcher;    /* may be NULL */
    bool spares_variables;  /* skips the writes, on which no result depends */
    bool wants_exact_plans; /* and none for a range of lengths */
    /* By input, once caches have grown. */
    struct og_growing_input *growing_inputs;
    og_binding *longest_inputs;
} og_runner;

void og_runner_release(og_runner *runner);

/* Gets the first stage's plan and memory. */
OG_NODISCARD og_status og_runner_prepare(og_runner *runner, const og_binding *inputs,
                                         const og_result *results, og_error *err);

/* Runs all stages. */
OG_NODISCARD og_status og_runner_execute(og_runner *runner, const og_binding *inputs,
                                         og_result *results, og_error *err);

/* Goes through the plans of the last execution in their order, or just the first if the runner has
 * only been prepared. For a body, those are the plans of its last trip. Stops at a failure. */
typedef og_status og_plan_visitor(void *state, const og_plan *plan, og_error *err);
OG_NODISCARD og_status og_visit_plans(const og_runner *runner, og_plan_visitor *visit, void *state,
                                      og_error *err);

/* The same from any frame on. `frame` may be NULL. */
OG_NODISCARD og_status og_visit_frames(const og_frame *frame, og_plan_visitor *visit, void *state,
                                       og_error *err);

/* The first frame of the body of the frame's interlude of that number; NULL if no body has run. */
const og_frame *og_body_frame(const og_frame *frame, size_t interlude);

/* Whether the address lies in memory that the runner's next run may overwrite or free. */
bool og_runner_owns(const og_runner *runner, const void *address);

#endif

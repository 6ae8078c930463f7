/* What running stages and running the dynamic ops between them need of each other. Private to this
 * folder. */
#ifndef OG_PLAN_FRAMES_H
#define OG_PLAN_FRAMES_H

#include "plan/execute.h"

/* What a frame keeps for one of its plan's interludes. */
typedef struct og_station {
    og_block tables;
    OG_ARRAY(og_block) blocks;
    og_frame body; /* the first of the body's */
    bool has_run_body;
    struct og_station *next;
} og_station;

/* Makes the frame ready to run the stage, which `owner` holds unless it is the first. */
OG_NODISCARD og_status og_enter_stage(og_runner *runner, og_frame *frame, og_plan *owner,
                                      const og_stage *stage, const og_binding *inputs,
                                      og_error *err);

/* Runs that stage and all that follow it, in this frame and those that follow it. */
OG_NODISCARD og_status og_run_stages(og_runner *runner, og_frame *frame, og_plan *owner,
                                     const og_stage *stage, const og_binding *inputs,
                                     og_result *results, og_error *err);

/* Makes the call of one of the steps of the frame's plan. */
OG_NODISCARD og_status og_run_step(const og_frame *frame, const og_step *step,
                                   const og_call_args *args, og_error *err);

OG_NODISCARD og_status og_run_interludes(og_runner *runner, og_frame *frame,
                                         const og_binding *inputs, og_error *err);

/* What a port of the frame's plan stands for. */
static inline const og_binding *og_binding_at(const og_frame *frame, const og_binding *inputs,
                                              int port) {
    const int input_count = (int)frame->plan->graph->inputs.count;
    return port < input_count ? &inputs[port] : &frame->handed_on[port - input_count];
}

#endif

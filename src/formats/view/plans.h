/* The picture of what a run's plans compute. */
#ifndef OG_FORMATS_VIEW_PLANS_H
#define OG_FORMATS_VIEW_PLANS_H

#include "formats/view/picture.h"
#include "opgraph/report.h"
#include "plan/execute.h"

typedef struct og_planned_run {
    const og_runner *runner; /* it holds a plan for every stage */
    const og_binding *bindings;
    const og_port *inputs, *outputs;
    const og_plan_report *report;
    bool shows_groups;  /* and copies; otherwise there are only ops */
    bool needs_weights; /* otherwise those that the compiler derives get no data */
} og_planned_run;

/* Joins the stages into one graph, in the order of execution. It borrows from the plans. */
OG_NODISCARD og_status og_picture_plans(og_picture *picture, const og_planned_run *run,
                                        og_error *err);

/* Gives boxes their facts, going through the report's stages and groups in their order. */
typedef struct og_describer {
    og_picture *picture;
    const og_planned_run *run;
    size_t stage, group; /* the next */
} og_describer;

void og_describe_group(og_describer *d, og_box *box, og_fused_group fused);

/* A body's plans may hold for its last trip alone, so it is drawn as it was written, and its groups
 * become facts of the op that has it. `body` is NULL if none has run. */
void og_describe_body(og_describer *d, og_box *box, const og_frame *body);

void og_describe_whole(const og_describer *d);

#endif

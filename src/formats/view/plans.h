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

/* The facts of the whole, and those of the report's group `index`, which is in `stage`, from 0. */

void og_describe_plans(og_picture *picture, const og_planned_run *run);
void og_describe_group(og_picture *picture, og_box *box, const og_planned_run *run, size_t index,
                       size_t stage, og_fused_group fused);

#endif

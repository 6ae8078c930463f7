/* Measuring a workload's fused groups. */
#ifndef CLI_PROFILE_H
#define CLI_PROFILE_H

#include "workload.h"

/* Warms the bound run up, and profiles it for as long as the options say. `out_runs` may be NULL.
 */
bool take_profile(const workload *work, const og_plan_report **out_plan, size_t *out_runs,
                  og_error *err);

/* Replaces the file with the groups, one after another, as Chrome's trace events. */
bool save_trace(const char *path, const og_plan_report *plan, og_error *err);

#endif

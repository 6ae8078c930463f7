/* Tracing fused groups back to the ops of the user's graph. */
#ifndef OG_API_LINEAGE_H
#define OG_API_LINEAGE_H

#include "opgraph/report.h"
#include "plan/plan.h"

/* Adds to `computed` the user's ops that the plan's groups compute; false if there is no memory. */
OG_NODISCARD bool og_note_sources(og_map *computed, const og_plan *plan);

/* Fills in the report's sources, inputs and outputs, in the map's arena; likewise. */
OG_NODISCARD bool og_trace_group(const og_map *computed, og_fused_group fused,
                                 og_group_report *report);

#endif

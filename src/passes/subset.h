/* Rewriting a graph that is to be exported. */
#ifndef OG_PASSES_SUBSET_H
#define OG_PASSES_SUBSET_H

#include "passes/rule.h"

/* Expands composites and applies just these built-in rules of OG_PHASE_RECOGNISE. The list ends in
 * NULL, and may be NULL. */
OG_NODISCARD og_status og_rewrite_by(og_graph *graph, const og_rule *const *rules,
                                     og_stays_whole *stays_whole, const void *state, og_error *err);

#endif

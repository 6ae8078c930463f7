/* A task's rows by one panel, for the forms that are computed in strips. */
#ifndef OG_ENGINES_CPU_STRIPS_H
#define OG_ENGINES_CPU_STRIPS_H

#include "engines/cpu/gemm.h"

typedef struct og_strip_task {
    const og_gemm *gemm;
    const og_call_args *args;
    const float *const *rows; /* as the kernel takes them */
    int64_t row_count;
    int64_t group;
} og_strip_task;

/* `at` ends where it began, unless the run is cancelled, after which this does nothing. */
void og_run_strips(const og_strip_task *task, og_panel panel, const float *b, og_tail_tile *at);

#endif

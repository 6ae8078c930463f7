/* Watching executions step by step: for their progress, and for each step's time. */
#include "api/handles.h"

#include <stdlib.h>
#include <time.h>

static void tell_progress(og_watcher *self, const og_plan *plan, const og_step *step) {
    const og_progress *progress = (const og_progress *)self;
    progress->tell(progress->state, (size_t)(step - plan->steps.items) + 1, plan->steps.count);
}

void og_run_set_progress(og_run *run, void (*progress)(void *state, size_t done, size_t total),
                         void *state) {
    run->progress = (og_progress){{tell_progress}, progress, state};
    run->runner.watcher = progress != NULL ? &run->progress.watcher : NULL;
}

typedef struct laps {
    int64_t *nanoseconds; /* by execution */
    size_t last_execution, repeats;
} laps;

typedef struct og_stopwatch {
    og_watcher watcher; /* first, so that the one leads to the other */
    og_watcher *callers;
    og_map by_step;
    size_t execution, executions;
    int64_t start;
    bool lacks_memory;
} og_stopwatch;

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static og_key key_of(const og_step *step) {
    return og_key_add((og_key){0}, (uintptr_t)step);
}

/* NULL if there is no memory. */
static laps *laps_of(og_stopwatch *watch, const og_step *step) {
    laps *found = og_map_get(&watch->by_step, key_of(step));
    if (found != NULL)
        return found;
    og_arena *arena = watch->by_step.arena;
    if ((found = OG_NEW(arena, laps, 1)) == NULL ||
        (found->nanoseconds = OG_NEW(arena, int64_t, watch->executions)) == NULL)
        return NULL;
    return og_map_put(&watch->by_step, key_of(step), found) ? found : NULL;
}

/* The clock is read twice, so that keeping the books does not count. */
static void take_lap(og_watcher *self, const og_plan *plan, const og_step *step) {
    og_stopwatch *watch = (og_stopwatch *)self;
    const int64_t taken = now() - watch->start;
    laps *own = laps_of(watch, step);
    watch->lacks_memory |= own == NULL;
    if (own != NULL) {
        own->nanoseconds[watch->execution] += taken;
        own->repeats = own->last_execution == watch->execution ? own->repeats + 1 : 1;
        own->last_execution = watch->execution;
    }
    if (watch->callers != NULL)
        watch->callers->after_step(watch->callers, plan, step);
    watch->start = now();
}

static int by_time(const void *left, const void *right) {
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

void og_add_step_time(const og_stopwatch *stopwatch, const og_step *step, og_group_report *report) {
    const laps *own = og_map_get(&stopwatch->by_step, key_of(step));
    if (own == NULL)
        return;
    const size_t count = stopwatch->executions;
    qsort(own->nanoseconds, count, sizeof *own->nanoseconds, by_time);
    const int64_t twice_median = own->nanoseconds[(count - 1) / 2] + own->nanoseconds[count / 2];
    report->milliseconds += (double)twice_median / 2e6;
    report->repeats = own->repeats;
}

static og_status time_executions(og_run *run, og_stopwatch *watch, og_error *err) {
    OG_TRY(og_run_prepare(run, err));
    for (; watch->execution < watch->executions; watch->execution++) {
        watch->start = now();
        OG_TRY(og_run_execute(run, err));
        if (watch->lacks_memory)
            return og_fail_no_memory(err);
    }
    return OG_OK;
}

og_status og_run_profile(og_run *run, size_t executions, const og_plan_report **out_report,
                         og_error *err) {
    if (out_report == NULL || executions == 0)
        return og_fail(err, OG_INVALID_ARGUMENT,
                       executions == 0 ? "a profile needs an execution" : "out_report is NULL");
    og_arena arena = {.allocator = run->report.allocator};
    og_stopwatch watch = {
        {take_lap}, run->runner.watcher, {.arena = &arena}, .executions = executions};
    run->runner.watcher = &watch.watcher;
    run->runner.wants_exact_plans = true;
    og_status status = time_executions(run, &watch, err);
    run->runner.wants_exact_plans = false;
    run->runner.watcher = watch.callers;
    if (status == OG_OK) {
        og_arena_release(&run->report);
        run->stopwatch = &watch;
        status = og_report_plans(run, out_report, err);
        run->stopwatch = NULL;
    }
    og_arena_release(&arena);
    return status;
}

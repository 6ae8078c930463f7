/* opgraph bench: times loading, compiling and warm executions. */
#include "commands.h"
#include "progress.h"
#include "text.h"

#include <math.h>
#include <stdlib.h>

typedef struct timings {
    double compile_ms;
    double *run_ms; /* sorted, once all are taken */
    size_t runs, capacity;
} timings;

static bool time_one_run(og_run *run, timings *times, og_error *err) {
    if (times->runs == times->capacity) {
        times->capacity = 2 * times->capacity + 1;
        double *grown = reallocarray(times->run_ms, times->capacity, sizeof *grown);
        if (grown == NULL)
            return fail(err, "out of memory");
        times->run_ms = grown;
    }
    const double start = now_ms();
    const og_status status = og_run_execute(run, err);
    times->run_ms[times->runs++] = now_ms() - start;
    return status == OG_OK;
}

static int compare_doubles(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static bool measure(const workload *work, timings *times, og_error *err) {
    const options *opts = work->opts;
    const double start = now_ms();
    if (og_run_prepare(work->run, err) != OG_OK)
        return false;
    times->compile_ms = now_ms() - start;
    for (int i = 0; i < opts->warmup; i++)
        if (og_run_execute(work->run, err) != OG_OK)
            return false;

    const double first = now_ms();
    double share;
    do {
        if (!time_one_run(work->run, times, err))
            return false;
        share = fmin(opts->runs > 0 ? (double)times->runs / opts->runs : 1,
                     opts->seconds > 0 ? (now_ms() - first) / (1e3 * opts->seconds) : 1);
        show_progress("timing", share, 1);
    } while (share < 1);
    hide_progress();
    qsort(times->run_ms, times->runs, sizeof *times->run_ms, compare_doubles);
    return true;
}

static bool print_timings(const workload *work, const timings *times, og_error *err) {
    const og_plan_report *plan;
    if (og_run_report(work->run, &plan, err) != OG_OK)
        return false;
    const double min_ms = times->run_ms[0];
    const double median_ms =
        (times->run_ms[(times->runs - 1) / 2] + times->run_ms[times->runs / 2]) / 2;
    if (work->opts->json) {
        printf("{\"load_ms\": %.6f, \"compile_ms\": %.6f, \"median_ms\": %.6f, \"min_ms\": %.6f, ",
               work->load_ms, times->compile_ms, median_ms, min_ms);
        printf("\"runs\": %zu, \"threads\": %d, \"isa\": \"%s\", ", times->runs, plan->threads,
               plan->isa);
        printf("\"partitions\": %zu, \"groups\": %zu, \"flops\": %.0f}\n", plan->partition_count,
               plan->group_count, plan->flops);
        return true;
    }
    printf("load        %.3f ms\n", work->load_ms);
    printf("compile     %.3f ms\n", times->compile_ms);
    printf("median      %.4f ms\n", median_ms);
    printf("min         %.4f ms (%.1f GFLOP/s)\n", min_ms, plan->flops / min_ms / 1e6);
    printf("runs        %zu\n", times->runs);
    printf("threads     %d\n", plan->threads);
    printf("isa         %s\n", plan->isa);
    printf("partitions  %zu\n", plan->partition_count);
    printf("groups      %zu\n", plan->group_count);
    return true;
}

bool bench_command(workload *work, og_error *err) {
    timings times = {0};
    /* The outputs are saved before the plan is reported on, which may replace them. */
    const bool done = bind_inputs(work, err) && measure(work, &times, err) &&
                      (work->opts->outputs == NULL || save_outputs(work, err)) &&
                      print_timings(work, &times, err);
    free(times.run_ms);
    return done;
}

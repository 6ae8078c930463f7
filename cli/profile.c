/* opgraph profile: the time of each fused group, and of each kind of op. */
#include "profile.h"

#include "commands.h"
#include "progress.h"
#include "text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each run's times are kept, so --seconds buys no more than this. */
enum { MOST_RUNS = 10000 };

typedef struct countdown {
    double start_ms, expected_ms;
} countdown;

static void show_countdown(void *state, size_t done, size_t total) {
    const countdown *clock = state;
    if (done == total)
        show_progress("profiling", now_ms() - clock->start_ms, clock->expected_ms);
}

bool take_profile(const workload *work, const og_plan_report **out_plan, size_t *out_runs,
                  og_error *err) {
    const options *opts = work->opts;
    double run_ms = INFINITY;
    for (int i = 0; i < opts->warmup || (i == 0 && opts->seconds > 0); i++) {
        const double start = now_ms();
        if (!execute_with_progress(work->run, "warming up", err))
            return false;
        run_ms = fmin(run_ms, now_ms() - start);
    }
    const size_t runs =
        (size_t)fmax(opts->runs, fmin(ceil(1e3 * opts->seconds / run_ms), MOST_RUNS));
    og_run_set_progress(work->run, show_countdown, &(countdown){now_ms(), (double)runs * run_ms});
    const og_status status = og_run_profile(work->run, runs, out_plan, err);
    og_run_set_progress(work->run, NULL, NULL);
    hide_progress();
    if (out_runs != NULL)
        *out_runs = runs;
    return status == OG_OK;
}

/* One group, or the sum of several. */
typedef struct row {
    const og_group_report *first;
    size_t number; /* a group's step, or how many groups there are */
    double ms, flops, bytes;
} row;

typedef struct profile {
    row *groups, *kinds, total;
    size_t kind_count, runs;
    const og_plan_report *plan;
} profile;

static void add_to(row *sum, const og_group_report *group) {
    sum->first = sum->first != NULL ? sum->first : group;
    sum->number++;
    sum->ms += group->milliseconds;
    sum->flops += group->flops * (double)group->repeats;
    sum->bytes += group->bytes * (double)group->repeats;
}

static int by_falling_time(const void *left, const void *right) {
    const row *a = left, *b = right;
    return (a->ms < b->ms) - (a->ms > b->ms);
}

static void add_up(profile *p) {
    for (size_t i = 0; i < p->plan->group_count; i++) {
        const og_group_report *group = p->plan->groups[i];
        row *kind = p->kinds;
        while (kind->first != NULL && strcmp(kind->first->main_op, group->main_op) != 0)
            kind++;
        p->kind_count += kind->first == NULL;
        add_to(kind, group);
        add_to(&p->total, group);
        add_to(&p->groups[i], group);
        p->groups[i].number = i;
    }
    qsort(p->kinds, p->kind_count, sizeof(row), by_falling_time);
}

static double ratio(double amount, double per) {
    return per > 0 ? amount / per : 0;
}

static void print_figures(const profile *p, const row *r) {
    printf("%6zu %10.4f %5.1f%% %8.1f %7.1f  ", r->number, r->ms, 100 * ratio(r->ms, p->total.ms),
           ratio(r->flops / 1e6, r->ms), ratio(r->bytes / 1e6, r->ms));
}

static void print_table(const profile *p) {
    static const char columns[] = "        ms  share  GFLOP/s    GB/s";
    qsort(p->groups, p->plan->group_count, sizeof(row), by_falling_time);
    printf("  step %s  %-20s ops\n", columns, "kernel");
    for (const row *r = p->groups; r < p->groups + p->plan->group_count; r++) {
        const og_group_report *group = r->first;
        print_figures(p, r);
        printf("%-20s %s -> %s", group->kernel, group->ops,
               describe_type(group->dtype, group->rank, group->dims).text);
        if (group->repeats > 1)
            printf(", %zu times", group->repeats);
        fputs(group->name[0] != '\0' ? "  " : "", stdout);
        print_text(stdout, group->name);
        putchar('\n');
    }
    printf("\ngroups %s  main op\n", columns);
    for (const row *r = p->kinds; r < p->kinds + p->kind_count; r++) {
        print_figures(p, r);
        puts(r->first->main_op);
    }
    print_figures(p, &p->total);
    printf("total, over %zu runs (threads: %d, %s)\n", p->runs, p->plan->threads, p->plan->isa);
}

static void print_member(const char *before, const char *key, const char *text) {
    printf("%s\"%s\": ", before, key);
    print_json_string(text);
}

static void print_json_figures(const profile *p, const row *r) {
    printf(", \"ms\": %.6f, \"share\": %.6f, \"flops\": %.0f, \"bytes\": %.0f, ", r->ms,
           ratio(r->ms, p->total.ms), r->flops, r->bytes);
    printf("\"gflops\": %.6g, \"gbps\": %.6g}", ratio(r->flops / 1e6, r->ms),
           ratio(r->bytes / 1e6, r->ms));
}

static void print_json(const profile *p) {
    printf("{\"total_ms\": %.6f, \"runs\": %zu, \"threads\": %d, \"isa\": \"%s\", \"groups\": [",
           p->total.ms, p->runs, p->plan->threads, p->plan->isa);
    for (const row *r = p->groups; r < p->groups + p->plan->group_count; r++) {
        print_member(r == p->groups ? "{" : ", {", "ops", r->first->ops);
        print_member(", ", "name", r->first->name);
        print_member(", ", "engine", r->first->engine);
        print_member(", ", "kernel", r->first->kernel);
        printf(", \"repeats\": %zu", r->first->repeats);
        print_json_figures(p, r);
    }
    fputs("], \"kinds\": [", stdout);
    for (const row *r = p->kinds; r < p->kinds + p->kind_count; r++) {
        print_member(r == p->kinds ? "{" : ", {", "op", r->first->main_op);
        printf(", \"groups\": %zu", r->number);
        print_json_figures(p, r);
    }
    puts("]}");
}

bool profile_command(workload *work, og_error *err) {
    profile p = {0};
    if (!bind_inputs(work, err) || !take_profile(work, &p.plan, &p.runs, err) ||
        (work->opts->trace != NULL && !save_trace(work->opts->trace, p.plan, err)))
        return false;
    p.groups = calloc(2 * p.plan->group_count + 1, sizeof(row));
    if (p.groups == NULL)
        return fail(err, "out of memory");
    p.kinds = p.groups + p.plan->group_count;
    add_up(&p);
    (work->opts->json ? print_json : print_table)(&p);
    free(p.groups);
    return true;
}

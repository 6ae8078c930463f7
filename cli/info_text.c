#include "info.h"
#include "text.h"

#include <inttypes.h>
#include <string.h>

/* Such as "25.6 MB". */
static phrase with_prefix(double amount, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T"};
    size_t step = 0;
    for (; amount >= 999.5 && step + 1 < sizeof prefixes / sizeof *prefixes; step++)
        amount /= 1000;
    phrase scaled = {0};
    append(scaled.text, sizeof scaled.text, "%.3g %s%s", amount, prefixes[step], unit);
    return scaled;
}

static void print_ports(const char *title, const og_session *session, port_getter *port_at) {
    puts(title);
    const og_port *port;
    for (size_t i = 0; (port = port_at(session, i)) != NULL; i++) {
        fputs("  ", stdout);
        print_text(stdout, port->name);
        fputs(": ", stdout);
        print_text(stdout, describe_port(port).text);
        puts(port->has_default ? " (has a default)" : "");
    }
}

static void print_tallies(const og_tally *tallies, size_t count) {
    for (size_t i = 0; i < count; i++) {
        printf("%7zu  ", tallies[i].count);
        print_text(stdout, tallies[i].name);
        putchar('\n');
    }
}

/* Starts a line of the table of groups. */
static void print_group_row(size_t number, const og_group_report *group, double flops) {
    printf("%7zu  %-10s %-20s %11s  %s", number, group->engine, group->kernel,
           flops > 0 ? with_prefix(flops, "FLOP").text : "", group->ops);
    if (strcmp(group->calls, group->kernel) != 0)
        printf(" (%s)", group->calls);
}

static void print_each_group(const og_plan_report *plan) {
    for (size_t i = 0; i < plan->group_count; i++) {
        const og_group_report *group = plan->groups[i];
        print_group_row(i, group, group->flops);
        printf(" -> %s%s", describe_type(group->dtype, group->rank, group->dims).text,
               group->name[0] != '\0' ? "  " : "");
        print_text(stdout, group->name);
        putchar('\n');
    }
}

static bool same_kind(const og_group_report *a, const og_group_report *b) {
    return strcmp(a->ops, b->ops) == 0 && strcmp(a->engine, b->engine) == 0 &&
           strcmp(a->calls, b->calls) == 0;
}

typedef struct kind_total {
    size_t count; /* 0 unless the group is the first of its kind */
    double flops, bytes;
} kind_total;

static kind_total total_from(const og_plan_report *plan, size_t first) {
    kind_total total = {0};
    for (size_t i = 0; i < plan->group_count; i++) {
        const og_group_report *group = plan->groups[i];
        if (!same_kind(group, plan->groups[first]))
            continue;
        if (i < first)
            break;
        total =
            (kind_total){total.count + 1, total.flops + group->flops, total.bytes + group->bytes};
    }
    return total;
}

/* One row for each kind of group, in order of first use. */
static void print_group_kinds(const og_plan_report *plan) {
    for (size_t i = 0; i < plan->group_count; i++) {
        const kind_total total = total_from(plan, i);
        if (total.count == 0)
            continue;
        print_group_row(total.count, plan->groups[i], total.flops);
        putchar('\n');
    }
}

/* That engine is slow, so a large tensor here is where the time goes. */
static void print_untuned(const og_plan_report *plan) {
    bool has_any = false;
    fputs("On the reference engine", stdout);
    for (size_t i = 0; i < plan->group_count; i++) {
        const og_group_report *group = plan->groups[i];
        const kind_total total =
            strcmp(group->engine, "reference") == 0 ? total_from(plan, i) : (kind_total){0};
        if (total.count > 0)
            printf("\n%7zu  %s, moving %s", total.count, group->ops,
                   with_prefix(total.bytes, "B").text);
        has_any |= total.count > 0;
    }
    puts(has_any ? "" : ": nothing");
}

static void print_left_on_host(const og_plan_report *plan) {
    bool has_any = false;
    fputs("Left on the CPU", stdout);
    for (size_t i = 0; i < plan->group_count; i++) {
        const og_group_report *group = plan->groups[i];
        if (group->host_reason == NULL)
            continue;
        printf("\n  %s%s", group->ops, group->name[0] != '\0' ? " " : "");
        print_text(stdout, group->name);
        printf(": %s", group->host_reason);
        has_any = true;
    }
    puts(has_any ? "" : ": nothing");
}

static void print_plan(const og_plan_report *plan, bool each_group) {
    const bool has_gpu = plan->device_workspace_bytes > 0;
    printf("\nFused groups: %zu\n", plan->group_count);
    printf("%7s  %-10s %-20s %11s  ops\n", each_group ? "step" : "count", "engine", "kernel",
           "work");
    (each_group ? print_each_group : print_group_kinds)(plan);
    print_untuned(plan);
    if (has_gpu)
        print_left_on_host(plan);
    puts(plan->rule_count > 0 ? "Rules fired" : "Rules fired: none");
    print_tallies(plan->rules, plan->rule_count);
    printf("FLOPs: %.0f (%s)\n", plan->flops, with_prefix(plan->flops, "FLOP").text);
    printf("Workspace: %s\n", with_prefix((double)plan->workspace_bytes, "B").text);
    if (has_gpu)
        printf("Workspace on the device: %s\n",
               with_prefix((double)plan->device_workspace_bytes, "B").text);
    printf("Stages: %zu\nPartitions: %zu\n", plan->stage_count, plan->partition_count);
    printf("Instruction set: %s\nThreads: %d\n", plan->isa, plan->threads);
}

void print_info_text(const workload *work, const og_plan_report *plan, const char *why_no_plan) {
    const og_model_report *model = og_session_report(work->session);
    print_ports("Inputs", work->session, og_session_input);
    print_ports("Outputs", work->session, og_session_output);
    printf("Ops: %zu\n", model->node_count);
    print_tallies(model->op_kinds, model->op_kind_count);
    printf("Parameters: %" PRIu64 " (%s)\n", model->parameter_count,
           with_prefix((double)model->parameter_bytes, "B").text);
    if (plan != NULL) {
        print_plan(plan, work->opts->groups);
        return;
    }
    fputs("\nNo plan without --shape or --inputs: ", stdout);
    print_text(stdout, why_no_plan);
    putchar('\n');
}

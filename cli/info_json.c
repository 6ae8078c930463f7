#include "info.h"
#include "text.h"

#include <inttypes.h>

static const char *separator(size_t index) {
    return index > 0 ? ", " : "";
}

/* Prints the members "dtype" and "shape". A dimension is a length, a name or null. */
static void print_type(const og_port *type) {
    printf("\"dtype\": \"%s\", \"shape\": %s", og_dtype_name(type->dtype),
           type->rank < 0 ? "null" : "[");
    for (int axis = 0; axis < type->rank; axis++) {
        fputs(separator((size_t)axis), stdout);
        if (type->dims[axis] >= 0)
            printf("%" PRId64, type->dims[axis]);
        else if (type->dim_names != NULL && type->dim_names[axis] != NULL)
            print_json_string(type->dim_names[axis]);
        else
            fputs("null", stdout);
    }
    fputs(type->rank < 0 ? "" : "]", stdout);
}

static void print_string_member(const char *key, const char *value) {
    printf("\"%s\": ", key);
    print_json_string(value);
    fputs(", ", stdout);
}

static void print_ports(const char *key, const og_session *session, port_getter *port_at) {
    printf("\"%s\": [", key);
    const og_port *port;
    for (size_t i = 0; (port = port_at(session, i)) != NULL; i++) {
        printf("%s{", separator(i));
        print_string_member("name", port->name);
        print_type(port);
        fputs(port->has_default ? ", \"has_default\": true}" : "}", stdout);
    }
    fputs("], ", stdout);
}

static void print_tallies(const char *key, const og_tally *tallies, size_t count) {
    printf("\"%s\": {", key);
    for (size_t i = 0; i < count; i++) {
        fputs(separator(i), stdout);
        print_json_string(tallies[i].name);
        printf(": %zu", tallies[i].count);
    }
    fputs("}, ", stdout);
}

/* An op without an id is null. */
static void print_sources(const og_group_report *group) {
    fputs("\"sources\": [", stdout);
    for (size_t i = 0; i < group->source_count; i++) {
        og_node_info op = {sizeof op};
        og_node_get_info(group->sources[i], &op);
        fputs(separator(i), stdout);
        if (op.has_id)
            printf("%" PRIu64, op.id);
        else
            fputs("null", stdout);
    }
    fputs("], ", stdout);
}

static void print_plan(const og_plan_report *plan) {
    print_tallies("rules", plan->rules, plan->rule_count);
    fputs("\"groups\": [", stdout);
    for (size_t i = 0; i < plan->group_count; i++) {
        const og_group_report *group = plan->groups[i];
        printf("%s{", separator(i));
        print_string_member("ops", group->ops);
        print_sources(group);
        print_string_member("refusal", group->refusal);
        print_string_member("name", group->name);
        print_string_member("engine", group->engine);
        if (group->host_reason != NULL)
            print_string_member("host_reason", group->host_reason);
        print_string_member("kernel", group->kernel);
        print_string_member("calls", group->calls);
        print_type(&(og_port){.dtype = group->dtype, .rank = group->rank, .dims = group->dims});
        printf(", \"tasks\": %zu, \"flops\": %.0f}", group->task_count, group->flops);
    }
    printf("], \"stages\": %zu, \"partitions\": %zu, \"workspace_bytes\": %zu, ", plan->stage_count,
           plan->partition_count, plan->workspace_bytes);
    if (plan->device_workspace_bytes > 0)
        printf("\"device_workspace_bytes\": %zu, ", plan->device_workspace_bytes);
    printf("\"flops\": %.0f, \"isa\": \"%s\", \"threads\": %d", plan->flops, plan->isa,
           plan->threads);
}

void print_info_json(const workload *work, const og_plan_report *plan, const char *why_no_plan) {
    const og_model_report *model = og_session_report(work->session);
    putchar('{');
    print_ports("inputs", work->session, og_session_input);
    print_ports("outputs", work->session, og_session_output);
    printf("\"nodes\": %zu, ", model->node_count);
    print_tallies("ops", model->op_kinds, model->op_kind_count);
    printf("\"parameters\": %" PRIu64 ", \"parameter_bytes\": %" PRIu64 ", ",
           model->parameter_count, model->parameter_bytes);
    if (plan != NULL) {
        print_plan(plan);
    } else {
        fputs("\"plan_error\": ", stdout);
        print_json_string(why_no_plan);
    }
    puts("}");
}

#include "api/handles.h"
#include "api/lineage.h"
#include "ops/ops.h"

#include <stdlib.h>
#include <string.h>

static int by_falling_count(const void *left, const void *right) {
    const og_tally *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count ? 1 : -1) : strcmp(a->name, b->name);
}

static void count_parameters(og_model_report *report, const og_type *type) {
    report->parameter_count += (uint64_t)og_type_count(type);
    report->parameter_bytes += og_type_bytes(type);
}

/* Weights are initializers, the defaults of inputs, and tensors held in attributes. */
static void count_weights(og_model_report *report, const og_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (graph->inputs.items[i].fallback != NULL)
            count_parameters(report, &graph->inputs.items[i].fallback->type);
    OG_FOR_NODES (node, graph) {
        for (const og_use *use = node->inputs; use < node->inputs + node->input_count; use++)
            if (use->value != NULL && og_is_constant(use->value) && use->value->uses == use)
                count_parameters(report, use->value->type);
        for (int i = 0; i < node->attrs.count; i++)
            if (node->attrs.items[i].kind == OG_KIND_TENSOR && node->input_count == 0) {
                const og_literal literal = og_literal_of(node->attrs.items[i].value.tensor);
                count_parameters(report, &literal.type);
            }
    }
}

og_status og_report_model(og_session *session, og_error *err) {
    OG_ARRAY(og_tally) kinds = {0};
    OG_FOR_NODES (node, session->graph) {
        size_t kind = 0;
        while (kind < kinds.count && kinds.items[kind].name != node->op->name)
            kind++;
        if (kind == kinds.count && !OG_PUSH(&session->arena, &kinds, (og_tally){node->op->name, 0}))
            return og_fail_no_memory(err);
        kinds.items[kind].count++;
    }
    if (kinds.count > 0)
        qsort(kinds.items, kinds.count, sizeof(og_tally), by_falling_count);
    session->report = (og_model_report){.struct_size = sizeof(og_model_report),
                                        .node_count = (size_t)session->graph->node_count,
                                        .op_kind_count = kinds.count,
                                        .op_kinds = kinds.items};
    count_weights(&session->report, session->graph);
    return OG_OK;
}

const og_model_report *og_session_report(const og_session *session) {
    return &session->report;
}

/* Both write "+name" at `end`, unless that is NULL, and return the length. */
typedef size_t step_text(const og_step *step, char *end);

static size_t append(char *end, size_t offset, const char *name) {
    if (end != NULL)
        stpcpy(stpcpy(end + offset, "+"), name);
    return offset + 1 + strlen(name);
}

static const char *main_op(const og_step *step) {
    if (step->group->node_count > 0)
        return step->group->nodes[0]->op->name;
    return step->writes_variable && step->origin != NULL ? step->origin->op->name : "Copy";
}

static size_t append_ops(const og_step *step, char *end) {
    const og_group *group = step->group;
    if (group->node_count == 0 && step->role == OG_STEP_HOSTS)
        return append(end, 0, main_op(step));
    size_t length = 0;
    for (int i = 0; i < group->node_count; i++)
        length = append(end, length, group->nodes[i]->op->name);
    return length;
}

static size_t append_kernel(const og_step *step, char *end) {
    return append(end, 0, step->call.kernel);
}

static const char *join_steps(og_arena *arena, og_fused_group fused, step_text *append_step) {
    size_t length = 0;
    for (const og_step *step = fused.first; step < fused.end; step++)
        length += append_step(step, NULL);
    char *text = OG_NEW(arena, char, length + 1), *end = text;
    for (const og_step *step = fused.first; text != NULL && step < fused.end; step++)
        end += append_step(step, end);
    return text != NULL ? text + 1 : NULL;
}

/* An axis along which the operand is broadcast counts once. */
static double bytes_of(const og_operand *operand) {
    if (operand->value == NULL)
        return 0;
    const og_type *type = og_operand_type(operand);
    double bytes = og_dtype_bits(type->dtype) / 8.0;
    for (int axis = 0; axis < type->rank; axis++)
        bytes *= operand->strides[axis] != 0 ? (double)type->dims[axis] : 1;
    return bytes;
}

/* A gather reads no more of its table than it writes. */
static double bytes_moved(const og_group *group) {
    const og_op_def *op = group->node_count > 0 ? group->nodes[0]->op : NULL;
    const bool gathers = op == &og_op_gather || op == &og_op_gather_nd;
    double bytes = gathers ? bytes_of(group->outputs) : 0;
    for (int i = gathers; i < group->input_count + group->output_count; i++)
        bytes += bytes_of(&group->inputs[i]);
    return bytes;
}

/* NULL if there is no memory. */
static og_group_report *report_group(const og_map *computed, const og_plan *plan,
                                     og_fused_group fused) {
    og_arena *arena = computed->arena;
    const og_step *step = fused.host;
    const og_group *group = step->group;
    og_group_report *report = OG_NEW(arena, og_group_report, 1);
    const char *ops = join_steps(arena, fused, append_ops);
    const char *calls = join_steps(arena, fused, append_kernel);
    if (report == NULL || ops == NULL || calls == NULL)
        return NULL;
    const og_step *last = fused.end - 1;
    while (last > step && last->group->node_count == 0)
        last--;
    const og_operand *output = last->group->outputs;
    while (output->value == NULL)
        output++;
    const og_type *type = og_operand_type(output);
    const char *name = step->origin != NULL ? step->origin->sources->node->name : NULL;
    *report = (og_group_report){.struct_size = sizeof *report,
                                .ops = ops,
                                .name = name != NULL ? name : "",
                                .engine = step->engine->name,
                                .kernel = step->call.kernel,
                                .dtype = type->dtype,
                                .rank = type->rank,
                                .dims = type->dims,
                                .calls = calls,
                                .main_op = main_op(step),
                                .task_count = (size_t)og_max(step->call.task_count, 1)};
    if (group->node_count > 0 && group->nodes[0]->op->flops != NULL)
        report->flops = group->nodes[0]->op->flops(group->nodes[0]);
    for (const og_step *each = fused.first; each < fused.end; each++)
        report->bytes += bytes_moved(each->group);
    const int count = last->group->node_count;
    report->refusal =
        count > 0 ? plan->refusals[last->group->nodes[count - 1]->index] : "it is a copy";
    return og_trace_group(computed, fused, report) ? report : NULL;
}

typedef struct survey {
    og_arena *arena;
    og_plan_report *report;
    OG_ARRAY(const og_group_report *) groups;
    og_map computed; /* the model's ops that some group computes */
    bool *partition_is_used;
    og_tally *rules; /* by number */
    size_t rule_count;
    const struct og_stopwatch *stopwatch; /* may be NULL */
    const og_engine *device_engine;       /* likewise */
} survey;

static og_status survey_plan(void *state, const og_plan *plan, og_error *err) {
    survey *s = state;
    og_plan_report *report = s->report;
    if (!og_note_sources(&s->computed, plan))
        return og_fail_no_memory(err);
    report->stage_count++;
    if (plan->workspace_bytes > report->workspace_bytes)
        report->workspace_bytes = plan->workspace_bytes;
    if (plan->device_bytes > report->device_workspace_bytes)
        report->device_workspace_bytes = plan->device_bytes;
    for (size_t i = 0; i < s->rule_count; i++)
        s->rules[i].count += plan->rules_fired[i];
    for (size_t i = 0; i < plan->steps.count;) {
        const og_fused_group fused = og_fused_group_at(plan, &plan->steps.items[i]);
        const og_step *step = fused.host;
        og_group_report *group = report_group(&s->computed, plan, fused);
        i += (size_t)(fused.end - fused.first);
        if (group == NULL || !OG_PUSH(s->arena, &s->groups, group))
            return og_fail_no_memory(err);
        for (const og_step *each = fused.first; s->stopwatch != NULL && each < fused.end; each++)
            og_add_step_time(s->stopwatch, each, group);
        if (s->device_engine != NULL && step->engine != s->device_engine &&
            step->group->node_count > 0)
            group->host_reason = s->device_engine->refusal(step->group->nodes[0]);
        report->flops += group->flops;
        if (step->origin != NULL && !s->partition_is_used[step->origin->partition]) {
            s->partition_is_used[step->origin->partition] = true;
            report->partition_count++;
        }
    }
    return OG_OK;
}

og_status og_report_plans(og_run *run, const og_plan_report **out_report, og_error *err) {
    const og_program *program = run->runner.program;
    survey s = {.arena = &run->report,
                .report = OG_NEW(&run->report, og_plan_report, 1),
                .computed = {.arena = &run->report},
                .partition_is_used = OG_NEW(&run->report, bool, program->partitions.count),
                .rules = OG_NEW(&run->report, og_tally, program->rules.count),
                .rule_count = program->rules.count,
                .stopwatch = run->stopwatch,
                .device_engine = program->device != NULL ? program->options.favourite : NULL};
    if (s.report == NULL || s.partition_is_used == NULL || s.rules == NULL)
        return og_fail_no_memory(err);
    *s.report = (og_plan_report){.struct_size = sizeof *s.report,
                                 .isa = og_isa_name(program->options.isa),
                                 .threads = og_pool_threads(program->options.pool),
                                 .rules = s.rules};
    OG_TRY(og_visit_plans(&run->runner, survey_plan, &s, err));
    for (size_t i = 0; i < s.rule_count; i++)
        if (s.rules[i].count > 0)
            s.rules[s.report->rule_count++] =
                (og_tally){og_rule_name(&program->rules, i), s.rules[i].count};
    s.report->groups = s.groups.items;
    s.report->group_count = s.groups.count;
    *out_report = s.report;
    return OG_OK;
}

og_status og_run_report(og_run *run, const og_plan_report **out_report, og_error *err) {
    if (out_report == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "out_report is NULL");
    run->runner.wants_exact_plans = run->runner.spares_variables = true;
    og_status status = og_run_prepare(run, err);
    if (status == OG_OK && run->runner.first.plan->next.graph != NULL)
        status = og_run_execute(run, err);
    run->runner.wants_exact_plans = run->runner.spares_variables = false;
    OG_TRY(status);
    og_arena_release(&run->report);
    return og_report_plans(run, out_report, err);
}

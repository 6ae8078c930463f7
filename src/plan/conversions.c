/* A kernel may need its operands in another type or layout than they have, and so may the readers
 * of its result. A step that only converts for one kernel becomes part of that kernel's fused
 * group, its host: it moves next to it, so what it writes lives no longer than the host's scratch
 * does.
 *
 * Before the host, that is a copy, elementwise nodes with a Cast among them, or elementwise nodes
 * that make an operand of the tail, such as a batch norm's factors. After it, that is a copy, or
 * elementwise nodes that end in a Cast to another type than float32, and that the kernel could not
 * take as its tail. */
#include "plan/compile.h"

#include "ops/ops.h"

enum { NOBODY = -1, SEVERAL = -2 };

/* Who touches a buffer. Steps go by their positions. */
typedef struct og_traffic {
    int64_t writer, reader;
    int64_t reading_host;
    bool feeds_kernel; /* and not just a tail */
} og_traffic;

typedef struct standing {
    int64_t host;
    int64_t earlier_writes; /* to variables: no step moves across one */
    int64_t place;          /* for a host: where the next step of its group goes */
} standing;

typedef struct gathering {
    const og_step *steps;
    int64_t count;
    standing *standings;
} gathering;

static void note(int64_t *who, int64_t step) {
    *who = *who == NOBODY || *who == step ? step : SEVERAL;
}

static og_traffic *traffic_of(const og_operand *operand) {
    return operand->place->buffer->traffic;
}

static bool survey_step(og_arena *scratch, const og_group *group, int64_t position) {
    for (const og_operand *operand = group->inputs; operand < group->outputs + group->output_count;
         operand++) {
        if (operand->value == NULL)
            continue;
        og_traffic **traffic = &operand->place->buffer->traffic;
        if (*traffic == NULL)
            *traffic = og_arena_copy(scratch, &(og_traffic){NOBODY, NOBODY, NOBODY}, 1,
                                     sizeof(og_traffic));
        if (*traffic == NULL)
            return false;
        note(operand < group->outputs ? &(*traffic)->reader : &(*traffic)->writer, position);
    }
    return true;
}

static bool has_kernel(const og_group *group) {
    return group->node_count > 0 && !og_is_elementwise(group->nodes[0]);
}

static bool may_join(const gathering *g, int64_t position, int64_t host) {
    const og_step *step = &g->steps[position];
    if (host < 0 || has_kernel(step->group) || !has_kernel(g->steps[host].group) ||
        step->writes_variable || traffic_of(step->group->outputs)->writer != position)
        return false;
    const bool is_pinned = g->steps[host].group->nodes[0]->pinned ||
                           (step->group->node_count > 0 && step->group->nodes[0]->pinned);
    return !is_pinned && step->engine == g->steps[host].engine && step->engine->fuses != NULL &&
           g->standings[position].earlier_writes == g->standings[host].earlier_writes;
}

static bool has_cast(const og_group *group) {
    for (int i = 0; i < group->node_count; i++)
        if (group->nodes[i]->op == &og_op_cast)
            return true;
    return false;
}

static bool leads_in(const gathering *g, int64_t position) {
    const og_group *group = g->steps[position].group;
    if (has_kernel(group) || group->outputs->place->buffer->kind != OG_BUFFER_WORKSPACE)
        return false;
    const og_traffic *result = traffic_of(group->outputs);
    return may_join(g, position, result->reading_host) &&
           (group->node_count == 0 || has_cast(group) || !result->feeds_kernel);
}

static void find_leading(gathering *g) {
    for (int64_t position = g->count - 1; position >= 0; position--) {
        const og_group *group = g->steps[position].group;
        const int64_t host =
            leads_in(g, position) ? traffic_of(group->outputs)->reading_host : position;
        g->standings[position].host = host;
        for (int i = 0; i < group->input_count; i++) {
            if (group->inputs[i].value == NULL)
                continue;
            og_traffic *source = traffic_of(&group->inputs[i]);
            note(&source->reading_host, host);
            source->feeds_kernel |= has_kernel(group) ? i < group->nodes[0]->input_count
                                                      : traffic_of(group->outputs)->feeds_kernel;
        }
    }
}

/* The host that writes the last of the step's inputs, if the step converts that one for it. */
static int64_t host_behind(const gathering *g, int64_t position) {
    const og_group *group = g->steps[position].group;
    const bool is_copy = group->node_count == 0;
    if (!is_copy && (group->nodes[group->node_count - 1]->op != &og_op_cast ||
                     og_operand_type(group->outputs)->dtype == OG_F32))
        return NOBODY;
    int64_t host = NOBODY;
    bool is_private = false;
    for (const og_operand *input = group->inputs; input < group->outputs; input++) {
        const int64_t writer = input->value != NULL ? traffic_of(input)->writer : NOBODY;
        if (writer == SEVERAL)
            return NOBODY;
        if (writer == NOBODY || g->standings[writer].host <= host)
            continue;
        host = g->standings[writer].host;
        is_private = traffic_of(input)->reader == position &&
                     input->place->buffer->kind == OG_BUFFER_WORKSPACE;
    }
    return is_copy || is_private ? host : NOBODY;
}

static void find_trailing(gathering *g) {
    for (int64_t position = 0; position < g->count; position++) {
        const int64_t host = host_behind(g, position);
        if (g->standings[position].host == position && host < position &&
            may_join(g, position, host))
            g->standings[position].host = host;
    }
}

/* Sorts the steps by their hosts, and otherwise keeps their order. */
static void arrange(gathering *g, og_step *sorted) {
    for (int64_t position = 0; position < g->count; position++)
        g->standings[g->standings[position].host].place++;
    for (int64_t host = 0, start = 0; host < g->count; host++) {
        const int64_t size = g->standings[host].place;
        g->standings[host].place = start;
        start += size;
    }
    for (int64_t position = 0; position < g->count; position++) {
        const int64_t host = g->standings[position].host;
        og_step *step = &sorted[g->standings[host].place++];
        *step = g->steps[position];
        step->role = position < host   ? OG_STEP_LEADS
                     : position > host ? OG_STEP_TRAILS
                                       : OG_STEP_HOSTS;
    }
}

og_status og_gather_conversions(og_compilation *c) {
    og_plan *plan = c->plan;
    if (plan->steps.count == 0)
        return OG_OK;
    gathering g = {
        og_arena_copy(&c->scratch, plan->steps.items, plan->steps.count, sizeof(og_step)),
        (int64_t)plan->steps.count, OG_NEW(&c->scratch, standing, plan->steps.count)};
    if (g.steps == NULL || g.standings == NULL)
        return og_fail_no_memory(c->err);
    for (int64_t position = 0, writes = 0; position < g.count; position++) {
        if (!survey_step(&c->scratch, g.steps[position].group, position))
            return og_fail_no_memory(c->err);
        g.standings[position].earlier_writes = writes;
        writes += g.steps[position].writes_variable;
    }
    find_leading(&g);
    find_trailing(&g);
    arrange(&g, plan->steps.items);
    return OG_OK;
}

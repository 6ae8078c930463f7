/* A node without a step comes just before the first fused group that needs it, or inside that if it
 * lies between two of its steps. If none needs it, it comes as early as it can. Either way it stays
 * with its own layer of the model. */
#include "formats/view/schedule.h"

#include "ir/evaluate.h"

/* Step i has the turn 2i + 2, and its prelude 2i + 1. */
enum { NO_TURN = 0, FIRST_TURN = 1 };

typedef struct scheduler {
    const og_plan *plan;
    og_schedule *schedule;
    int64_t *turns;                      /* by node index */
    int64_t *first_copies, *last_copies; /* turns, by value index */
} scheduler;

static int64_t earlier(int64_t a, int64_t b) {
    return a == NO_TURN ? b : b == NO_TURN ? a : og_min(a, b);
}

static void settle(scheduler *s, const og_value *value, const og_buffer *buffer) {
    if (s->schedule->homes[value->index] == NULL)
        s->schedule->homes[value->index] = buffer;
}

static void meet(scheduler *s, const og_operand *operand) {
    const og_buffer *buffer = operand->place->buffer;
    settle(s, operand->value, buffer);
    settle(s, buffer->owner, buffer);
    if (buffer->kind != OG_BUFFER_OUTPUT)
        return;
    s->schedule->deliveries[buffer->port] = buffer;
    settle(s, s->plan->graph->outputs.items[buffer->port]->use.value, buffer);
}

static void survey_step(scheduler *s, const og_step *step, int64_t turn) {
    const og_group *group = step->group;
    for (int i = 0; i < group->input_count + group->output_count; i++)
        if (group->inputs[i].value != NULL)
            meet(s, &group->inputs[i]);
    for (int i = 0; i < og_step_node_count(step); i++)
        s->turns[og_step_node(step, i)->index] = turn;
    if (og_step_node_count(step) > 0 || group->inputs->value == NULL)
        return;
    const int copied = group->inputs->value->index;
    s->first_copies[copied] = earlier(s->first_copies[copied], turn);
    s->last_copies[copied] = turn;
}

static bool is_drawn(const og_node *node) {
    return !og_node_is_constant(node) && og_node_has_work(node) && !og_is_write(node);
}

static void wait_for_readers(scheduler *s, const og_node *node) {
    int64_t turn = NO_TURN;
    for (int i = 0; i < node->output_count; i++) {
        const og_value *result = node->outputs[i];
        if (result == NULL)
            continue;
        turn = earlier(turn, s->first_copies[result->index]);
        OG_FOR_USES (use, result) {
            turn = use->node != NULL ? earlier(turn, s->turns[use->node->index]) : turn;
        }
        if (node->op->view != NULL)
            settle(s, og_input(node, 0), s->schedule->homes[result->index]);
    }
    s->turns[node->index] = turn == NO_TURN ? NO_TURN : (turn - 1) | 1;
}

/* For a step that is not the plan's first. */
static bool continues_group(const og_step *step) {
    return step->role == OG_STEP_TRAILS || step[-1].role == OG_STEP_LEADS;
}

static void follow_inputs(scheduler *s, const og_node *node) {
    int64_t turn = FIRST_TURN;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        if (input != NULL)
            turn = og_max(turn, s->last_copies[input->index]);
        if (input != NULL && input->producer != NULL)
            turn = og_max(turn, s->turns[input->producer->index]);
    }
    const int64_t latest = s->turns[node->index];
    int64_t group = latest;
    while (group > FIRST_TURN && continues_group(&s->plan->steps.items[group / 2]))
        group -= 2;
    s->turns[node->index] = earlier(latest, og_max(turn | 1, group));
}

bool og_schedule_plan(og_arena *arena, const og_plan *plan, og_schedule *out_schedule) {
    const og_graph *graph = plan->graph;
    og_schedule made = {OG_NEW(arena, const og_node *, plan->steps.count + 1),
                        OG_NEW(arena, const og_node *, graph->node_slots),
                        OG_NEW(arena, const og_buffer *, graph->value_count),
                        OG_NEW(arena, const og_buffer *, graph->outputs.count)};
    scheduler s = {plan, &made, OG_NEW(arena, int64_t, graph->node_slots),
                   OG_NEW(arena, int64_t, graph->value_count),
                   OG_NEW(arena, int64_t, graph->value_count)};
    if (!made.preludes || !made.followers || !made.homes || !made.deliveries || !s.turns ||
        !s.first_copies || !s.last_copies)
        return false;
    for (size_t i = 0; i < plan->steps.count; i++)
        survey_step(&s, &plan->steps.items[i], 2 * (int64_t)i + 2);
    for (const og_node *node = graph->last; node != NULL; node = node->previous)
        if (s.turns[node->index] == NO_TURN && is_drawn(node))
            wait_for_readers(&s, node);
    OG_FOR_NODES (node, graph) {
        if (is_drawn(node) && (s.turns[node->index] == NO_TURN || s.turns[node->index] % 2 == 1))
            follow_inputs(&s, node);
    }
    for (const og_node *node = graph->last; node != NULL; node = node->previous) {
        if (s.turns[node->index] % 2 == 0)
            continue;
        const og_node **prelude = &made.preludes[s.turns[node->index] / 2];
        made.followers[node->index] = *prelude;
        *prelude = node;
    }
    *out_schedule = made;
    return true;
}

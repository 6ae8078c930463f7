/* Keeping the nodes of a user's graph sorted, at a cost that goes by the edit and not by the graph.
 *
 * Nodes carry rising numbers with gaps, so any two can be compared at once. When an edge points
 * backwards, either the ancestors that stand too late move up, or the descendants that stand too
 * early move down: whichever a search finds to be fewer. That search also finds cycles. */
#include "graph/change.h"

#include <stdlib.h>

#define FIRST_NUMBER ((uint64_t)1 << 62)
#define USUAL_GAP ((uint64_t)1 << 24)

static bool meet_controls(const og_node *node, bool earlier, og_meeting *meet, void *state) {
    for (const og_control *end = node->controls; end != NULL; end = end->next)
        if (end->runs_first == earlier && !meet(state, end->node))
            return false;
    return true;
}

bool og_meet_earlier(const og_node *node, og_meeting *meet, void *state) {
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        if (input != NULL && input->producer != NULL && !meet(state, input->producer))
            return false;
    }
    if (og_is_write(node) && og_input(node, 0) != NULL) {
        OG_FOR_USES (use, og_input(node, 0)) {
            if (use->node != NULL && use->node != node && !meet(state, use->node))
                return false;
        }
    }
    return meet_controls(node, true, meet, state);
}

bool og_meet_later(const og_node *node, og_meeting *meet, void *state) {
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == NULL)
            continue;
        OG_FOR_USES (use, node->outputs[i]) {
            if (use->node != NULL && !meet(state, use->node))
                return false;
        }
    }
    for (int i = 0; i < node->input_count; i++) {
        og_node *writer = node->inputs[i].value != NULL ? node->inputs[i].value->writer : NULL;
        if (writer != NULL && writer != node && !meet(state, writer))
            return false;
    }
    return meet_controls(node, false, meet, state);
}

void og_number_nodes(og_graph *graph) {
    OG_FOR_NODES (node, graph) {
        node->order = node->previous != NULL ? node->previous->order + USUAL_GAP : FIRST_NUMBER;
    }
}

/* Where a gap is used up, the next n nodes are spread out, for the first n that span over n^2.
 * That takes logarithmic time on average (Dietz and Sleator, 1987). */
og_status og_number_node(og_change *c, og_node *node) {
    if (node->previous == NULL) {
        OG_WILL_CHANGE(c, node->order);
        node->order = node->next != NULL ? node->next->order - USUAL_GAP : FIRST_NUMBER;
        return OG_OK;
    }
    const uint64_t base = node->previous->order;
    const og_node *end = node->next;
    uint64_t count = 1;
    for (; end != NULL && end->order - base <= count * count; count++)
        end = end->next;
    const uint64_t gap = end != NULL ? (end->order - base) / (count + 1) : USUAL_GAP;
    for (; node != end; node = node->next) {
        OG_WILL_CHANGE(c, node->order);
        node->order = node->previous->order + gap;
    }
    return OG_OK;
}

static og_status join(og_change *c, og_node *left, og_node *right) {
    og_node **forward = left != NULL ? &left->next : &c->graph->first;
    og_node **backward = right != NULL ? &right->previous : &c->graph->last;
    OG_WILL_CHANGE(c, *forward);
    OG_WILL_CHANGE(c, *backward);
    *forward = right;
    *backward = left;
    return OG_OK;
}

static og_status move_beside(og_change *c, og_node *node, og_node *anchor, bool after) {
    OG_TRY(join(c, node->previous, node->next));
    og_node *left = after ? anchor : anchor->previous, *right = after ? anchor->next : anchor;
    OG_TRY(join(c, left, node));
    OG_TRY(join(c, node, right));
    return og_number_node(c, node);
}

static bool find_latest(void *state, og_node *other) {
    og_node **latest = state;
    if (*latest == NULL || other->order > (*latest)->order)
        *latest = other;
    return true;
}

static bool find_earliest(void *state, og_node *other) {
    og_node **earliest = state;
    if (*earliest == NULL || other->order < (*earliest)->order)
        *earliest = other;
    return true;
}

typedef enum outcome { COMPLETE, OVER_BUDGET, CYCLE, NO_MEMORY } outcome;

/* Gathers what has to move with `start` to just past `limit`: its descendants up to there, or its
 * ancestors back to there. */
typedef struct search {
    og_change *c;
    og_node *start, *limit;
    bool goes_forward;
    size_t budget; /* of edges */
    OG_ARRAY(og_node *) found;
    const og_node *current;
    outcome outcome;
} search;

static bool gather(void *state, og_node *other) {
    search *s = state;
    const uint64_t limit = s->limit->order;
    if (other == s->start)
        s->outcome = CYCLE;
    else if (s->budget-- == 0)
        s->outcome = OVER_BUDGET;
    else if (other->is_marked || (s->goes_forward ? other->order > limit : other->order < limit))
        return true;
    else if (OG_PUSH(&s->c->scratch, &s->found, other))
        other->is_marked = true;
    else
        s->outcome = NO_MEMORY;
    return s->outcome == COMPLETE;
}

static void run_search(search *s) {
    s->outcome = COMPLETE;
    s->found.count = 0;
    for (size_t i = 0; i <= s->found.count && s->outcome == COMPLETE; i++) {
        s->current = i == 0 ? s->start : s->found.items[i - 1];
        (s->goes_forward ? og_meet_later : og_meet_earlier)(s->current, gather, s);
    }
    for (size_t i = 0; i < s->found.count; i++)
        s->found.items[i]->is_marked = false;
}

static int by_order(const void *left, const void *right) {
    const og_node *a = *(og_node *const *)left, *b = *(og_node *const *)right;
    return (a->order > b->order) - (a->order < b->order);
}

static og_status move_found(search *s) {
    const size_t count = s->found.count;
    if (count > 1)
        qsort(s->found.items, count, sizeof(og_node *), by_order);
    OG_TRY(move_beside(s->c, s->start, s->limit, s->goes_forward));
    og_node *anchor = s->start;
    for (size_t i = 0; i < count; i++) {
        og_node *node = s->found.items[s->goes_forward ? i : count - 1 - i];
        OG_TRY(move_beside(s->c, node, anchor, s->goes_forward));
        anchor = node;
    }
    return OG_OK;
}

static og_status report_cycle(const search *s) {
    if (s->current == s->start)
        return og_fail(s->c->err, OG_INVALID_GRAPH, "that makes a cycle: %s needs itself",
                       og_node_text(s->start).text);
    return og_fail(s->c->err, OG_INVALID_GRAPH,
                   "that makes a cycle: %s has to run both before and after %s",
                   og_node_text(s->start).text, og_node_text(s->current).text);
}

og_status og_restore_order(og_change *c, og_node *node) {
    og_node *latest = NULL, *earliest = NULL;
    og_meet_earlier(node, find_latest, &latest);
    og_meet_later(node, find_earliest, &earliest);
    const bool is_early = latest != NULL && latest->order >= node->order;
    if (!is_early && (earliest == NULL || earliest->order > node->order))
        return OG_OK;
    search s = {.c = c, .start = node};
    bool goes_forward = is_early;
    for (size_t budget = 16;; budget *= 2) {
        s.goes_forward = goes_forward;
        s.limit = goes_forward ? latest : earliest;
        s.budget = budget;
        run_search(&s);
        if (s.outcome != OVER_BUDGET)
            break;
        if (latest != NULL && earliest != NULL)
            goes_forward = !goes_forward;
    }
    OG_NEED(c, s.outcome != NO_MEMORY);
    return s.outcome == CYCLE ? report_cycle(&s) : move_found(&s);
}

static bool want(void *state, og_node *other) {
    ((bool *)state)[other->index] = true;
    return true;
}

static og_status find_wanted(const og_graph *graph, og_node *const *roots, size_t root_count,
                             bool *is_wanted, og_error *err) {
    for (size_t i = 0; i < root_count; i++) {
        const og_status status = og_check_own_node(graph, roots[i], err);
        if (status != OG_OK)
            return og_error_wrap(err, status, "root %zu", i);
        is_wanted[roots[i]->index] = true;
    }
    for (const og_node *node = graph->last; node != NULL; node = node->previous)
        if (is_wanted[node->index])
            og_meet_earlier(node, want, is_wanted);
    return OG_OK;
}

og_status og_graph_visit(const og_graph *graph, og_node *const *roots, size_t root_count,
                         bool (*visit)(void *state, og_node *node), void *state, og_error *err) {
    if (graph == NULL || visit == NULL || (roots == NULL && root_count > 0))
        return og_fail(err, OG_INVALID_ARGUMENT, "the graph, the roots or the visitor is NULL");
    og_arena scratch = {.allocator = graph->arena->allocator};
    bool *is_wanted = NULL;
    og_status status = OG_OK;
    if (root_count > 0) {
        is_wanted = OG_NEW(&scratch, bool, graph->node_slots);
        status = is_wanted != NULL ? find_wanted(graph, roots, root_count, is_wanted, err)
                                   : og_fail_no_memory(err);
    }
    for (og_node *node = graph->first; node != NULL && status == OG_OK; node = node->next)
        if ((is_wanted == NULL || is_wanted[node->index]) && !visit(state, node))
            break;
    og_arena_release(&scratch);
    return status;
}

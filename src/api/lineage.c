/* A group stands for its nodes' sources. Ops that no group computes, such as views, count too where
 * they lie between those or only reshape the group's result. */
#include "api/lineage.h"

#include <stdlib.h>

typedef OG_ARRAY(const og_node *) node_list;

typedef struct lineage {
    const og_map *computed;
    og_map members;
    node_list sources;
    OG_ARRAY(og_source_port) inputs, outputs;
    bool failed; /* for lack of memory */
} lineage;

static og_key key_of(const og_node *node) {
    return og_key_add((og_key){0}, (uintptr_t)node);
}

static bool holds(const og_map *set, const og_node *node) {
    return node != NULL && og_map_get(set, key_of(node)) != NULL;
}

/* The step's nodes, or the write that it does. */
static int node_count(const og_step *step) {
    return step->writes_variable ? 1 : step->group->node_count;
}

static const og_source *sources_of(const og_step *step, int index) {
    return (step->writes_variable ? step->origin : step->group->nodes[index])->sources;
}

bool og_note_sources(og_map *computed, const og_plan *plan) {
    for (size_t at = 0; at < plan->steps.count; at++) {
        const og_step *step = &plan->steps.items[at];
        for (int i = 0; i < node_count(step); i++)
            for (const og_source *source = sources_of(step, i); source; source = source->next)
                if (!og_map_put(computed, key_of(source->node), (void *)source->node))
                    return false;
    }
    return true;
}

static void admit(lineage *l, const og_node *node) {
    if (!l->failed && !holds(&l->members, node))
        l->failed = !og_map_put(&l->members, key_of(node), (void *)node) ||
                    !OG_PUSH(l->members.arena, &l->sources, node);
}

/* A rule may have left the ops that it replaced with such a view. */
static void admit_views_after(lineage *l, const og_value *result) {
    for (const og_node *view; result != NULL && (view = og_sole_reader(result)) != NULL &&
                              view->op->view != NULL && view->output_count == 1;
         result = view->outputs[0])
        for (const og_source *source = view->sources; source != NULL; source = source->next)
            if (!holds(l->computed, source->node))
                admit(l, source->node);
}

static int by_order(const void *left, const void *right) {
    const og_node *a = *(const og_node *const *)left, *b = *(const og_node *const *)right;
    return (a->order > b->order) - (a->order < b->order);
}

static void sort(node_list *nodes) {
    if (nodes->count > 0)
        qsort((void *)nodes->items, nodes->count, sizeof(const og_node *), by_order);
}

/* What comes after the last member cannot lead back to one. */
static void follow_readers(lineage *l, const og_node *node, og_map *met, node_list *followers) {
    const og_node *last = l->sources.items[l->sources.count - 1];
    for (int i = 0; i < node->output_count; i++)
        for (const og_use *use = node->outputs[i] ? node->outputs[i]->uses : NULL; use != NULL;
             use = use->next)
            if (use->node != NULL && use->node->order < last->order &&
                !holds(l->computed, use->node) && !holds(met, use->node))
                l->failed |= !og_map_put(met, key_of(use->node), use->node) ||
                             !OG_PUSH(met->arena, followers, use->node);
}

static bool feeds_member(const lineage *l, const og_node *node) {
    for (int i = 0; i < node->output_count; i++)
        for (const og_use *use = node->outputs[i] ? node->outputs[i]->uses : NULL; use != NULL;
             use = use->next)
            if (holds(&l->members, use->node))
                return true;
    return false;
}

/* Those on a path from one member to another. */
static void admit_links(lineage *l) {
    og_map met = {.arena = l->members.arena};
    node_list followers = {0};
    sort(&l->sources);
    for (size_t i = 0; i < l->sources.count; i++)
        follow_readers(l, l->sources.items[i], &met, &followers);
    for (size_t i = 0; i < followers.count && !l->failed; i++)
        follow_readers(l, followers.items[i], &met, &followers);
    sort(&followers);
    for (size_t i = followers.count; i-- > 0;)
        if (feeds_member(l, followers.items[i]))
            admit(l, followers.items[i]);
}

static bool leaves(const lineage *l, const og_value *result) {
    OG_FOR_USES (use, result) {
        if (!holds(&l->members, use->node))
            return true;
    }
    return false;
}

static void list_ports(lineage *l, const og_node *node) {
    og_arena *arena = l->members.arena;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i].value != NULL && !holds(&l->members, node->inputs[i].value->producer))
            l->failed |= !OG_PUSH(arena, &l->inputs, (og_source_port){node, (size_t)i});
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL && leaves(l, node->outputs[i]))
            l->failed |= !OG_PUSH(arena, &l->outputs, (og_source_port){node, (size_t)i});
}

bool og_trace_group(const og_map *computed, og_fused_group fused, og_group_report *report) {
    lineage l = {computed, {.arena = computed->arena}};
    for (const og_step *step = fused.first; step < fused.end; step++) {
        for (int i = 0; i < node_count(step); i++)
            for (const og_source *source = sources_of(step, i); source; source = source->next)
                admit(&l, source->node);
        for (int i = 0; step->group->node_count > 0 && i < step->group->output_count; i++)
            admit_views_after(&l, step->group->outputs[i].value);
    }
    admit_links(&l);
    sort(&l.sources);
    for (size_t i = 0; i < l.sources.count; i++)
        list_ports(&l, l.sources.items[i]);
    report->source_count = l.sources.count;
    report->sources = l.sources.items;
    report->input_count = l.inputs.count;
    report->inputs = l.inputs.items;
    report->output_count = l.outputs.count;
    report->outputs = l.outputs.items;
    return !l.failed;
}

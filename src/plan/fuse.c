/* Forming fused groups. Going from the outputs to the inputs, a node joins the group that holds all
 * its readers, if those are elementwise and its engine agrees. No value but the last node's leaves
 * a group, unless it is a further output of the first that only later nodes read, so running the
 * whole group in that node's place keeps every dependency. Nor does a group reach across a write to
 * a variable, which its first nodes may have to read before. */
#include "plan/compile.h"

#include "ops/ops.h"

#include <string.h>

typedef struct membership {
    og_group *group;
    const og_engine *engine;
    int later_writes, later_nodes;
} membership;

bool og_needs_no_kernel(const og_program *program, const og_node *node) {
    return og_is_write(node) ||
           (program->options.optimize && (node->op->view != NULL || node->op == &og_op_concat));
}

/* Whether the node's outputs but the first are read only after the group has ended. */
static bool other_outputs_can_wait(const membership *members, const og_node *node,
                                   const og_group *group) {
    const membership *last = &members[group->nodes[group->node_count - 1]->index];
    for (int i = 1; i < node->output_count; i++)
        for (const og_use *use = node->outputs[i] ? node->outputs[i]->uses : NULL; use != NULL;
             use = use->next)
            if (use->node != NULL && members[use->node->index].later_nodes >= last->later_nodes)
                return false;
    return true;
}

/* The group of the node's readers, if there is just one and they all allow company. */
static og_group *group_of_readers(const membership *members, const og_node *node) {
    if (node->pinned || og_output(node, 0) == NULL ||
        (node->output_count > 1 && og_is_elementwise(node)))
        return NULL;
    og_group *group = NULL;
    OG_FOR_USES (use, node->outputs[0]) {
        const og_node *reader = use->node;
        if (reader == NULL || reader->pinned || !og_is_elementwise(reader) ||
            members[reader->index].engine != members[node->index].engine ||
            members[reader->index].later_writes != members[node->index].later_writes ||
            (group != NULL && members[reader->index].group != group) ||
            !og_same_shape(og_output_type(node, 0), og_output_type(reader, 0)))
            return NULL;
        group = members[reader->index].group;
    }
    return group != NULL && other_outputs_can_wait(members, node, group) ? group : NULL;
}

static bool can_join(const og_group *group, const og_engine *engine, const og_node *node) {
    return group->node_count < OG_MAX_GROUP_NODES &&
           (og_is_elementwise(node) || og_is_elementwise(group->nodes[0])) &&
           engine->fuses != NULL && engine->fuses(engine, group, node);
}

/* A node that is not elementwise reads nothing from the group, and stays first. */
static void join(og_group *group, const og_node *node) {
    const int place = group->node_count > 0 && !og_is_elementwise(group->nodes[0]);
    memmove(&group->nodes[place + 1], &group->nodes[place],
            (size_t)(group->node_count++ - place) * sizeof(const og_node *));
    group->nodes[place] = node;
}

og_status og_fuse(og_compilation *c, og_group **groups) {
    const og_graph *graph = c->plan->graph;
    membership *members = OG_NEW(&c->scratch, membership, graph->node_slots);
    if (members == NULL)
        return og_fail_no_memory(c->err);
    int later_writes = 0, later_nodes = 0;
    for (const og_node *node = graph->last; node != NULL; node = node->previous) {
        later_writes += og_is_write(node);
        members[node->index].later_nodes = later_nodes++;
        if (og_node_is_constant(node) || og_needs_no_kernel(c->program, node))
            continue;
        membership *own = &members[node->index];
        own->engine = og_engine_for(c->program, node);
        own->later_writes = later_writes;
        own->group = group_of_readers(members, node);
        if (own->group == NULL || !can_join(own->group, own->engine, node))
            own->group = groups[node->index] = OG_NEW(&c->plan->arena, og_group, 1);
        if (own->group == NULL)
            return og_fail_no_memory(c->err);
        join(own->group, node);
    }
    return OG_OK;
}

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
    const og_node *awaited; /* of a group's last node: the kernel whose result the group narrows */
} membership;

bool og_needs_no_kernel(const og_program *program, const og_node *node) {
    return og_is_write(node) ||
           (program->options.optimize && (node->op->view != NULL || node->op == &og_op_concat));
}

static int index_of_last(const og_group *group) {
    return group->nodes[group->node_count - 1]->index;
}

/* Whether the node's outputs but the first are read only after the group has ended. */
static bool other_outputs_can_wait(const membership *members, const og_node *node,
                                   const og_group *group) {
    const membership *last = &members[index_of_last(group)];
    for (int i = 1; i < node->output_count; i++)
        for (const og_use *use = node->outputs[i] ? node->outputs[i]->uses : NULL; use != NULL;
             use = use->next)
            if (use->node != NULL && members[use->node->index].later_nodes >= last->later_nodes)
                return false;
    return true;
}

/* The kernel at the start of a chain of elementwise nodes that ends in this Cast to a narrow type;
 * NULL if there is none. */
static const og_node *kernel_narrowed_by(const og_node *node) {
    if (node->op != &og_op_cast || og_dtype_bits(og_output_type(node, 0)->dtype) >= 32)
        return NULL;
    for (int steps = 0; steps < OG_MAX_GROUP_NODES && og_is_elementwise(node); steps++) {
        const og_value *input = og_input(node, 0);
        if (input->producer == NULL || og_is_constant(input) || og_sole_reader(input) == NULL)
            return NULL;
        node = input->producer;
    }
    return node->op->fusion == OG_FUSION_OUT_FUSIBLE ? node : NULL;
}

/* These three give the reason why the node cannot join; NULL if it can. */

static const char *reader_refuses(const membership *members, const og_node *node,
                                  const og_node *reader) {
    if (reader == NULL)
        return "its result is an output";
    if (reader->pinned)
        return "a reader has effects or control edges";
    if (!og_is_elementwise(reader))
        return reader->op->view != NULL ? "its result is read through a view"
                                        : "a reader is not elementwise";
    if (members[reader->index].engine != members[node->index].engine)
        return "a reader runs on another engine";
    if (members[reader->index].later_writes != members[node->index].later_writes)
        return "a variable is written before a reader runs";
    if (!og_same_shape(og_output_type(node, 0), og_output_type(reader, 0)))
        return "a reader broadcasts its result";
    return NULL;
}

static const char *group_refuses(const membership *members, const og_node *node,
                                 const og_group *group) {
    const og_engine *engine = members[node->index].engine;
    if (!other_outputs_can_wait(members, node, group))
        return "another of its results is needed before its readers' group ends";
    if (group->node_count == OG_MAX_GROUP_NODES)
        return "its readers' group is full";
    if (!og_is_elementwise(node) && !og_is_elementwise(group->nodes[0]))
        return "its readers are fused with another kernel";
    const og_node *kernel = kernel_narrowed_by(node);
    const og_node *rival = og_is_elementwise(group->nodes[0])
                               ? members[index_of_last(group)].awaited
                               : group->nodes[0];
    if (kernel != NULL && rival != NULL && rival != kernel)
        return "it narrows one kernel's result, and its readers are fused with another";
    if (engine->fuses == NULL || !engine->fuses(engine, group, node))
        return "its engine has no kernel for it together with its readers";
    return NULL;
}

static const char *find_group_of_readers(const membership *members, const og_node *node,
                                         og_group **out_group) {
    if (node->pinned)
        return "it has effects or control edges";
    if (node->output_count > 1 && og_is_elementwise(node))
        return "it has several results";
    og_group *group = NULL;
    for (const og_use *use = og_output(node, 0) ? node->outputs[0]->uses : NULL; use != NULL;
         use = use->next) {
        const char *refusal = reader_refuses(members, node, use->node);
        if (refusal != NULL)
            return refusal;
        if (group != NULL && members[use->node->index].group != group)
            return "its readers are in different groups";
        group = members[use->node->index].group;
    }
    *out_group = group;
    return group != NULL ? group_refuses(members, node, group) : "nothing reads its first result";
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
    const char **refusals = c->plan->refusals =
        OG_NEW(&c->plan->arena, const char *, graph->node_slots);
    if (members == NULL || refusals == NULL)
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
        refusals[node->index] = find_group_of_readers(members, node, &own->group);
        if (refusals[node->index] != NULL)
            own->group = groups[node->index] = OG_NEW(&c->plan->arena, og_group, 1);
        if (own->group == NULL)
            return og_fail_no_memory(c->err);
        join(own->group, node);
        membership *last = &members[index_of_last(own->group)];
        last->awaited = last->awaited != NULL ? last->awaited : kernel_narrowed_by(node);
    }
    return OG_OK;
}

/* Dividing a user's graph.
 *
 * Each node has a depth, counted from the end: odd if it is supported, and even if not. It is the
 * least that is no less than that of any node that must run later, and greater if either of the two
 * is unsupported. The supported nodes of one depth are a partition. A path that leaves it goes on
 * at lesser depths, so it never comes back, and the deepest partition can run first. As every node
 * runs as late as it can, none is parted from its only reader. */
#include "api/partition.h"

#include "graph/change.h"

#include <stdlib.h>

typedef struct standing {
    og_node *node;
    const char *refusal;
    int64_t depth;
} standing;

typedef struct sounding {
    const standing *all; /* by node index */
    standing *own;
} sounding;

static bool sink_below(void *state, og_node *later) {
    const sounding *s = state;
    const standing *other = &s->all[later->index];
    const bool is_parted = s->own->refusal != NULL || other->refusal != NULL;
    const bool same_parity = (s->own->refusal != NULL) == (other->refusal != NULL);
    s->own->depth = og_max(s->own->depth, other->depth + (!is_parted ? 0 : same_parity ? 2 : 1));
    return true;
}

/* Supported ops with effects keep their order, as they do in a session. */
static og_status find_depths(og_partitioning *p, og_partition_policy policy, standing *standings,
                             og_error *err) {
    og_node *next_effect = NULL;
    for (og_node *node = p->graph->last; node != NULL; node = node->previous) {
        standing *own = &standings[node->index];
        OG_TRY(og_find_refusal(node, policy == OG_PARTITION_ONE_OP_EACH, &p->arena, &own->refusal,
                               err));
        own->node = node;
        own->depth = own->refusal == NULL;
        sounding s = {standings, own};
        og_meet_later(node, sink_below, &s);
        if (own->refusal != NULL || og_is_write(node) || !og_has_effects(node))
            continue;
        if (next_effect != NULL)
            sink_below(&s, next_effect);
        next_effect = node;
    }
    return OG_OK;
}

static int by_order(const void *left, const void *right) {
    const standing *a = left, *b = right;
    return (a->node->order > b->node->order) - (a->node->order < b->node->order);
}

static int deepest_first(const void *left, const void *right) {
    const standing *a = left, *b = right;
    return a->depth != b->depth ? (a->depth < b->depth ? 1 : -1) : by_order(left, right);
}

static bool gather_nodes(og_partitioning *p, og_partition_policy policy, standing *standings) {
    const bool fuses = policy == OG_PARTITION_FUSION;
    size_t count = 0;
    for (int i = 0; i < p->node_slots; i++)
        if (standings[i].node != NULL)
            standings[count++] = standings[i];
    qsort(standings, count, sizeof *standings, fuses ? deepest_first : by_order);
    for (const standing *own = standings; own < standings + count; own++) {
        if (!fuses || own == standings || own->refusal != NULL || own->depth != own[-1].depth)
            p->parts[p->count++].listed.refusal = own->refusal;
        og_part *part = p->homes[own->node->index] = &p->parts[p->count - 1];
        if (!OG_PUSH(&p->arena, &part->nodes, own->node))
            return false;
    }
    return true;
}

static og_value *variable_of(og_value *value) {
    while (value->version > 0)
        value = og_input(value->producer, 0);
    return value;
}

/* `last_readers` holds, by value index, the last partition that has listed the value. */
static bool list_inputs(og_partitioning *p, og_part *part, const og_node *node,
                        const og_part **last_readers) {
    for (int i = 0; i < node->input_count; i++) {
        og_value *input = node->inputs[i].value;
        if (input == NULL || og_is_constant(input) || last_readers[input->index] == part ||
            (input->producer != NULL && p->homes[input->producer->index] == part))
            continue;
        last_readers[input->index] = part;
        if (!OG_PUSH(&p->arena, &part->cuts, input) ||
            !OG_PUSH(&p->arena, &part->inputs, variable_of(input)))
            return false;
    }
    return true;
}

static bool is_output(const og_partitioning *p, const og_part *part, const og_value *result) {
    if (result->version > 0)
        return result->output_uses > 0;
    OG_FOR_USES (use, result) {
        if (use->node == NULL || p->homes[use->node->index] != part)
            return true;
    }
    return result->uses == NULL;
}

static bool list_outputs(og_partitioning *p, og_part *part, const og_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL && is_output(p, part, node->outputs[i]) &&
            !OG_PUSH(&p->arena, &part->outputs, node->outputs[i]))
            return false;
    return true;
}

static bool list_ports(og_partitioning *p, og_part *part, const og_part **last_readers) {
    for (size_t i = 0; i < part->nodes.count; i++)
        if (!list_inputs(p, part, part->nodes.items[i], last_readers) ||
            !list_outputs(p, part, part->nodes.items[i]))
            return false;
    part->listed = (og_partition){.struct_size = sizeof(og_partition),
                                  .index = (size_t)(part - p->parts),
                                  .is_supported = part->listed.refusal == NULL,
                                  .refusal = part->listed.refusal,
                                  .node_count = part->nodes.count,
                                  .nodes = part->nodes.items,
                                  .input_count = part->inputs.count,
                                  .inputs = part->inputs.items,
                                  .output_count = part->outputs.count,
                                  .outputs = part->outputs.items};
    return true;
}

static og_status divide(og_partitioning *p, og_partition_policy policy, og_arena *scratch,
                        og_error *err) {
    standing *standings = OG_NEW(scratch, standing, p->node_slots);
    const og_part **last_readers = OG_NEW(scratch, const og_part *, p->graph->value_count);
    p->parts = OG_NEW(&p->arena, og_part, p->graph->node_count);
    p->homes = OG_NEW(&p->arena, og_part *, p->node_slots);
    if (standings == NULL || last_readers == NULL || p->parts == NULL || p->homes == NULL)
        return og_fail_no_memory(err);
    OG_TRY(find_depths(p, policy, standings, err));
    bool is_whole = gather_nodes(p, policy, standings);
    for (size_t i = 0; is_whole && i < p->count; i++)
        is_whole = list_ports(p, &p->parts[i], last_readers);
    return is_whole ? OG_OK : og_fail_no_memory(err);
}

og_status og_graph_partition(const og_graph *graph, og_partition_policy policy,
                             og_partitioning **out_partitioning, og_error *err) {
    if (graph == NULL || out_partitioning == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "%s is NULL",
                       graph != NULL ? "out_partitioning" : "the graph");
    if (policy != OG_PARTITION_FUSION && policy != OG_PARTITION_ONE_OP_EACH)
        return og_fail(err, OG_INVALID_ARGUMENT, "%d is not a partition policy", (int)policy);
    if (graph->root != graph)
        return og_fail(err, OG_INVALID_ARGUMENT, "a subgraph must be cloned to be partitioned");
    OG_TRY(og_graph_validate(graph, err));
    og_arena scratch = {.allocator = graph->arena->allocator};
    og_partitioning *p = og_allocate(scratch.allocator, sizeof *p);
    if (p == NULL)
        return og_fail_no_memory(err);
    *p = (og_partitioning){
        .arena = {.allocator = scratch.allocator}, .graph = graph, .node_slots = graph->node_slots};
    const og_status status = divide(p, policy, &scratch, err);
    og_arena_release(&scratch);
    if (status == OG_OK)
        *out_partitioning = p;
    else
        og_partitioning_destroy(p);
    return status;
}

void og_partitioning_destroy(og_partitioning *partitioning) {
    if (partitioning == NULL)
        return;
    og_arena_release(&partitioning->arena);
    og_release(partitioning->arena.allocator, partitioning, sizeof *partitioning);
}

size_t og_partition_count(const og_partitioning *partitioning) {
    return partitioning->count;
}

const og_partition *og_partition_at(const og_partitioning *partitioning, size_t index) {
    return index < partitioning->count ? &partitioning->parts[index].listed : NULL;
}

const og_partition *og_partition_of(const og_partitioning *partitioning, const og_node *node) {
    if (node == NULL || node->graph != partitioning->graph ||
        node->index >= partitioning->node_slots)
        return NULL;
    const og_part *home = partitioning->homes[node->index];
    return home != NULL ? &home->listed : NULL;
}

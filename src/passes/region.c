#include "passes/region.h"

enum { MOST_INPUTS = 3 };

typedef struct search {
    const og_value *end;
    og_source_test *is_source;
    void *state;
    og_region *region;
} search;

/* -1 if the node is not in the region. */
static int position_in(const og_region *region, const og_node *node) {
    int position = region->count - 1;
    while (position >= 0 && region->nodes[position] != node)
        position--;
    return position;
}

static bool is_read_only_inside(const og_region *region, const og_value *value) {
    OG_FOR_USES (use, value) {
        if (position_in(region, use->node) < 0)
            return false;
    }
    return true;
}

/* A node comes in once all its readers have, so they end up in reverse order. */
static void take_in(const search *s, og_value *value) {
    og_region *region = s->region;
    const og_node *node = value != NULL ? value->producer : NULL;
    if (node == NULL || !og_is_rewritable(node) || og_is_constant(value) ||
        value == region->source || position_in(region, node) >= 0 ||
        (value != s->end && !is_read_only_inside(region, value)))
        return;
    const bool is_whole = og_same_shape(value->type, s->end->type);
    if (region->source == NULL && is_whole && s->is_source(value, s->state)) {
        region->source = value;
        return;
    }
    if (!og_is_elementwise(node) || node->input_count > MOST_INPUTS ||
        region->count == OG_MAX_REGION_NODES || !(is_whole || node->op == &og_op_cast))
        return;
    region->nodes[region->count++] = node;
    for (int i = 0; i < node->input_count; i++)
        take_in(s, og_input(node, i));
}

/* Keeps what depends on the source, and the Casts to float32 that those nodes read. */
static void prune(og_region *region) {
    og_region dependent = {region->source}, kept = {region->source};
    for (int i = region->count - 1; i >= 0; i--) {
        const og_node *node = region->nodes[i];
        bool depends = false;
        for (int port = 0; port < node->input_count; port++) {
            const og_value *input = og_input(node, port);
            depends |= input != NULL &&
                       (input == region->source || position_in(&dependent, input->producer) >= 0);
        }
        if (depends)
            dependent.nodes[dependent.count++] = node;
    }
    for (int i = 0; i < region->count; i++) {
        const og_node *node = region->nodes[i];
        if (position_in(&dependent, node) >= 0 ||
            (node->op == &og_op_cast && og_output_type(node, 0)->dtype == OG_F32 &&
             is_read_only_inside(&dependent, node->outputs[0])))
            kept.nodes[kept.count++] = node;
    }
    *region = kept;
}

bool og_match_region(og_value *end, og_source_test *is_source, void *state, og_region *out_region) {
    *out_region = (og_region){0};
    if (end == NULL || og_sole_reader(end) == NULL)
        return false;
    take_in(&(search){end, is_source, state, out_region}, end);
    if (out_region->source == NULL)
        return false;
    prune(out_region);
    return true;
}

void og_build_region(og_builder *b, const og_region *region, og_attention *a, og_adjustment which) {
    if (region->count == 0)
        return;
    og_value *source = og_adjusted_so_far(b, a, which, region->source->type);
    og_value *images[OG_MAX_REGION_NODES];
    for (int i = region->count - 1; i >= 0; i--) {
        const og_node *node = region->nodes[i];
        og_value *inputs[MOST_INPUTS];
        for (int port = 0; port < node->input_count; port++) {
            og_value *input = og_input(node, port);
            const int maker = input != NULL ? position_in(region, input->producer) : -1;
            inputs[port] = input == region->source ? source : input;
            if (maker >= 0)
                inputs[port] = images[maker];
        }
        images[i] = og_build_adjusting(b, a, which, node->op,
                                       (og_values){inputs, node->input_count}, node->attrs);
    }
}

#include "formats/native/listing.h"

#include <stdlib.h>
#include <string.h>

static int by_uid(const void *left, const void *right) {
    const og_value *a = *(const og_value *const *)left, *b = *(const og_value *const *)right;
    return (a->uid.number > b->uid.number) - (a->uid.number < b->uid.number);
}

static bool list_constants(og_listing *listing) {
    const og_graph *graph = listing->graph;
    if (graph->constants.count == 0)
        return true;
    listing->constants.items = OG_NEW(&listing->arena, const og_value *, graph->constants.count);
    if (listing->constants.items == NULL)
        return false;
    for (size_t i = 0; i < graph->constants.count; i++)
        if (graph->constants.items[i] != NULL)
            listing->constants.items[listing->constants.count++] = graph->constants.items[i];
    qsort(listing->constants.items, listing->constants.count, sizeof(og_value *), by_uid);
    return true;
}

static bool find_positions(og_listing *listing) {
    int position = 0;
    OG_FOR_NODES (node, listing->graph) {
        if (node->controls != NULL && listing->positions == NULL &&
            (listing->positions = OG_NEW(&listing->arena, int, listing->graph->node_slots)) == NULL)
            return false;
        if (node->controls != NULL)
            listing->positions[node->index] = position;
        position++;
    }
    return true;
}

/* An imported branch that is never taken may have attributes that loading would refuse. */
static og_status check_attrs(const og_graph *subgraph, og_error *err) {
    OG_FOR_NODES (node, subgraph) {
        const og_status status = og_attrs_check(node, err);
        if (status != OG_OK)
            return og_error_wrap(err, status, "%s", og_node_text(node).text);
    }
    return OG_OK;
}

static og_status start_listing(const og_graph *graph, og_listing *out_listing, og_error *err) {
    *out_listing = (og_listing){graph, {graph->arena->allocator}, .node = graph->first};
    if (!list_constants(out_listing) || !find_positions(out_listing))
        return og_fail_no_memory(err);
    return graph->root != graph ? check_attrs(graph, err) : OG_OK;
}

og_status og_with_listing(const og_graph *graph, og_listing_user *use, void *state, og_error *err) {
    og_listing listing;
    og_status status = start_listing(graph, &listing, err);
    if (status == OG_OK)
        status = use(state, &listing);
    og_arena_release(&listing.arena);
    return status;
}

const og_value *og_next_tensor(og_listing *listing) {
    const size_t input_count = listing->graph->inputs.count;
    if (listing->source < input_count)
        return listing->graph->inputs.items[listing->source++].value;
    if (listing->source < input_count + listing->constants.count)
        return listing->constants.items[listing->source++ - input_count];
    for (; listing->node != NULL; listing->node = listing->node->next, listing->output = 0) {
        while (listing->output < listing->node->output_count) {
            const og_value *result = listing->node->outputs[listing->output++];
            if (result != NULL && (result->name != NULL || result->declared != og_untyped))
                return result;
        }
    }
    return NULL;
}

const og_attr *og_next_attr(const og_node *node, const og_attr *previous) {
    const og_attr *next = NULL;
    for (int i = 0; i < node->attrs.count; i++) {
        const og_attr *attr = &node->attrs.items[i];
        if ((previous == NULL || strcmp(attr->name, previous->name) > 0) &&
            (next == NULL || strcmp(attr->name, next->name) < 0))
            next = attr;
    }
    return next;
}

static int rising(const void *left, const void *right) {
    return *(const int *)left - *(const int *)right;
}

og_status og_list_earlier(og_listing *listing, const og_node *node, og_error *err) {
    listing->earlier.count = 0;
    for (const og_control *end = node->controls; end != NULL; end = end->next)
        if (end->runs_first &&
            !OG_PUSH(&listing->arena, &listing->earlier, listing->positions[end->node->index]))
            return og_fail_no_memory(err);
    if (listing->earlier.count > 1)
        qsort(listing->earlier.items, listing->earlier.count, sizeof(int), rising);
    return OG_OK;
}

bool og_saved_elements(const og_value *value, og_literal *out_literal) {
    const og_literal *fallback = og_fallback_of(value);
    *out_literal = fallback != NULL ? *fallback : (og_literal){*value->type, value->data};
    return fallback != NULL || og_is_constant(value);
}

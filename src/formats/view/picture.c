#include "formats/view/picture.h"

void og_add_box(og_picture *picture, og_box *parent, const og_box *part) {
    picture->scribe.failed |= !OG_PUSH(picture->scribe.arena, &parent->parts, *part);
    parent->first = parent->first != NULL ? parent->first : part->first;
    parent->last = part->last;
    parent->flops += part->flops;
    parent->milliseconds += part->milliseconds;
}

void og_add_fact(og_picture *picture, og_box *box, const char *key) {
    const og_fact fact = {key, og_scribe_take(&picture->scribe)};
    picture->scribe.failed |= !OG_PUSH(picture->scribe.arena, &box->facts, fact);
}

void og_add_facts_in_line(og_scribe *s, const og_box *box, const char *lead) {
    for (size_t i = 0; i < box->facts.count; i++)
        og_scribe_add(s, "%s%s: %s", i > 0 ? "; " : lead, box->facts.items[i].key,
                      box->facts.items[i].text);
}

void og_add_cost_facts(og_picture *picture, og_box *box) {
    if (box->flops > 0) {
        og_scribe_add(&picture->scribe, "%.0f", box->flops);
        og_add_fact(picture, box, "flops");
    }
    if (box->milliseconds > 0) {
        og_scribe_add(&picture->scribe, "%.3f", box->milliseconds * 1e3);
        og_add_fact(picture, box, "time_us");
    }
}

void og_add_source(og_picture *picture, const og_node *source) {
    og_scribe *s = &picture->scribe;
    og_scribe_add_name(s, source->name != NULL && source->name[0] != '\0' ? source->name
                                                                          : source->op->name);
    og_scribe_add(s, " (%s%" PRIu64 ")", source->has_id ? "id " : "#", source->id.number);
}

/* A compiled node may stand for no node of the user's. */
static void add_control_fact(og_picture *picture, og_box *box) {
    int count = 0;
    for (const og_control *edge = box->first->controls; edge != NULL; edge = edge->next) {
        if (!edge->runs_first || og_source_of(edge->node) == NULL)
            continue;
        og_scribe_add(&picture->scribe, "%s", count++ > 0 ? ", " : "");
        og_add_source(picture, og_source_of(edge->node));
    }
    if (count > 0)
        og_add_fact(picture, box, "after");
}

og_box og_op_box(og_picture *picture, const og_node *node) {
    og_box box = {OG_BOX_OP, node, node, node->op->name};
    add_control_fact(picture, &box);
    return box;
}

void og_add_op_box(og_picture *picture, og_box *parent, const og_node *node) {
    const og_box box = og_op_box(picture, node);
    og_add_box(picture, parent, &box);
}

void og_picture_graph(og_picture *picture, const og_graph *graph) {
    picture->graph = graph;
    picture->whole.kind = OG_BOX_GRAPH;
    OG_FOR_NODES (node, graph) {
        og_add_op_box(picture, &picture->whole, node);
    }
}

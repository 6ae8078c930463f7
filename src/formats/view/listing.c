/* The text listing: a line for each op. */
#include "formats/view/picture.h"

#include <string.h>

typedef struct lister {
    og_scribe *out;
    og_map bearers; /* the first value of each name, in each graph */
    int depth;
} lister;

static void start_line(lister *l) {
    og_scribe_add(l->out, "%*s", 2 * l->depth, "");
}

static void add_label(lister *l, const og_value *value) {
    if (value == NULL) {
        og_scribe_add(l->out, "()");
        return;
    }
    const og_value *bearer = NULL;
    if (value->name != NULL && value->name[0] != '\0') {
        const og_key key = og_key_add(og_key_of_text(value->name), (uintptr_t)value->graph);
        bearer = og_map_get(&l->bearers, key);
        if (bearer == NULL)
            l->out->failed |= !og_map_put(&l->bearers, key, (void *)(bearer = value));
        og_scribe_add_name(l->out, value->name);
    }
    if (bearer != value)
        og_scribe_add(l->out, "%%%s", og_uid_text(value->graph, value->uid.number).text);
}

static void add_declaration(lister *l, const og_value *value) {
    add_label(l, value);
    if (value == NULL)
        return;
    og_scribe_add(l->out, ": ");
    og_scribe_add_type(l->out, value->type);
}

static void list_source(lister *l, const char *role, const og_value *value) {
    start_line(l);
    og_scribe_add(l->out, "%s ", role);
    add_declaration(l, value);
    og_scribe_add_elements(l->out, value);
    og_scribe_add(l->out, "\n");
}

static void list_sources(lister *l, const og_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const og_value *input = graph->inputs.items[i].value;
        list_source(l, input->writer != NULL ? "variable" : "input", input);
    }
    for (size_t i = 0; i < graph->constants.count; i++)
        if (graph->constants.items[i] != NULL)
            list_source(l, "constant", graph->constants.items[i]);
}

static void list_outputs(lister *l, const og_graph *graph) {
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const og_graph_output *output = graph->outputs.items[i];
        const char *own = output->use.value->name;
        start_line(l);
        og_scribe_add(l->out, "output ");
        if (output->name != NULL && (own == NULL || strcmp(own, output->name) != 0)) {
            og_scribe_add_name(l->out, output->name);
            og_scribe_add(l->out, " = ");
        }
        add_label(l, output->use.value);
        og_scribe_add(l->out, "\n");
    }
}

static void list_node(lister *l, const og_node *node, const og_box *box);

static void list_subgraph(lister *l, const og_attr *attr) {
    l->depth++;
    start_line(l);
    og_scribe_add_attr(l->out, attr);
    og_scribe_add(l->out, ":\n");
    l->depth++;
    list_sources(l, attr->value.graph);
    OG_FOR_NODES (node, attr->value.graph) {
        list_node(l, node, &(og_box){OG_BOX_OP});
    }
    list_outputs(l, attr->value.graph);
    l->depth -= 2;
}

static void end_line(lister *l, const og_box *box, const char *lead) {
    og_add_facts_in_line(l->out, box, lead);
    og_scribe_add(l->out, "\n");
}

static void add_call(lister *l, const og_node *node) {
    og_scribe_add_name(l->out, node->op->name);
    og_scribe_add(l->out, "(");
    for (int i = 0; i < node->input_count; i++) {
        og_scribe_add(l->out, "%s", i > 0 ? ", " : "");
        add_label(l, node->inputs[i].value);
    }
    og_scribe_add(l->out, ")");
    for (int i = 0; i < node->attrs.count; i++) {
        if (node->attrs.items[i].kind == OG_KIND_GRAPH)
            continue;
        og_scribe_add(l->out, " ");
        og_scribe_add_attr(l->out, &node->attrs.items[i]);
    }
}

static void list_node(lister *l, const og_node *node, const og_box *box) {
    start_line(l);
    for (int i = 0; i < node->output_count; i++) {
        add_declaration(l, node->outputs[i]);
        og_scribe_add(l->out, i + 1 < node->output_count ? ", " : " = ");
    }
    add_call(l, node);
    const bool is_named = node->name != NULL && node->name[0] != '\0';
    if (is_named) {
        og_scribe_add(l->out, "  # ");
        og_scribe_add_name(l->out, node->name);
    }
    end_line(l, box, is_named ? "; " : "  # ");
    for (int i = 0; i < node->attrs.count; i++)
        if (node->attrs.items[i].kind == OG_KIND_GRAPH)
            list_subgraph(l, &node->attrs.items[i]);
}

static void list_parts(lister *l, const og_box *whole) {
    for (size_t i = 0; i < whole->parts.count; i++) {
        const og_box *box = &whole->parts.items[i];
        if (box->kind == OG_BOX_OP) {
            list_node(l, box->first, box);
            continue;
        }
        start_line(l);
        og_scribe_add(l->out, "%s:", box->name);
        if (box->kind == OG_BOX_GROUP) {
            og_scribe_add(l->out, " ");
            og_scribe_add_name(l->out, box->title);
        }
        end_line(l, box, "  # ");
        l->depth++;
        list_parts(l, box);
        l->depth--;
    }
}

void og_write_listing(const og_picture *picture, og_scribe *out) {
    lister l = {out, {.arena = out->arena}};
    if (picture->whole.facts.count > 0)
        end_line(&l, &picture->whole, "# ");
    list_sources(&l, picture->graph);
    list_parts(&l, &picture->whole);
    list_outputs(&l, picture->graph);
}

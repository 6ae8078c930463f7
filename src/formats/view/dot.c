/* DOT: a cluster for each block, fused group and subgraph. Nodes go by numbers, so that users' text
 * appears only in labels. Constants are rows in their readers' labels. */
#include "formats/view/picture.h"

#include <string.h>

/* In bytes. Graphviz refuses a string of over 16 kB, and long ones make a picture too wide. */
enum { LONGEST_LINE = 100, MOST_LINES = 16 };

typedef struct drawer {
    og_scribe *out;
    og_scribe label; /* lines of UTF-8, without other control characters */
    int graph_count, cluster_count;
} drawer;

static void add_label_line(og_scribe *out, const char *line, size_t length) {
    size_t shown = length;
    while (shown > LONGEST_LINE || (shown < length && (line[shown] & 0xC0) == 0x80))
        shown--;
    for (const char *at = line; at < line + shown; at++) {
        if (*at == '&') /* Graphviz reads entities even in a plain string. */
            og_scribe_add(out, "&amp;");
        else
            og_scribe_add(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    }
    og_scribe_add(out, "%s\\l", shown < length ? "..." : "");
}

/* Moves the label to the document. */
static void put_label(drawer *d) {
    const char *line = og_scribe_take(&d->label);
    og_scribe_add(d->out, "label=\"");
    for (int count = 0; *line != '\0' && count <= MOST_LINES; count++) {
        const size_t length = strcspn(line, "\n");
        add_label_line(d->out, count < MOST_LINES ? line : "...", count < MOST_LINES ? length : 3);
        line += length + (line[length] != '\0');
    }
    og_scribe_add(d->out, "\"");
}

static void label_name(drawer *d, const char *name) {
    if (name == NULL || name[0] == '\0')
        return;
    og_scribe_add_name(&d->label, name);
    og_scribe_add(&d->label, "\n");
}

static void label_facts(drawer *d, const og_box *box) {
    for (size_t i = 0; i < box->facts.count; i++)
        og_scribe_add(&d->label, "%s: %s\n", box->facts.items[i].key, box->facts.items[i].text);
}

static void open_cluster(drawer *d, const char *style) {
    og_scribe_add(d->out, "subgraph cluster_%d {\ngraph [%s, ", d->cluster_count++, style);
    put_label(d);
    og_scribe_add(d->out, "];\n");
}

/* An input or an output. Here and below, `graph` numbers the graph that is being drawn. */
static void draw_port(drawer *d, int graph, char kind, size_t index, const char *name,
                      const og_value *value) {
    label_name(d, name != NULL ? name : og_uid_text(value->graph, value->uid.number).text);
    og_scribe_add_type(&d->label, value->type);
    og_scribe_add_elements(&d->label, value);
    og_scribe_add(d->out, "g%d%c%zu [fillcolor=gray90, ", graph, kind, index);
    put_label(d);
    og_scribe_add(d->out, "];\n");
}

static void draw_ports(drawer *d, const og_graph *source, int graph) {
    for (size_t i = 0; i < source->inputs.count; i++) {
        const og_value *input = source->inputs.items[i].value;
        draw_port(d, graph, 'i', i, input->name, input);
    }
    for (size_t i = 0; i < source->outputs.count; i++) {
        const og_graph_output *output = source->outputs.items[i];
        draw_port(d, graph, 'o', i, og_output_name(output), output->use.value);
    }
}

static void draw_edge(drawer *d, int graph, const og_value *value, char kind, size_t index) {
    if (value == NULL || (value->producer == NULL && !og_is_graph_input(value)))
        return;
    og_scribe_add(d->out, "g%d%c%d -> g%d%c%zu [", graph, value->producer != NULL ? 'n' : 'i',
                  value->producer != NULL ? value->producer->index : value->position, graph, kind,
                  index);
    og_scribe_add_type(&d->label, value->type);
    put_label(d);
    og_scribe_add(d->out, "];\n");
}

/* Outside the graph's clusters, since an edge puts both its ends in the cluster that it is in. */
static void draw_edges(drawer *d, const og_graph *source, int graph) {
    OG_FOR_NODES (node, source) {
        for (int i = 0; i < node->input_count; i++)
            draw_edge(d, graph, node->inputs[i].value, 'n', (size_t)node->index);
        for (const og_control *edge = node->controls; edge != NULL; edge = edge->next)
            if (edge->runs_first)
                og_scribe_add(d->out, "g%dn%d -> g%dn%d [style=dashed, color=firebrick];\n", graph,
                              edge->node->index, graph, node->index);
    }
    for (size_t i = 0; i < source->outputs.count; i++)
        draw_edge(d, graph, source->outputs.items[i]->use.value, 'o', i);
}

static void label_constants(drawer *d, const og_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const og_value *value = node->inputs[i].value;
        if (value == NULL || value->producer != NULL || !og_is_constant(value))
            continue;
        if (value->name != NULL && value->name[0] != '\0') {
            og_scribe_add_name(&d->label, value->name);
            og_scribe_add(&d->label, ": ");
        }
        og_scribe_add_type(&d->label, value->type);
        og_scribe_add_elements(&d->label, value);
        og_scribe_add(&d->label, "\n");
    }
}

static void draw_node(drawer *d, int graph, const og_node *node, const og_box *box);

/* Dotted lines lead from its outputs to the node that holds it. */
static void draw_subgraph(drawer *d, int outer, const og_node *holder, const og_attr *attr) {
    const og_graph *source = attr->value.graph;
    const int graph = d->graph_count++;
    label_name(d, attr->name);
    open_cluster(d, "style=\"rounded,dashed\"");
    draw_ports(d, source, graph);
    OG_FOR_NODES (node, source) {
        draw_node(d, graph, node, &(og_box){OG_BOX_OP});
    }
    draw_edges(d, source, graph);
    og_scribe_add(d->out, "}\n");
    for (size_t i = 0; i < source->outputs.count; i++)
        og_scribe_add(d->out, "g%do%zu -> g%dn%d [style=dotted];\n", graph, i, outer,
                      holder->index);
}

static void draw_node(drawer *d, int graph, const og_node *node, const og_box *box) {
    label_name(d, node->op->name);
    label_name(d, node->name);
    for (int i = 0; i < node->attrs.count; i++) {
        og_scribe_add_attr(&d->label, &node->attrs.items[i]);
        og_scribe_add(&d->label, "\n");
    }
    label_constants(d, node);
    label_facts(d, box);
    og_scribe_add(d->out, "g%dn%d [", graph, node->index);
    put_label(d);
    og_scribe_add(d->out, "];\n");
    for (int i = 0; i < node->attrs.count; i++)
        if (node->attrs.items[i].kind == OG_KIND_GRAPH)
            draw_subgraph(d, graph, node, &node->attrs.items[i]);
}

static void draw_parts(drawer *d, const og_box *whole) {
    for (size_t i = 0; i < whole->parts.count; i++) {
        const og_box *box = &whole->parts.items[i];
        if (box->kind == OG_BOX_OP) {
            draw_node(d, 0, box->first, box);
            continue;
        }
        og_scribe_add(&d->label, box->kind == OG_BOX_GROUP ? "%s: " : "%s\n", box->name);
        label_name(d, box->kind == OG_BOX_GROUP ? box->title : NULL);
        label_facts(d, box);
        open_cluster(d, box->kind == OG_BOX_GROUP ? "style=\"rounded,filled\", fillcolor=aliceblue"
                                                  : "style=\"rounded,bold\"");
        draw_parts(d, box);
        og_scribe_add(d->out, "}\n");
    }
}

void og_write_dot(const og_picture *picture, og_scribe *out) {
    drawer d = {out, {out->arena}, .graph_count = 1};
    og_scribe_add(out, "digraph opgraph {\n"
                       "node [shape=box, style=\"rounded,filled\", fillcolor=white, "
                       "fontname=Helvetica, fontsize=11];\n"
                       "edge [fontname=Helvetica, fontsize=9];\n"
                       "graph [fontname=Helvetica, fontsize=10, labelloc=t, labeljust=l, ");
    label_facts(&d, &picture->whole);
    put_label(&d);
    og_scribe_add(out, "];\n");
    draw_ports(&d, picture->graph, 0);
    draw_parts(&d, &picture->whole);
    draw_edges(&d, picture->graph, 0);
    og_scribe_add(out, "}\n");
    out->failed |= d.label.failed;
}

/* What a view shows, whatever its format: a sorted graph, and a tree of boxes over its nodes. */
#ifndef OG_FORMATS_VIEW_PICTURE_H
#define OG_FORMATS_VIEW_PICTURE_H

#include "formats/view/scribe.h"

/* The text is one line of UTF-8, in which users' names are as og_scribe_add_name gives them. */
typedef struct og_fact {
    const char *key, *text;
} og_fact;

typedef enum og_box_kind { OG_BOX_OP, OG_BOX_GROUP, OG_BOX_BLOCK, OG_BOX_GRAPH } og_box_kind;

/* It holds consecutive nodes. The graph holds blocks, a block fused groups, and each of them ops.
 */
typedef struct og_box {
    og_box_kind kind;
    const og_node *first, *last;
    const char *title; /* an op's kind, a group's kinds, or a block's letter and number */
    const char *name;  /* of a group or a block; unique */
    OG_ARRAY(og_fact) facts;
    OG_ARRAY(struct og_box) parts;
    double flops, milliseconds;
} og_box;

/* Start one as (og_picture){{arena}}. Its scribe's failure stands for any lack of memory. */
typedef struct og_picture {
    og_scribe scribe;
    const og_graph *graph; /* its nodes' `order` rises along the list */
    og_box whole;
} og_picture;

/* Makes a picture of a user's graph, with a box for each op. */
void og_picture_graph(og_picture *picture, const og_graph *graph);

/* Puts each of the whole's repeated runs of boxes in a block. */
void og_fold_repeats(og_picture *picture);

/* For making pictures. */

void og_add_box(og_picture *picture, og_box *parent, const og_box *part);
void og_add_op_box(og_picture *picture, og_box *parent, const og_node *node);
og_box og_op_box(og_picture *picture, const og_node *node);

/* Its text is what has been added to the picture's scribe. */
void og_add_fact(og_picture *picture, og_box *box, const char *key);

/* The box's FLOPs and time, if it has any. */
void og_add_cost_facts(og_picture *picture, og_box *box);

/* Adds a user's node to the scribe, as "name (id 7)". */
void og_add_source(og_picture *picture, const og_node *source);

/* For reading them. */

#define OG_FOR_BOXED(node, box)                                                                    \
    for (const og_node *(node) = (box)->first; (node) != (box)->last->next; (node) = (node)->next)

/* The user's node that this one is or goes by; NULL for a copy. */
static inline const og_node *og_source_of(const og_node *node) {
    return node->sources != NULL ? node->sources->node : node->graph->editor != NULL ? node : NULL;
}

/* Adds "key: text" for each, with `lead` before the first and semicolons between them. */
void og_add_facts_in_line(og_scribe *s, const og_box *box, const char *lead);

/* The formats that are text. Each adds the whole document to `out`. */

void og_write_listing(const og_picture *picture, og_scribe *out);
void og_write_dot(const og_picture *picture, og_scribe *out);

#endif

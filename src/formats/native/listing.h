/* What both writers save of one graph, and in which order. Where the order has no meaning, it is
 * one that does not depend on the edits that led to the graph. */
#ifndef OG_FORMATS_NATIVE_LISTING_H
#define OG_FORMATS_NATIVE_LISTING_H

#include "graph/editor.h"

typedef struct og_listing {
    const og_graph *graph;
    og_arena arena;
    OG_ARRAY(const og_value *) constants;
    int *positions;        /* of the nodes, by their index; NULL if there are no control edges */
    OG_ARRAY(int) earlier; /* see og_list_earlier */
    /* How far og_next_tensor has come. */
    size_t source;
    const og_node *node;
    int output;
} og_listing;

/* Gives `use` a listing of the graph, which lasts until that returns. */
typedef og_status og_listing_user(void *state, og_listing *listing);
OG_NODISCARD og_status og_with_listing(const og_graph *graph, og_listing_user *use, void *state,
                                       og_error *err);

/* The inputs, the constants by their uids, the results of which anything was declared, then NULL.
 */
const og_value *og_next_tensor(og_listing *listing);

/* The node's attributes by their names, from a NULL `previous` to a NULL result. */
const og_attr *og_next_attr(const og_node *node, const og_attr *previous);

/* Sets `earlier` to the rising positions of the nodes that control edges put before this one. */
OG_NODISCARD og_status og_list_earlier(og_listing *listing, const og_node *node, og_error *err);

/* False unless the value is a constant with data, or an input with a default. */
bool og_saved_elements(const og_value *value, og_literal *out_literal);

/* For an interned type; "" if the dimension has no name. */
static inline const char *og_open_dim_name(const og_type *type, int axis) {
    const char *const *names = og_interned(type)->dim_names;
    return names != NULL && names[axis] != NULL ? names[axis] : "";
}

static inline og_bytes og_literal_bytes(const og_literal *literal) {
    return (og_bytes){literal->data, og_type_bytes(&literal->type)};
}

#endif

#include "ir/intern.h"

#include "ir/graph.h"

#include <string.h>

static const og_interned_type untyped = {.type = {OG_DTYPE_UNSET, OG_RANK_UNKNOWN}};
const og_type *const og_untyped = &untyped.type;

static bool add_dense_strides(og_arena *arena, og_interned_type *interned) {
    int64_t *strides = OG_NEW(arena, int64_t, interned->type.rank);
    if (strides != NULL)
        og_dense_strides(interned->type.rank, interned->type.dims, strides);
    interned->dense_strides = strides;
    return strides != NULL;
}

/* A graph that is being compiled has symbols from the user's, but not their names. */
static bool add_names(const og_graph *root, og_interned_type *interned) {
    const og_type *type = &interned->type;
    int64_t *dims = OG_NEW(root->arena, int64_t, og_max(type->rank, 0));
    const char **names = OG_NEW(root->arena, const char *, og_max(type->rank, 0));
    if (dims == NULL || names == NULL)
        return false;
    for (int axis = 0; axis < type->rank; axis++) {
        const og_dim symbol = OG_DIM_FIRST_SYMBOL - type->dims[axis];
        dims[axis] = og_max(type->dims[axis], OG_DIM_UNKNOWN);
        if (symbol >= 0 && (size_t)symbol < root->symbols.count) {
            names[axis] = root->symbols.items[symbol];
            interned->dim_names = names;
        }
    }
    interned->dims = type->rank == OG_RANK_UNKNOWN ? NULL : dims;
    return true;
}

const og_type *og_intern_type(og_graph *graph, const og_type *type) {
    if (og_same_type(type, og_untyped))
        return og_untyped;
    og_graph *root = graph->root;
    const og_key key = og_key_add_type((og_key){0}, type);
    og_interned_type *interned = og_map_get(&root->types, key);
    if (interned != NULL)
        return &interned->type;
    interned = OG_NEW(root->arena, og_interned_type, 1);
    if (interned == NULL)
        return NULL;
    *interned = (og_interned_type){.type = *type, .dims = interned->type.dims};
    const bool is_whole = og_type_is_static(type) ? add_dense_strides(root->arena, interned)
                                                  : add_names(root, interned);
    return is_whole && og_map_put(&root->types, key, interned) ? &interned->type : NULL;
}

const void *og_intern_bytes(og_graph *graph, const void *bytes, size_t size) {
    og_graph *root = graph->root;
    const og_key key = og_key_add_bytes((og_key){0}, bytes, size);
    void *interned = og_map_get(&root->byte_strings, key);
    if (interned != NULL)
        return interned;
    interned = og_arena_copy(root->arena, bytes, size, 1);
    return interned != NULL && og_map_put(&root->byte_strings, key, interned) ? interned : NULL;
}

bool og_intern_symbol(og_graph *graph, const char *name, og_dim *out_dim) {
    og_graph *root = graph->root;
    const og_key key = og_key_of_text(name);
    og_dim *dim = og_map_get(&root->symbol_dims, key);
    if (dim == NULL) {
        const og_dim next = OG_DIM_FIRST_SYMBOL - (og_dim)root->symbols.count;
        dim = og_arena_copy(root->arena, &next, 1, sizeof next);
        name = og_arena_string(root->arena, name, strlen(name));
        if (dim == NULL || name == NULL || !OG_PUSH(root->arena, &root->symbols, name) ||
            !og_map_put(&root->symbol_dims, key, dim))
            return false;
    }
    *out_dim = *dim;
    return true;
}

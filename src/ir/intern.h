/* A graph holds each distinct type, list of strides and small constant once. So a value is small,
 * and two of them are equal just if their addresses are. */
#ifndef OG_IR_INTERN_H
#define OG_IR_INTERN_H

#include "ir/type.h"
#include "opgraph/graph.h"

/* A type, and the forms in which the public API hands it out. */
typedef struct og_interned_type {
    og_type type;
    const int64_t *dims;          /* with OG_DIM_UNKNOWN for symbols */
    const char *const *dim_names; /* NULL if there are no symbols */
    const int64_t *dense_strides; /* NULL unless the type is static */
} og_interned_type;

/* What every graph interns a type of which nothing is known as. */
extern const og_type *const og_untyped;

/* For a type that was interned, as all values' are. */
static inline const og_interned_type *og_interned(const og_type *type) {
    return (const og_interned_type *)type;
}

/* Each returns NULL if there is no memory. */
const og_type *og_intern_type(og_graph *graph, const og_type *type);
const void *og_intern_bytes(og_graph *graph, const void *bytes, size_t size);

/* The dimension that has this name; false if there is no memory. */
OG_NODISCARD bool og_intern_symbol(og_graph *graph, const char *name, og_dim *out_dim);

#endif

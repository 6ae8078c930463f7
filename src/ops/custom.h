/* The rows of custom ops, whose functions call the caller's and check what those give. */
#ifndef OG_OPS_CUSTOM_H
#define OG_OPS_CUSTOM_H

#include "base/context.h"
#include "ir/build.h"

enum { OG_MAX_CUSTOM_INPUTS = 256, OG_MAX_MAP_INPUTS = 8 };

typedef struct og_custom_row {
    og_registration entry; /* first, so that the one leads to the other */
    og_op_def row;         /* its `detail` is this */
    const og_context *context;
    og_custom_op given; /* for the callbacks and their state alone */
} og_custom_row;

/* NULL for a built-in op. */
static inline const og_custom_op *og_callbacks_of(const og_op_def *op) {
    return op->traits & OG_TRAIT_CUSTOM ? &((const og_custom_row *)op->detail)->given : NULL;
}

/* Gives the row the functions that its callbacks stand behind. */
void og_connect_callbacks(og_custom_row *custom);

#endif

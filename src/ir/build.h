/* The builder adds nodes to a graph that is being compiled. It infers each node, folds it if its
 * inputs are constant, and reuses an equal node where it can.
 *
 * Failure is sticky: after the first one, every call does nothing and returns NULL, and `status`
 * holds the cause. So a run of calls needs one check at its end, provided that it does not look
 * inside the values it gets. */
#ifndef OG_IR_BUILD_H
#define OG_IR_BUILD_H

#include "ir/evaluate.h"

struct og_builder {
    og_graph *graph;
    og_evaluator *evaluator;
    og_node *before;       /* where nodes go; NULL for the end */
    const og_node *origin; /* new nodes take its sources, partition, pin and generation */
    og_map *known;         /* equal nodes and constants, while nothing gets removed; may be NULL */
    int open_rewrites;     /* how many of a caller's callbacks are building, one inside the other */
    /* Optional: whether a node is neither to be folded nor inlined. */
    bool (*keeps)(const void *keeps_state, const og_node *node);
    const void *keeps_state;
    og_status status;
    og_error *err;
};

typedef struct og_values {
    og_value *const *items;
    int count;
} og_values;

/* An input list in place: OG_IN(x, NULL, high). */
#define OG_IN(...)                                                                                 \
    ((og_values){(og_value *const[]){__VA_ARGS__},                                                 \
                 (int)OG_COUNT_OF(((og_value *const[]){__VA_ARGS__}))})

/* Adds a node with one output. `attrs` is copied. */
og_value *og_build(og_builder *b, const og_op_def *op, og_values inputs, og_attrs attrs);

/* Any node, with all its outputs present. */
typedef struct og_outline {
    const og_op_def *op;
    og_values inputs;
    og_attrs attrs; /* borrowed */
    int capture_count, output_count;
} og_outline;

/* Adds it, and gives its outputs. */
og_value **og_build_outline(og_builder *b, const og_outline *outline);

/* The same, but `attrs` is copied. */
og_value **og_build_outputs(og_builder *b, const og_op_def *op, og_values inputs, og_attrs attrs,
                            int capture_count, int output_count);

/* Adds a node like `model`, of any graph, on these inputs. */
void og_build_copy(og_builder *b, const og_node *model, og_value *const *inputs,
                   og_value **outputs);

/* For copying a graph. `images` holds, by their index, what stands here for the source's values.
 * Constants with data need no image. */
og_value *og_image_of(og_builder *b, og_value *const *images, const og_value *value);
void og_build_image(og_builder *b, const og_node *node, og_value **images);

/* Adds what a composite expands into. The composite itself stays. */
void og_build_expansion(og_builder *b, const og_node *node, og_value **outputs);

/* Constants. All but og_build_literal, which borrows as og_ir_add_constant does, copy. */
og_value *og_build_literal(og_builder *b, const og_literal *literal);
og_value *og_build_constant(og_builder *b, const og_type *type, const void *data);
og_value *og_build_scalar(og_builder *b, og_dtype dtype, double value);
og_value *og_build_ints(og_builder *b, const int64_t *values, int64_t count);

/* A constant whose bytes, which `key` stands for, outlive the graph. */
og_value *og_build_keyed_constant(og_builder *b, const og_type *type, const void *data, og_key key);

/* Zeroed memory that lives as long as the graph; NULL once the builder has failed. */
void *og_build_alloc(og_builder *b, size_t count, size_t item_size);

/* Makes the builder fail with `status`, unless that is OG_OK. True while all is well. */
bool og_build_check(og_builder *b, og_status status);

#endif

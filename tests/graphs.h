/* Making small graphs by hand. */
#ifndef OG_TESTS_GRAPHS_H
#define OG_TESTS_GRAPHS_H

#include "check.h"
#include "ops/ops.h"

/* A node with one output, at the end. `y` may be NULL, and so may `x` until it is connected. */
static inline og_node *add_node(og_graph *graph, const og_op_def *op, const char *name, og_value *x,
                                og_value *y) {
    og_node *node = og_ir_add_node(graph, op, OG_NO_ATTRS, y != NULL ? 2 : 1, 1, NULL);
    if (node == NULL)
        fail_now("out of memory");
    node->name = name;
    og_use_set(&node->inputs[0], x);
    if (y != NULL)
        og_use_set(&node->inputs[1], y);
    og_ir_set_output(node, 0, og_ir_add_value(graph, &(og_type){0}, name));
    return node;
}

static inline og_value *add_vector(og_graph *graph, og_dim length) {
    og_value *input = og_ir_add_input(graph, &(og_type){OG_F32, 1, {length}}, "x");
    if (input == NULL)
        fail_now("out of memory");
    return input;
}

static inline void sort_and_infer(og_graph *graph) {
    assert_ok(og_ir_sort(graph, &last_error));
    OG_FOR_NODES (node, graph) {
        assert_ok(og_node_infer(graph, node, &last_error));
    }
}

#endif

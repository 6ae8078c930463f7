#include "graphs.h"

static og_arena arena = {.allocator = &og_system_allocator};

static int release_arena(void **state) {
    (void)state;
    og_arena_release(&arena);
    return 0;
}

/* The nodes' one-letter names, in order. */
static const char *order_of(const og_graph *graph) {
    static char names[16];
    char *end = names;
    OG_FOR_NODES (node, graph) {
        *end++ = node->name[0];
    }
    *end = '\0';
    return names;
}

TEST(sorting_obeys_values_and_control_edges_and_keeps_the_rest) {
    og_graph *graph = og_ir_create(&arena);
    og_value *x = add_vector(graph, 4);
    og_node *a = add_node(graph, &og_op_relu, "a", NULL, NULL);
    og_node *b = add_node(graph, &og_op_relu, "b", x, NULL);
    og_node *c = add_node(graph, &og_op_relu, "c", x, NULL);
    og_node *d = add_node(graph, &og_op_relu, "d", x, NULL);
    add_node(graph, &og_op_relu, "e", x, NULL);
    og_use_set(&a->inputs[0], b->outputs[0]);
    assert_refused(og_ir_verify(graph, &last_error), OG_INVALID_GRAPH, "'a' (Relu): reads 'b'");
    assert_ok(og_ir_sort(graph, &last_error));
    assert_string_equal(order_of(graph), "bacde");

    assert_true(og_ir_add_control(graph, d, c));
    assert_refused(og_ir_verify(graph, &last_error), OG_INVALID_GRAPH, "must come after node 'd'");
    assert_ok(og_ir_sort(graph, &last_error));
    assert_string_equal(order_of(graph), "badce");
    assert_ok(og_ir_verify(graph, &last_error));

    og_ir_remove_dead_nodes(graph);
    assert_string_equal(order_of(graph), "dc");
}

TEST(a_cycle_names_only_its_own_nodes_and_changes_nothing) {
    og_graph *graph = og_ir_create(&arena);
    og_node *reader = add_node(graph, &og_op_relu, "r", NULL, NULL);
    og_node *a = add_node(graph, &og_op_relu, "a", add_vector(graph, 4), NULL);
    og_node *b = add_node(graph, &og_op_neg, "b", a->outputs[0], NULL);
    og_use_set(&reader->inputs[0], b->outputs[0]);
    assert_true(og_ir_add_control(graph, b, a));
    assert_refused(og_ir_sort(graph, &last_error), OG_INVALID_GRAPH,
                   "cycle: node 'b' (Neg) needs node 'a' (Relu) needs node 'b' (Neg)");
    assert_string_equal(order_of(graph), "rab");
}

TEST(a_long_chain_in_reverse_sorts_without_recursion) {
    og_graph *graph = og_ir_create(&arena);
    og_node *last = add_node(graph, &og_op_relu, "last", NULL, NULL), *reader = last;
    for (int i = 0; i < 300000; i++) {
        og_node *node = add_node(graph, &og_op_relu, NULL, NULL, NULL);
        og_use_set(&reader->inputs[0], node->outputs[0]);
        reader = node;
    }
    og_use_set(&reader->inputs[0], add_vector(graph, 4));
    sort_and_infer(graph);
    assert_ptr_equal(graph->first, reader);
    assert_int_equal(og_output_type(last, 0)->dims[0], 4);
}

TEST(use_lists_follow_edits) {
    og_graph *graph = og_ir_create(&arena);
    og_value *x = add_vector(graph, 4), *y = add_vector(graph, 4);
    og_node *twice = add_node(graph, &og_op_add, "t", x, x);
    assert_ptr_equal(og_sole_reader(x), twice);
    const og_graph_output *output = og_ir_add_output(graph, x, "out");
    assert_null(og_sole_reader(x));
    og_ir_replace_uses(x, y);
    assert_null(x->uses);
    assert_true(og_input(twice, 0) == y && og_input(twice, 1) == y && output->use.value == y);
    og_ir_remove_node(graph, twice);
    assert_true(y->uses == &output->use && y->uses->next == NULL);
    assert_ok(og_ir_verify(graph, &last_error));
}

TEST(inference_passes_symbols_through) {
    og_graph *graph = og_ir_create(&arena);
    og_dim batch = 0, again = 0, other = 0;
    assert_true(og_intern_symbol(graph, "batch", &batch) &&
                og_intern_symbol(graph, "other", &other) &&
                og_intern_symbol(graph, "batch", &again) && again == batch && other != batch);
    og_value *x = add_vector(graph, batch);
    const og_node *kept = add_node(graph, &og_op_add, "k", x, add_vector(graph, 1));
    const og_node *lost = add_node(graph, &og_op_add, "l", x, add_vector(graph, other));
    const og_node *fixed = add_node(graph, &og_op_add, "f", x, add_vector(graph, 5));
    sort_and_infer(graph);
    assert_int_equal(og_output_type(kept, 0)->dims[0], batch);
    assert_int_equal(og_output_type(lost, 0)->dims[0], OG_DIM_UNKNOWN);
    assert_int_equal(og_output_type(fixed, 0)->dims[0], 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_obeys_values_and_control_edges_and_keeps_the_rest),
        cmocka_unit_test(a_cycle_names_only_its_own_nodes_and_changes_nothing),
        cmocka_unit_test(a_long_chain_in_reverse_sorts_without_recursion),
        cmocka_unit_test(use_lists_follow_edits),
        cmocka_unit_test(inference_passes_symbols_through),
    };
    return cmocka_run_group_tests(tests, NULL, release_arena);
}

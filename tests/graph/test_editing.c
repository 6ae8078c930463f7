#include "building.h"

#include "ledger.h"

/* The nodes' one-letter names, in order. */
static char visited[16];

static bool note_name(void *stop_at, og_node *node) {
    const size_t length = strlen(visited);
    visited[length] = node_info(node).name[0];
    visited[length + 1] = '\0';
    return stop_at != node;
}

static const char *visit_from(const og_graph *graph, og_node *root, og_node *stop_at) {
    visited[0] = '\0';
    assert_ok(og_graph_visit(graph, &root, root != NULL, note_name, stop_at, &last_error));
    return visited;
}

static const char *order_of(const og_graph *graph) {
    return visit_from(graph, NULL, NULL);
}

static og_node *maker(const og_value *value) {
    return info_of(value).producer;
}

/* a = Neg(x), b = Relu(a), c = Sub(a, b), which is the output. */
typedef struct diamond {
    og_graph *graph;
    og_value *x, *a, *b, *c;
} diamond;

static diamond make_diamond(void) {
    diamond d = {new_graph()};
    d.x = new_input(d.graph, "x", SHAPE(2));
    d.a = apply(d.graph, OP("Neg", VALUES(d.x), .name = "a"));
    d.b = apply(d.graph, OP("Relu", VALUES(d.a), .name = "b"));
    d.c = apply(d.graph, OP("Sub", VALUES(d.a, d.b), .name = "c"));
    assert_ok(og_value_set_desc(d.c, DESC(.name = "y"), &last_error));
    add_output(d.graph, d.c);
    return d;
}

/* For x = [3, -2]. */
static void assert_gives(const og_graph *graph, float first, float second) {
    const runner r = start_runner(graph, NULL);
    bind_value(r, og_graph_find_named_value(graph, "x"), (float[]){3, -2});
    assert_close(execute(r), (float[]){first, second}, 2);
    stop_runner(r);
}

TEST(producers_and_consumers_come_with_their_ports) {
    const diamond d = make_diamond();
    og_node *twice = new_node(d.graph, OP("Mul", VALUES(d.a, d.a)));
    og_consumer readers[4];
    assert_int_equal(og_value_consumers(d.a, readers, 4), 4);
    const og_consumer expected[] = {{maker(d.b), 0}, {maker(d.c), 0}, {twice, 0}, {twice, 1}};
    assert_memory_equal(readers, expected, sizeof expected);
    assert_int_equal(og_value_consumers(d.c, readers, 4), 0);

    og_node *split =
        new_node(d.graph, OP("Split", VALUES(d.x), OP_ATTRS(OG_INT_ATTR("num_outputs", 2))));
    assert_ptr_equal(maker(og_node_output(split, 1)), split);
    assert_int_equal(info_of(og_node_output(split, 1)).output_index, 1);
    assert_true(maker(d.x) == NULL && og_node_output(split, 2) == NULL);
    assert_ptr_equal(og_graph_find_named_value(d.graph, "y"), d.c);
    og_graph_destroy(d.graph);
}

TEST(inputs_can_be_swapped_reconnected_added_and_dropped) {
    const diamond d = make_diamond();
    assert_gives(d.graph, -3, 0);
    assert_ok(og_node_swap_inputs(maker(d.c), 0, 1, &last_error));
    assert_gives(d.graph, 3, 0);
    og_value *late = apply(d.graph, OP("Abs", VALUES(d.x), .name = "l"));
    assert_ok(og_node_set_input(maker(d.b), 0, late, &last_error));
    assert_string_equal(order_of(d.graph), "albc");
    assert_gives(d.graph, 6, 0);

    og_node *clip = new_node(d.graph, OP("Clip", VALUES(d.x)));
    assert_ok(og_value_replace_uses(d.c, og_node_output(clip, 0), &last_error));
    assert_ok(og_node_set_input(
        clip, 2,
        new_constant(d.graph, &(og_tensor){sizeof(og_tensor), OG_F32, .data = &(float){1}}),
        &last_error));
    assert_true(node_info(clip).input_count == 3 && og_node_input(clip, 1) == NULL);
    assert_gives(d.graph, 1, -2);
    assert_ok(og_node_set_input(clip, 2, NULL, &last_error));
    assert_int_equal(node_info(clip).input_count, 1);
    assert_refused(og_node_set_input(clip, 3, d.x, &last_error), OG_INVALID_ARGUMENT, "an input 3");
    assert_refused(og_node_set_input(clip, 0, NULL, &last_error), OG_INVALID_GRAPH, "is missing");
    og_graph_destroy(d.graph);
}

TEST(an_edit_that_breaks_something_later_is_refused) {
    const diamond d = make_diamond();
    og_graph *before = NULL;
    og_value *wide = new_input(d.graph, "wide", SHAPE(3));
    assert_ok(og_graph_clone(d.graph, &before, &last_error));
    assert_refused(og_node_set_input(maker(d.b), 0, wide, &last_error), OG_INVALID_GRAPH,
                   "node 'c' (Sub)");
    assert_refused(og_node_set_input(maker(d.a), 0, d.c, &last_error), OG_INVALID_GRAPH, "cycle");
    assert_refused(og_node_set_input(maker(d.a), 0, d.a, &last_error), OG_INVALID_GRAPH,
                   "needs itself");
    assert_refused(og_value_replace_uses(d.a, d.c, &last_error), OG_INVALID_GRAPH, "cycle");
    assert_refused(og_node_remove(maker(d.b), &last_error), OG_INVALID_GRAPH, "read by node 'c'");
    assert_refused(og_node_remove(maker(d.c), &last_error), OG_INVALID_GRAPH,
                   "an output of the graph");
    assert_refused(og_value_remove(d.x, &last_error), OG_INVALID_GRAPH, "read by node 'a'");
    assert_refused(og_node_add_control(maker(d.c), maker(d.a), &last_error), OG_INVALID_GRAPH,
                   "cycle");
    assert_true(graphs_equal(d.graph, before, OG_COMPARE_ALL));
    assert_shape(d.b, SHAPE(2));
    og_graph_destroy(before);
    og_graph_destroy(d.graph);
}

TEST(replacing_uses_can_wrap_a_value_and_keeps_an_outputs_name) {
    const diamond d = make_diamond();
    og_value *wrapped = apply(d.graph, OP("Abs", VALUES(d.c)));
    assert_ok(og_value_replace_uses(d.c, wrapped, &last_error));
    assert_ptr_equal(og_node_input(maker(wrapped), 0), d.c);
    og_output_desc output = {sizeof output};
    assert_true(og_graph_get_output(d.graph, 0, &output));
    assert_ptr_equal(output.value, wrapped);
    assert_string_equal(output.name, "y");
    assert_true(info_of(d.c).is_virtual);
    assert_gives(d.graph, 3, 0);

    add_output(d.graph, d.b);
    assert_ok(og_graph_set_output(d.graph, 0, NULL, &last_error));
    assert_gives(d.graph, 0, 2);
    assert_false(og_graph_get_output(d.graph, 1, &output));
    assert_refused(og_graph_set_output(d.graph, 1, NULL, &last_error), OG_INVALID_ARGUMENT,
                   "has 1 outputs");
    og_graph_destroy(d.graph);
}

TEST(an_output_without_a_name_still_goes_by_its_old_uid) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(2));
    og_value *old =
        apply(graph, OP("Relu", VALUES(x), .output_count = 1, .output_uids = (uint64_t[]){7}));
    add_output(graph, old);
    assert_ok(og_value_replace_uses(old, apply(graph, OP("Abs", VALUES(x))), &last_error));
    const runner r = start_runner(graph, NULL);
    assert_string_equal(og_session_output(r.session, 0)->name, "7");
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(inserting_after_changes_one_input_alone) {
    const diamond d = make_diamond();
    og_value *made = NULL;
    assert_refused(og_value_insert_after(d.a, maker(d.c), 1, OP("Abs"), &made, &last_error),
                   OG_INVALID_ARGUMENT, "input 1 is not tensor");
    assert_refused(og_value_insert_after(d.a, maker(d.c), 0, OP("IsNaN"), &made, &last_error),
                   OG_INVALID_GRAPH, "node 'c' (Sub)");
    assert_null(made);
    assert_ok(og_value_insert_after(d.a, maker(d.c), 0, OP("Sub", VALUES(NULL, d.x), .name = "n"),
                                    &made, &last_error));
    assert_true(og_node_input(maker(made), 0) == d.a && og_node_input(maker(d.c), 0) == made &&
                og_node_input(maker(d.b), 0) == d.a);
    assert_string_equal(order_of(d.graph), "abnc");
    assert_gives(d.graph, -6, 2);
    og_graph_destroy(d.graph);
}

TEST(inserting_before_keeps_the_value_and_its_slot) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(2)), *made = NULL;
    og_node *split = new_node(graph, OP("Split", VALUES(x), .output_count = 2));
    og_value *second = og_node_output(split, 1);
    const uint64_t uid = info_of(second).uid;
    add_output(graph, second);
    assert_ok(og_value_insert_before(second, OP("Mul", VALUES(x)), &made, &last_error));
    assert_true(maker(made) == split && info_of(made).output_index == 1);
    assert_true(info_of(second).uid == uid && info_of(second).output_index == 0 &&
                info_of(second).is_output);
    assert_ptr_equal(og_node_input(maker(second), 1), made);
    assert_shape(second, SHAPE(2));
    assert_gives(graph, -6, 4);
    assert_refused(og_value_insert_before(x, OP("Abs"), NULL, &last_error), OG_INVALID_ARGUMENT,
                   "has no producer");
    og_graph_destroy(graph);
}

TEST(an_output_can_pass_to_another_producer) {
    const diamond d = make_diamond();
    og_node *old = maker(d.b), *abs = new_node(d.graph, OP("Abs", VALUES(d.x), .name = "n"));
    og_value *own = og_node_output(abs, 0);
    assert_refused(og_node_set_output(abs, 0, d.b, &last_error), OG_INVALID_GRAPH,
                   "node 'b' (Relu): output 0 is missing");
    assert_ok(og_graph_begin(d.graph, &last_error));
    assert_ok(og_node_set_output(abs, 0, d.b, &last_error));
    assert_ok(og_node_remove(old, &last_error));
    assert_ok(og_graph_commit(d.graph, &last_error));
    assert_true(maker(d.b) == abs && info_of(own).is_removed && node_info(old).is_removed);
    assert_string_equal(order_of(d.graph), "anc");
    assert_gives(d.graph, -6, 0);
    assert_refused(og_node_set_input(old, 0, d.x, &last_error), OG_INVALID_ARGUMENT,
                   "has been removed");
    assert_refused(og_node_set_input(abs, 0, own, &last_error), OG_INVALID_ARGUMENT,
                   "has been removed");

    assert_ok(og_node_set_output(abs, 0, new_value(d.graph, NULL), &last_error));
    assert_refused(og_graph_validate(d.graph, &last_error), OG_INVALID_GRAPH, "no op produces it");
    assert_int_equal(info_of(d.c).dtype, OG_DTYPE_UNSET);
    og_graph_destroy(d.graph);
}

TEST(a_batch_is_one_change) {
    og_graph *graph = new_graph();
    og_value *a = new_input(graph, "a", SHAPE(2)), *b = new_input(graph, "b", SHAPE(2));
    og_value *sum = apply(graph, OP("Add", VALUES(a, b)));
    const og_value_desc *wide = DESC(OG_ROLE_INPUT, .dtype = OG_F32, SHAPE(5));
    assert_refused(og_value_set_desc(a, wide, &last_error), OG_INVALID_GRAPH, "(Add)");

    assert_ok(og_graph_begin(graph, &last_error));
    assert_refused(og_graph_begin(graph, &last_error), OG_INVALID_ARGUMENT, "already open");
    assert_refused(og_graph_validate(graph, &last_error), OG_INVALID_ARGUMENT, "still open");
    assert_ok(og_value_set_desc(a, wide, &last_error));
    const og_node *added = new_node(graph, OP("Neg", VALUES(sum)));
    assert_refused(og_graph_commit(graph, &last_error), OG_INVALID_GRAPH, "(Add)");
    assert_true(node_info(added).is_removed);
    assert_shape(a, SHAPE(2));

    assert_ok(og_graph_begin(graph, &last_error));
    assert_ok(og_node_remove(maker(sum), &last_error));
    og_graph_rollback(graph);
    assert_int_equal(og_graph_nodes(graph, NULL, 0), 1);

    assert_ok(og_graph_begin(graph, &last_error));
    assert_ok(og_value_set_desc(a, wide, &last_error));
    assert_refused(og_node_set_input(maker(sum), 0, sum, &last_error), OG_INVALID_GRAPH, "cycle");
    assert_ok(og_value_set_desc(b, wide, &last_error));
    assert_ok(og_graph_commit(graph, &last_error));
    assert_shape(sum, SHAPE(5));
    assert_refused(og_graph_commit(graph, &last_error), OG_INVALID_ARGUMENT, "no batch is open");
    og_graph_destroy(graph);
}

TEST(control_edges_order_nodes_and_keep_them) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(2));
    og_node *nodes[4], *earlier = NULL;
    for (int i = 0; i < 4; i++)
        nodes[i] = new_node(graph, OP("Neg", VALUES(x), .name = (char[]){(char)('a' + i), 0}));
    assert_ok(og_node_add_control(nodes[1], nodes[0], &last_error));
    assert_ok(og_node_add_control(nodes[2], nodes[1], &last_error));
    assert_ok(og_node_add_control(nodes[2], nodes[1], &last_error));
    assert_int_equal(og_node_controls(nodes[1], NULL, 0), 1);
    assert_string_equal(visit_from(graph, nodes[0], NULL), "cba");
    assert_string_equal(visit_from(graph, nodes[0], nodes[1]), "cb");
    assert_ok(og_graph_remove_dead(graph, &last_error));
    assert_string_equal(order_of(graph), "cba");

    assert_ok(og_node_remove(nodes[1], &last_error));
    assert_int_equal(og_node_controls(nodes[0], &earlier, 1), 1);
    assert_ptr_equal(earlier, nodes[2]);
    assert_refused(og_node_remove_control(nodes[0], nodes[2], &last_error), OG_INVALID_ARGUMENT,
                   "no control edge");
    assert_ok(og_node_remove_control(nodes[2], nodes[0], &last_error));
    assert_ok(og_graph_remove_dead(graph, &last_error));
    assert_string_equal(order_of(graph), "");
    assert_int_equal(og_graph_values(graph, NULL, 0), 1);
    og_graph_destroy(graph);
}

TEST(a_clone_is_equal_and_independent) {
    const diamond d = make_diamond();
    og_graph *clone = NULL;
    og_node *twin = NULL;
    assert_ok(og_graph_clone(d.graph, &clone, &last_error));
    assert_true(graphs_equal(d.graph, clone, OG_COMPARE_ALL));
    assert_ok(og_node_clone(maker(d.b), &twin, &last_error));
    assert_true(og_node_input(twin, 0) == d.a && og_node_output(twin, 0) != d.b);
    assert_string_equal(order_of(d.graph), "abbc");
    assert_false(graphs_equal(d.graph, clone, OG_COMPARE_STRUCTURE));
    og_graph_destroy(d.graph);
    assert_gives(clone, -3, 0);
    og_graph_destroy(clone);
}

TEST(extracting_takes_what_lies_between) {
    const diamond d = make_diamond();
    og_graph *part = NULL;
    og_value *ten = new_constant(d.graph, TENSOR(OG_F32, SHAPE(1), &(float){10}));
    assert_ok(og_value_insert_before(d.c, OP("Mul", VALUES(ten), .name = "m"), NULL, &last_error));
    assert_refused(og_graph_extract(d.graph, &d.b, 1, &d.c, 1, &part, &last_error),
                   OG_INVALID_ARGUMENT, "tensor 'x' is needed, but is not among the inputs");
    assert_ok(og_graph_extract(d.graph, &d.a, 1, &d.c, 1, &part, &last_error));
    assert_string_equal(order_of(part), "bcm");
    og_value *input = og_graph_find_value(part, info_of(d.a).uid);
    og_graph_destroy(d.graph);
    assert_int_equal(info_of(input).role, OG_ROLE_INPUT);
    const runner r = start_runner(part, NULL);
    bind_value(r, input, (float[]){-1, 4});
    assert_close(execute(r), (float[]){-10, 0}, 2);
    stop_runner(r);
    og_graph_destroy(part);
}

TEST(extracting_keeps_types_and_can_cut_one_of_two_results) {
    og_graph *graph = NULL, *part = NULL;
    const og_graph_options options = {sizeof options, NULL, OG_F32, OG_F32, OG_F16};
    assert_ok(og_graph_create(NULL, &options, &graph, &last_error));
    og_value *x = new_input(graph, "x", SHAPE(2));
    const og_node *split = new_node(graph, OP("Split", VALUES(x), .output_count = 2));
    og_value *left = og_node_output(split, 0), *right = og_node_output(split, 1);
    og_value *y = apply(graph, OP("Sub", VALUES(left, right)));
    assert_ok(og_graph_extract(graph, (og_value *[]){x, right}, 2, &y, 1, &part, &last_error));
    const runner r = start_runner(part, NULL);
    assert_int_equal(og_session_output(r.session, 0)->dtype, OG_F32);
    bind_value(r, x, (float[]){7, 1});
    bind_value(r, right, &(float){3});
    assert_true(*(const float *)execute(r) == 4);
    stop_runner(r);
    og_graph_destroy(part);
    og_graph_destroy(graph);
}

static bool count_node(void *count, og_node *node) {
    (void)node;
    ++*(size_t *)count;
    return true;
}

/* Recursion would overflow the stack here, and an edit that walked the graph would never end. */
TEST(a_long_chain_is_built_backwards_edited_and_visited) {
    enum { LENGTH = 100000 };
    og_graph *graph = new_graph();
    for (uint64_t uid = LENGTH; uid > 0; uid--)
        new_node(graph,
                 OP("Neg", 1, NULL, &(uint64_t){uid - 1}, .output_count = 1, .output_uids = &uid));
    new_value(graph, DESC(OG_ROLE_INPUT, true, 0, .dtype = OG_F32, SHAPE(4)));
    for (uint64_t uid = 1; uid < LENGTH; uid++) {
        og_value *value = og_graph_find_value(graph, uid);
        og_value *inner = apply(graph, OP("Abs", VALUES(og_graph_find_value(graph, 0))));
        assert_ok(og_value_replace_uses(value, apply(graph, OP("Add", VALUES(value, inner))),
                                        &last_error));
    }
    og_node *last = maker(og_graph_find_value(graph, LENGTH));
    size_t count = 0;
    assert_ok(og_graph_visit(graph, &last, 1, count_node, &count, &last_error));
    assert_int_equal(count, 3 * LENGTH - 2);
    assert_shape(og_node_output(last, 0), SHAPE(4));
    og_graph_destroy(graph);
}

/* Takes every kind of step, and stops at the first that fails. */
static og_status live_a_life(og_context *context, og_graph **graphs, og_session **session) {
    og_error *err = &last_error;
    og_value *x, *w, *shape, *made;
    og_node *add, *assign, *reshape;
    bool is_equal;
    og_status status;
    (void)((status = og_graph_create(context, NULL, &graphs[0], err)) ||
           (status = og_graph_add_input(graphs[0], "x", OG_F32, SHAPE(2, 2), &x, err)) ||
           (status = og_graph_add_value(
                graphs[0], DESC(OG_ROLE_VARIABLE, .dtype = OG_F32, SHAPE(2, 2)), &w, err)) ||
           (status = og_graph_add_constant(graphs[0], "s", TENSOR(OG_I64, SHAPE(1), &(int64_t){4}),
                                           &shape, err)) ||
           (status = og_graph_add_op(graphs[0], OP("Add", VALUES(x, w), .compute_dtype = OG_F64),
                                     &add, err)) ||
           (status = og_graph_add_op(graphs[0], OP("Assign", VALUES(w, og_node_output(add, 0))),
                                     &assign, err)) ||
           (status = og_graph_add_op(graphs[0], OP("Reshape", VALUES(w, shape)), &reshape, err)) ||
           (status = og_value_insert_after(shape, reshape, 1, OP("Abs"), &made, err)) ||
           (status = og_node_set_attrs(reshape, &(og_attr)OG_INT_ATTR("allowzero", 1), 1, err)) ||
           (status = og_graph_add_output(graphs[0], og_node_output(reshape, 0), err)) ||
           (status = og_node_add_control(reshape, add, err)) ||
           (status = og_graph_clone(graphs[0], &graphs[1], err)) ||
           (status = og_graph_extract(graphs[0], &w, 1, &made, 1, &graphs[2], err)) ||
           (status = og_graph_equal(graphs[0], graphs[1], OG_COMPARE_ALL, &is_equal, err)) ||
           (status = og_session_open_graph(graphs[0], NULL, session, err)));
    return status;
}

TEST(each_allocation_can_fail) {
    for (size_t failing = 1;; failing++) {
        ledger book = {0};
        og_context *context = NULL;
        og_graph *graphs[3] = {0};
        og_session *session = NULL;
        assert_ok(ledger_context(&book, 1, &context, &last_error));
        book.failing_request = book.requests + failing;
        const og_status status = live_a_life(context, graphs, &session);
        assert_int_equal(status, book.requests >= book.failing_request ? OG_NO_MEMORY : OG_OK);
        if (graphs[0] != NULL)
            assert_ok(og_graph_validate(graphs[0], &last_error));
        og_session_close(session);
        for (size_t i = 0; i < COUNT_OF(graphs); i++)
            og_graph_destroy(graphs[i]);
        og_context_destroy(context);
        assert_int_equal(book.live_bytes, 0);
        if (status == OG_OK)
            return;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(producers_and_consumers_come_with_their_ports),
        cmocka_unit_test(inputs_can_be_swapped_reconnected_added_and_dropped),
        cmocka_unit_test(an_edit_that_breaks_something_later_is_refused),
        cmocka_unit_test(replacing_uses_can_wrap_a_value_and_keeps_an_outputs_name),
        cmocka_unit_test(an_output_without_a_name_still_goes_by_its_old_uid),
        cmocka_unit_test(inserting_after_changes_one_input_alone),
        cmocka_unit_test(inserting_before_keeps_the_value_and_its_slot),
        cmocka_unit_test(an_output_can_pass_to_another_producer),
        cmocka_unit_test(a_batch_is_one_change),
        cmocka_unit_test(control_edges_order_nodes_and_keep_them),
        cmocka_unit_test(a_clone_is_equal_and_independent),
        cmocka_unit_test(extracting_takes_what_lies_between),
        cmocka_unit_test(extracting_keeps_types_and_can_cut_one_of_two_results),
        cmocka_unit_test(a_long_chain_is_built_backwards_edited_and_visited),
        cmocka_unit_test(each_allocation_can_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Views through the C API, of what only it can build. */
#include "building.h"
#include "ledger.h"
#include "survive.h"

static const og_view_format formats[] = {OG_VIEW_TEXT, OG_VIEW_ONNX, OG_VIEW_ONNX_JSON,
                                         OG_VIEW_DOT};

#define OPTIONS(...) (&(og_view_options){sizeof(og_view_options), __VA_ARGS__})

static char *graph_view(const og_graph *graph, const og_view_options *options) {
    void *bytes = NULL;
    size_t size = 0;
    assert_ok(og_graph_view_memory(graph, options, &bytes, &size, &last_error));
    return bytes;
}

static char *run_view(runner r, const og_view_options *options) {
    void *bytes = NULL;
    size_t size = 0;
    assert_ok(og_run_view_memory(r.run, options, &bytes, &size, &last_error));
    return bytes;
}

/* Frees the view. */
static void assert_says(char *view, const char *part) {
    if (strstr(view, part) == NULL)
        fail_now("'%s' is not in:\n%s", part, view);
    og_bytes_free(view);
}

TEST(control_edges_are_drawn_before_and_after_compiling) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(2));
    og_node *first = new_node(graph, OP("Neg", VALUES(x), .has_id = true, .id = 4, .name = "a"));
    og_node *then = new_node(graph, OP("Relu", VALUES(x), .name = "b"));
    assert_ok(og_node_add_control(first, then, &last_error));
    add_output(graph, og_node_output(then, 0));
    runner r = start_runner(graph, NULL);
    bind_value(r, x, (float[]){1, 2});
    assert_says(graph_view(graph, NULL), "Relu(x)  # b; after: a (id 4)\n");
    assert_says(run_view(r, NULL), "Relu(x)  # b; after: a (id 4)\n");
    assert_says(graph_view(graph, OPTIONS(OG_VIEW_DOT)), "g0n0 -> g0n1 [style=dashed");
    assert_says(run_view(r, OPTIONS(OG_VIEW_DOT)), "g0n0 -> g0n1 [style=dashed");
    assert_says(graph_view(graph, OPTIONS(OG_VIEW_ONNX_JSON)), "\"a (id 4)\"");
    assert_says(run_view(r, OPTIONS(OG_VIEW_ONNX_JSON)), "\"a (id 4)\"");
    stop_runner(r);
    og_graph_destroy(graph);
}

static void count_warning(void *count, const char *message) {
    *(int *)count += strstr(message, "Assign") != NULL;
}

TEST(a_write_is_shown_but_not_done) {
    og_graph *graph = new_graph();
    og_value *total = new_value(
        graph, DESC(.name = "state", .role = OG_ROLE_VARIABLE, .dtype = OG_F32, DESC_SHAPE(2)));
    add_output(graph,
               apply(graph, OP("Assign", VALUES(total, apply(graph, OP("Neg", VALUES(total)))))));
    runner r = start_runner(graph, NULL);
    float elements[] = {1, 2};
    bind_value(r, total, elements);
    assert_says(graph_view(graph, NULL), "variable state: float32[2]\n");
    assert_says(run_view(r, NULL), " = Assign(state, ");
    int warnings = 0;
    og_bytes_free(
        run_view(r, OPTIONS(OG_VIEW_ONNX, .warn = count_warning, .warn_state = &warnings)));
    assert_int_equal(warnings, 1);
    assert_close(elements, (float[]){1, 2}, 2);
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(an_unfinished_graph_has_a_listing_and_a_drawing) {
    og_graph *graph = new_graph();
    assert_says(graph_view(graph, OPTIONS(OG_VIEW_DOT)), "digraph");
    char *listing = graph_view(graph, NULL);
    assert_string_equal(listing, "");
    og_bytes_free(listing);
    new_node(graph, OP("Relu", 1, .input_uids = (uint64_t[]){7}, .output_count = 1,
                       .output_uids = (uint64_t[]){8}));
    assert_says(graph_view(graph, NULL), "%8: ?[...] = Relu(%7)\n");
    assert_says(graph_view(graph, OPTIONS(OG_VIEW_DOT)), "Relu");
    assert_int_equal(og_graph_view(graph, OPTIONS(OG_VIEW_ONNX), "never.onnx", NULL),
                     OG_INVALID_GRAPH);
    og_graph_destroy(graph);
}

TEST(values_that_share_a_name_are_told_apart) {
    og_graph *graph = new_graph();
    og_value *a = new_value(graph, DESC(.name = "x", .has_uid = true, .uid = 1,
                                        .role = OG_ROLE_INPUT, .dtype = OG_F32));
    og_value *b = new_value(graph, DESC(.name = "x", .has_uid = true, .uid = 2,
                                        .role = OG_ROLE_INPUT, .dtype = OG_F32));
    apply(graph, OP("Sub", VALUES(b, a)));
    assert_says(graph_view(graph, NULL), "Sub(x%2, x)");
    og_graph_destroy(graph);
}

TEST(bad_arguments_are_refused) {
    og_graph *graph = new_graph();
    add_output(graph, apply(graph, OP("Neg", VALUES(new_input(graph, "x", SHAPE(2))))));
    runner r = start_runner(graph, NULL);
    og_error *err = &last_error;
    const og_status bad = OG_INVALID_ARGUMENT;
    assert_refused(og_graph_view(NULL, NULL, "never", err), bad, "NULL");
    assert_refused(og_graph_view(graph, NULL, NULL, err), bad, "path");
    assert_refused(og_run_view_memory(r.run, NULL, NULL, NULL, err), bad, "out_bytes");
    assert_refused(og_graph_view(graph, OPTIONS(9), "never", err), bad, "og_view_format");
    assert_refused(og_graph_view(graph, OPTIONS(.timed_executions = 1), "never", err), bad,
                   "times");
    assert_refused(og_run_view(r.run, NULL, "never", err), bad, "'x' is not bound");
    assert_refused(og_graph_view(graph, NULL, "no/folder", err), OG_IO_ERROR, "no/folder");
    stop_runner(r);
    og_graph_destroy(graph);
}

/* Enough to be folded, with copies, views, and weights that the compiler derives. */
static og_value *add_layers(og_graph *graph) {
    static const float zeros[400];
    og_value *input = new_input(graph, "x", SHAPE(20, 20)), *x = input;
    og_value *weights = new_constant(graph, TENSOR(OG_F32, SHAPE(20, 20), (void *)zeros));
    for (int i = 0; i < 12; i++) {
        x = apply(graph, OP("MatMul", VALUES(x, apply(graph, OP("Exp", VALUES(weights))))));
        x = apply(graph, OP("Softmax", VALUES(apply(graph, OP("Transpose", VALUES(x))))));
    }
    add_output(graph,
               apply(graph, OP("Concat", VALUES(x, input), OP_ATTRS(OG_INT_ATTR("axis", 0)))));
    return input;
}

static og_status try_view(const og_graph *graph, og_run *run, og_view_format format,
                          void **out_bytes, size_t *out_size) {
    return run != NULL
               ? og_run_view_memory(run, OPTIONS(format), out_bytes, out_size, &last_error)
               : og_graph_view_memory(graph, OPTIONS(format), out_bytes, out_size, &last_error);
}

static void fail_each_allocation(ledger *book, const og_graph *graph, og_run *run,
                                 og_view_format format) {
    void *expected = NULL, *bytes = NULL;
    size_t expected_size = 0, size = 0;
    assert_ok(try_view(graph, run, format, &expected, &expected_size));
    assert_non_null(memmem(expected, expected_size, "Block A2", 8));
    for (size_t nth = 1; book->failing_request <= book->requests; nth++) {
        book->failing_request = book->requests + nth;
        SURVIVE(try_view(graph, run, format, &bytes, &size));
        assert_int_equal(size, expected_size);
        assert_memory_equal(bytes, expected, size);
        og_bytes_free(bytes);
    }
    book->failing_request = 0;
    og_bytes_free(expected);
}

TEST(any_allocation_may_fail) {
    static float elements[400];
    ledger book = {0};
    og_context *context = NULL;
    og_graph *graph = NULL;
    assert_ok(ledger_context(&book, 1, &context, &last_error));
    assert_ok(og_graph_create(context, NULL, &graph, &last_error));
    const og_value *input = add_layers(graph);
    runner r = start_runner(graph, NULL);
    bind_value(r, input, elements);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        fail_each_allocation(&book, graph, NULL, formats[i]);
        fail_each_allocation(&book, graph, r.run, formats[i]);
    }
    stop_runner(r);
    og_graph_destroy(graph);
    og_context_destroy(context);
    assert_int_equal(book.live_bytes, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(control_edges_are_drawn_before_and_after_compiling),
        cmocka_unit_test(a_write_is_shown_but_not_done),
        cmocka_unit_test(an_unfinished_graph_has_a_listing_and_a_drawing),
        cmocka_unit_test(values_that_share_a_name_are_told_apart),
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* hipDNN's graphs where the command does not reach: buffers, callbacks, custom ops and memory. */
#include "building.h"
#include "ledger.h"

#include <stdio.h>

/* JSON, with single quotes for double ones. It lasts until the next call. */
static const char *json(const char *text) {
    static char copy[2048];
    snprintf(copy, sizeof copy, "%s", text);
    for (char *quote = copy; (quote = strchr(quote, '\'')) != NULL;)
        *quote = '"';
    return copy;
}

static og_graph *load(og_context *context, const char *text) {
    og_graph *graph = NULL;
    assert_ok(og_graph_load_memory(context, json(text), strlen(text), &graph, &last_error));
    return graph;
}

TEST(buffers_are_read_and_written_by_the_files_strides) {
    og_graph *graph =
        load(NULL,
             "{'io_data_type': 'float', 'tensors': [{'uid': -1, 'dims': [2, 3], 'strides': [1, 2]},"
             "{'uid': 0, 'dims': [2, 3], 'strides': [4, 1]}], 'nodes': [{'operation': 'neg',"
             "'type': 'PointwiseAttributes', 'in_0_tensor_uid': -1, 'out_0_tensor_uid': 0}]}");
    float x[] = {1, 4, 2, 5, 3, 6}, y[7] = {[3] = 9};
    const runner r = start_runner(graph, NULL);
    assert_string_equal(og_session_input(r.session, 0)->name, "-1");
    bind_value(r, og_graph_find_value(graph, (uint64_t)-1), x);
    bind_value(r, og_graph_find_value(graph, 0), y);
    execute(r);
    assert_close(y, (float[]){-1, -2, -3, 9, -4, -5, -6}, COUNT_OF(y));
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(results_get_hipdnns_strides) {
    og_graph *graph = new_graph();
    og_value *last = new_value(graph, DESC(OG_ROLE_INPUT, .dtype = OG_F32, DESC_SHAPE(2, 3, 4),
                                           .strides = (int64_t[]){12, 1, 3}));
    og_value *first = new_input(graph, "first", SHAPE(2, 3, 4));
    og_value *bias = new_input(graph, "bias", SHAPE(1, 3, 1));
    og_value *w = new_input(graph, "w", SHAPE(5, 3, 2));
    assert_strides(apply(graph, OP("hipdnn.ConvolutionFwd", VALUES(last, w))), SHAPE(15, 1, 5));
    assert_strides(apply(graph, OP("hipdnn.Pointwise", VALUES(bias, last),
                                   OP_ATTRS(OG_STRING_ATTR("operation", "add")))),
                   SHAPE(12, 1, 3));

    og_value *sum = new_value(graph, DESC(DESC_SHAPE(1, 3, 4)));
    new_node(graph, OP("hipdnn.Reduction", VALUES(first), OP_ATTRS(OG_STRING_ATTR("mode", "add")),
                       .output_count = 1, .outputs = &sum));
    assert_strides(sum, SHAPE(12, 1, 3));

    og_value *results[] = {new_value(graph, DESC(.dtype = OG_F8_E4M3)), new_value(graph, DESC())};
    new_node(graph,
             OP("hipdnn.BlockScaleQuantize", VALUES(first), .output_count = 2, .outputs = results,
                OP_ATTRS(OG_INT_ATTR("block_size", 2), OG_INT_ATTR("axis", 0),
                         OG_BOOL_ATTR("transpose", true))));
    assert_strides(results[0], SHAPE(1, 8, 2));
    assert_shape(results[1], SHAPE(1, 3, 4));
    og_graph_destroy(graph);
}

static void add_first_byte(void *state, const og_node *node, size_t count,
                           const void *const *inputs, void *output) {
    (void)state;
    const int64_t byte = og_node_find_attr(node, "data")->value.ints.data[0];
    for (size_t i = 0; i < count; i++)
        ((float *)output)[i] = ((const float *)inputs[0])[i] + (float)byte;
}

#define OPAQUE(id, output_length)                                                                  \
    "{'io_data_type': 'float', 'tensors': [{'uid': 1, 'dims': [2]}, {'uid': 2, 'dims': "           \
    "[" output_length "]}], 'nodes': [{'type': 'CustomOpAttributes', 'custom_op_id': '" id "', "   \
    "'data': [7], 'input_tensor_uids': [1], 'output_tensor_uids': [2]}]}"

static void assert_does_not_open(og_context *context, const char *text, og_status status,
                                 const char *words) {
    og_graph *graph = load(context, text);
    og_session *session = NULL;
    assert_refused(og_session_open_graph(graph, NULL, &session, &last_error), status, words);
    og_graph_destroy(graph);
}

TEST(a_custom_node_runs_as_the_op_that_is_registered_under_its_id) {
    og_context *context = NULL;
    assert_ok(og_context_create(NULL, &context, &last_error));
    assert_does_not_open(context, OPAQUE("Relu", "2"), OG_UNSUPPORTED, "no custom op 'Relu'");
    assert_does_not_open(context, OPAQUE("my.Add", "2"), OG_UNSUPPORTED, "no custom op 'my.Add'");

    const og_attr_schema data = {sizeof data, "data", OG_KIND_INTS};
    og_custom_op op = {sizeof op, "my.Deaf", .min_inputs = 1, .fusion = OG_FUSION_ELEMENTWISE,
                       .map = add_first_byte};
    assert_ok(og_register_op(context, &op, &last_error));
    op.kind = "my.Add";
    op.attr_count = 1;
    op.attrs = &data;
    assert_ok(og_register_op(context, &op, &last_error));
    assert_does_not_open(context, OPAQUE("my.Deaf", "2"), OG_UNSUPPORTED, "no attribute 'data'");
    assert_does_not_open(context, OPAQUE("my.Add", "3"), OG_INVALID_GRAPH, "gives float32 [2]");

    og_graph *graph = load(context, OPAQUE("my.Add", "2"));
    const runner r = start_runner(graph, NULL);
    float x[] = {1, 2};
    bind_value(r, og_graph_find_value(graph, 1), x);
    assert_close(execute(r), (float[]){8, 9}, 2);
    stop_runner(r);
    og_graph_destroy(graph);
    og_context_destroy(context);
}

static const char attention[] =
    "{'io_data_type': 'float', 'tensors': [{'uid': 1, 'dims': [1, 1, 3, 4]}, {'uid': 2}], 'nodes':"
    "[{'type': 'SdpaAttributes', 'q_tensor_uid': 1, 'k_tensor_uid': 1, 'v_tensor_uid': 1,"
    "'o_tensor_uid': 2, 'left_bound': 1}]}";

static void count_warning(void *count, const char *message) {
    assert_non_null(strstr(message, "hipdnn.Sdpa"));
    ++*(int *)count;
}

static void count_logged_warning(void *count, og_log_level level, const char *message) {
    assert_int_equal(level, OG_LOG_WARNING);
    count_warning(count, message);
}

TEST(warnings_go_to_the_log_unless_the_load_takes_them) {
    int logged = 0, taken = 0;
    const og_context_options setting = {sizeof setting, .log = count_logged_warning,
                                        .log_state = &logged};
    const og_load_options options = {sizeof options, .warn = count_warning, .warn_state = &taken};
    og_context *context = NULL;
    assert_ok(og_context_create(&setting, &context, &last_error));
    const char *text = json(attention);
    for (int takes = 0; takes < 2; takes++) {
        og_graph *graph = NULL;
        assert_ok(og_graph_load_memory_with(context, text, strlen(text), takes ? &options : NULL,
                                            &graph, &last_error));
        og_graph_destroy(graph);
        assert_int_equal(logged, 2);
        assert_int_equal(taken, 2 * takes);
    }
    og_context_destroy(context);
}

TEST(load_options_reach_graphs_and_sessions) {
    int warnings = 0;
    og_load_options options = {sizeof options, .warn = count_warning, .warn_state = &warnings};
    const og_session_options session_options = {sizeof session_options, .load = &options};
    const char *text = json(attention);
    og_session *session = NULL;
    assert_ok(
        og_session_open_memory(NULL, text, strlen(text), &session_options, &session, &last_error));
    og_session_close(session);
    assert_int_equal(warnings, 2);

    og_graph *graph = NULL;
    og_node *node = NULL;
    options.attention_scale = OG_ATTENTION_SCALE_ONE;
    options.left_bound = OG_LEFT_BOUND_INCLUSIVE;
    assert_ok(og_graph_load_memory_with(NULL, text, strlen(text), &options, &graph, &last_error));
    assert_int_equal(warnings, 2);
    og_graph_nodes(graph, &node, 1);
    assert_true(og_node_find_attr(node, "attn_scale_value")->value.f == 1);
    assert_true(og_node_find_attr(node, "left_bound_inclusive")->value.b);
    og_graph_destroy(graph);

    options.left_bound = 3;
    assert_refused(
        og_graph_load_memory_with(NULL, text, strlen(text), &options, &graph, &last_error),
        OG_INVALID_ARGUMENT, "og_left_bound");
}

/* An op of ONNX's is added, so that saving translates. */
static og_status load_and_save(og_context *context) {
    og_graph *graph = NULL;
    void *bytes = NULL;
    size_t size = 0;
    og_status status =
        og_graph_load_memory(context, json(attention), strlen(attention), &graph, NULL);
    og_node *node = NULL;
    if (status == OG_OK)
        status = og_graph_add_op(graph, OP("Softmax", VALUES(og_graph_find_value(graph, 2))), &node,
                                 NULL);
    if (status == OG_OK)
        status = og_graph_add_output(graph, og_node_output(node, 0), NULL);
    if (status == OG_OK)
        status = og_graph_save_memory(graph, OG_FORMAT_HIPDNN, &bytes, &size, NULL);
    if (status == OG_OK)
        assert_non_null(strstr(bytes, "ReductionAttributes"));
    og_bytes_free(bytes);
    og_graph_destroy(graph);
    return status;
}

TEST(any_allocation_may_fail) {
    ledger book = {0};
    og_context *context = NULL;
    assert_ok(ledger_context(&book, 1, &context, &last_error));
    const size_t held = book.live_bytes;
    og_status status = OG_NO_MEMORY;
    for (size_t failing = 1; status == OG_NO_MEMORY; failing++) {
        book.failing_request = book.requests + failing;
        status = load_and_save(context);
        assert_int_equal(book.live_bytes, held);
    }
    assert_int_equal(status, OG_OK);
    og_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffers_are_read_and_written_by_the_files_strides),
        cmocka_unit_test(results_get_hipdnns_strides),
        cmocka_unit_test(a_custom_node_runs_as_the_op_that_is_registered_under_its_id),
        cmocka_unit_test(warnings_go_to_the_log_unless_the_load_takes_them),
        cmocka_unit_test(load_options_reach_graphs_and_sessions),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

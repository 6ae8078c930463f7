/* oneDNN's JSON through the C API: what the command cannot show. */
#include "check.h"
#include "ledger.h"
#include "opgraph/opgraph.h"

#include <string.h>
#include <unistd.h>

#define TENSOR(id, stride)                                                                         \
    "{\"id\": " #id ", \"dtype\": \"f32\", \"shape\": [2, 2], \"stride\": " stride                 \
    ", \"layout_type\": \"strided\"}"

static const char text[] =
    "{\"fpmath_mode\": \"bf16\", \"graph\": [{\"id\": 5, \"name\": \"limit\", \"kind\": \"Clamp\","
    " \"attrs\": {\"min\": {\"type\": \"f32\", \"value\": 0}, \"max\": {\"type\": \"f32\", "
    "\"value\": inf}},"
    " \"inputs\": [" TENSOR(1, "[1, 4]") "], \"outputs\": [" TENSOR(2, "[1, 2]") "]}]}";

static og_graph *load(og_context *context) {
    og_graph *graph = NULL;
    assert_ok(og_graph_load_memory(context, text, strlen(text), &graph, &last_error));
    return graph;
}

TEST(ports_have_the_strides_of_the_file) {
    og_graph *graph = load(NULL);
    og_session *session = NULL;
    assert_ok(og_session_open_graph(graph, NULL, &session, &last_error));
    assert_memory_equal(og_session_input(session, 0)->strides, ((int64_t[]){1, 4}), 16);
    assert_memory_equal(og_session_output(session, 0)->strides, ((int64_t[]){1, 2}), 16);
    og_session_close(session);
    og_graph_destroy(graph);
}

/* Adds a plain op that has a weight, so that export has to translate. */
static void add_weighted_op(og_graph *graph) {
    const og_tensor weight = {sizeof weight, OG_F32, 1, (int64_t[]){2}, .data = (float[]){3, 4}};
    og_value *inputs[] = {og_graph_find_value(graph, 2), NULL};
    og_node *node = NULL;
    assert_ok(og_graph_add_constant(graph, "w", &weight, &inputs[1], &last_error));
    assert_ok(og_graph_add_op(graph, &(og_op_desc){sizeof(og_op_desc), "Mul", 2, inputs}, &node,
                              &last_error));
    assert_ok(og_graph_add_output(graph, og_node_output(node, 0), &last_error));
}

TEST(memory_takes_a_graph_only_without_weights) {
    og_graph *graph = load(NULL), *again = NULL;
    void *bytes = NULL;
    size_t size = 0;
    bool is_equal = false;
    assert_ok(og_graph_save_memory(graph, OG_FORMAT_ONEDNN, &bytes, &size, &last_error));
    assert_ok(og_graph_load_memory(NULL, bytes, size, &again, &last_error));
    assert_ok(og_graph_equal(graph, again, OG_COMPARE_ALL, &is_equal, &last_error));
    assert_true(is_equal);
    og_bytes_free(bytes);
    add_weighted_op(graph);
    assert_int_equal(og_graph_save_memory(graph, OG_FORMAT_ONEDNN, &bytes, &size, &last_error),
                     OG_UNSUPPORTED);
    assert_non_null(strstr(last_error.message, "weights"));
    og_graph_destroy(again);
    og_graph_destroy(graph);
}

static void assert_keeps_the_clamp(const og_graph *graph) {
    const og_node *clamp = og_graph_find_node(graph, 5);
    og_node_info info = {sizeof info};
    assert_non_null(clamp);
    og_node_get_info(clamp, &info);
    assert_string_equal(info.kind, "onednn.Clamp");
    assert_string_equal(info.name, "limit");
    assert_ptr_equal(og_node_output(clamp, 0), og_graph_find_value(graph, 2));
    assert_int_equal(og_graph_outputs(graph, NULL, 0), 2);
}

TEST(a_mixed_graph_keeps_its_own_ops_whichever_allocation_fails) {
    static const char path[] = "mixed.onednn.json";
    ledger book = {0};
    og_context *context = NULL;
    assert_ok(ledger_context(&book, 1, &context, &last_error));
    og_graph *graph = load(context), *again = NULL;
    add_weighted_op(graph);
    og_status status = OG_NO_MEMORY;
    for (size_t failing = 1; status == OG_NO_MEMORY; failing++) {
        book.failing_request = book.requests + failing;
        status = og_graph_save(graph, path, OG_FORMAT_ONEDNN, &last_error);
        if (status == OG_OK)
            status = og_graph_load(context, path, &again, &last_error);
    }
    assert_ok(status);
    assert_keeps_the_clamp(again);
    og_graph_destroy(again);
    og_graph_destroy(graph);
    og_context_destroy(context);
    assert_int_equal(book.live_bytes, 0);
    assert_int_equal(unlink(path), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ports_have_the_strides_of_the_file),
        cmocka_unit_test(memory_takes_a_graph_only_without_weights),
        cmocka_unit_test(a_mixed_graph_keeps_its_own_ops_whichever_allocation_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The ONNX models of write_models.py, lowered and lifted. */
#include "descriptor/shorthands.h"

static og_graph *load(const char *path) {
    og_graph *graph = NULL;
    assert_ok(og_graph_load(bench.context, path, &graph, &last_error));
    return graph;
}

TEST(each_comes_back_as_it_was) {
    const char *const paths[] = {"affine.onnx",   "square.onnx",  "passthrough.onnx",
                                 "lookup.onnx",   "reshape.onnx", "network.onnx",
                                 "external.onnx", "branches.onnx"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        og_graph *graph = load(paths[i]);
        assert_survives(graph);
        og_graph_destroy(graph);
    }
}

TEST(branches_and_defaults_run_once_only_the_lifted_graph_is_left) {
    og_graph *graph = load("branches.onnx");
    const og_descriptor *descriptor = lower(graph, false);
    og_graph_destroy(graph);
    graph = lift(descriptor);
    destroy_kept();
    bool outer = true, inner = true;
    const runner r = start_runner(graph, NULL);
    bind_value(r, og_graph_find_named_value(graph, "outer"), &outer);
    bind_value(r, og_graph_find_named_value(graph, "inner"), &inner);
    float z[] = {10, 20};
    bind_value(r, og_graph_find_named_value(graph, "z"), z);
    assert_close(execute(r), (float[]){11, 22}, 2);
    inner = false;
    assert_close(execute(r), (float[]){7, 8}, 2);
    outer = false;
    assert_refused(og_run_execute(r.run, &last_error), OG_INVALID_GRAPH, "(Add)");
    stop_runner(r);
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BENCH_TEST(each_comes_back_as_it_was),
        BENCH_TEST(branches_and_defaults_run_once_only_the_lifted_graph_is_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

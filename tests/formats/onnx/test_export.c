/* What only the C API can ask of the export: custom ops, variables, default types, and failures. */
#include "formats/native/sample.h"
#include "formats/onnx/export/export.h"
#include "survive.h"

/* Last, since it declares a `context`. */
#include "api/custom.h"

#include <sys/stat.h>

typedef struct warnings {
    int count;
    char all[4096];
} warnings;

static void note_warning(void *state, const char *message) {
    warnings *noted = state;
    const size_t used = strlen(noted->all);
    snprintf(noted->all + used, sizeof noted->all - used, "%s\n", message);
    noted->count++;
}

static saved export_noting(const og_graph *graph, warnings *noted) {
    saved to = {0};
    const og_save_options options = {sizeof options, false, note_warning, noted};
    assert_ok(og_graph_save_memory_with(graph, OG_FORMAT_ONNX, &options, (void **)&to.bytes,
                                        &to.size, &last_error));
    return to;
}

static const char *kind_of_producer(const og_graph *graph, size_t output) {
    return graph->outputs.items[output]->use.value->producer->op->name;
}

/* Gives the first output's first row. */
static void run_sample(const og_graph *graph, float *counter, float out_row[WIDTH]) {
    float x[] = {1, 0, 0, 0, 1, 0}, fixed = 2;
    bool flag = true;
    const runner r = start_runner(graph, NULL);
    const og_tensor *tensors[] = {TENSOR(OG_F32, SHAPE(2, 3), x),
                                  &(og_tensor){sizeof(og_tensor), OG_F32, .data = counter},
                                  &(og_tensor){sizeof(og_tensor), OG_BOOL, .data = &flag},
                                  &(og_tensor){sizeof(og_tensor), OG_F32, .data = &fixed}};
    const char *const names[] = {"x", "counter", "flag", "fixed"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_ok(og_run_bind_input(r.run, names[i], tensors[i], &last_error));
    memcpy(out_row, execute(r), WIDTH * sizeof(float));
    stop_runner(r);
}

TEST(opaque_nodes_are_named_in_warnings_and_come_back) {
    og_context *own = sample_context();
    og_graph *sample = new_sample(own);
    warnings noted = {0};
    const saved bytes = export_noting(sample, &noted);
    assert_int_equal(noted.count, 2);
    assert_non_null(strstr(noted.all, "(test.Notes) is written as an opaque node"));
    assert_non_null(strstr(noted.all, "ONNX cannot write to a variable"));

    og_graph *loaded = load(own, bytes), *unknown = NULL;
    float counter = 5, row[WIDTH];
    run_sample(loaded, &counter, row);
    assert_true(counter == 7);
    for (int i = 0; i < WIDTH; i++)
        assert_true(row[i] == -fminf(sample_weight(0, i) + (float)i / 4, 30));
    assert_non_null(og_graph_find_named_value(loaded, "caf%E9 %ED%A0%80"));
    assert_refused(og_graph_load_memory(NULL, bytes.bytes, bytes.size, &unknown, &last_error),
                   OG_UNSUPPORTED, "opgraph.test.Notes");
    og_bytes_free(bytes.bytes);
    og_graph_destroy(loaded);
    og_graph_destroy(sample);
    og_context_destroy(own);
}

REWRITE(square) {
    og_value *x = og_node_input(node, 0);
    outputs[0] = emit(rewriter, OP("Mul", VALUES(x, x)));
    return OG_OK;
}

TEST(a_custom_op_with_an_expansion_runs_where_it_is_unknown) {
    add_kind(CUSTOM("my-square", 1, .expand = square));
    og_graph *graph = unary_graph("my-square");
    warnings noted = {0};
    const saved bytes = export_noting(graph, &noted);
    og_graph *here = load(context, bytes), *elsewhere = load(NULL, bytes);
    assert_int_equal(noted.count, 0);
    assert_string_equal(kind_of_producer(here, 0), "my-square");
    assert_string_equal(kind_of_producer(elsewhere, 0), "Mul");
    assert_computes(elsewhere, (float[]){1, -2, 3}, FLOATS(1, 4, 9));
    og_bytes_free(bytes.bytes);
    og_graph_destroy(here);
    og_graph_destroy(elsewhere);
    og_graph_destroy(graph);
}

TEST(default_types_become_casts) {
    og_graph *graph = graph_in(NULL, (og_graph_options){.compute_dtype = OG_F32,
                                                        .intermediate_dtype = OG_F16,
                                                        .io_dtype = OG_F32});
    og_value *x = new_input(graph, "x", SHAPE(1));
    add_output(graph, apply(graph, OP("Neg", VALUES(apply(graph, OP("Abs", VALUES(x)))))));
    og_graph *loaded = NULL;
    const saved bytes = save(graph, OG_FORMAT_ONNX);
    loaded = load(NULL, bytes);
    assert_computes(loaded, (float[]){2049}, FLOATS(-2048));
    og_bytes_free(bytes.bytes);
    og_graph_destroy(loaded);
    og_graph_destroy(graph);
}

TEST(equal_names_are_told_apart_and_a_subgraph_may_be_shared) {
    og_graph *graph = new_graph(), *branch = new_branch(NULL, "Neg");
    og_value *x = new_input(graph, "x", SHAPE(2));
    og_value *yes = new_constant(graph, &(og_tensor){sizeof(og_tensor), OG_BOOL, .data = "\1"});
    for (int i = 0; i < 3; i++) {
        og_value *next = new_value(graph, DESC(.name = "x", .rank = OG_UNKNOWN));
        new_node(graph, OP("If", VALUES(yes, x), .output_count = 1, .outputs = &next,
                           .capture_count = 1, .name = "same",
                           OP_ATTRS(OG_GRAPH_ATTR("then_branch", branch),
                                    OG_GRAPH_ATTR("else_branch", branch))));
        x = next;
    }
    add_output(graph, x);
    const saved bytes = save(graph, OG_FORMAT_ONNX);
    og_graph *loaded = load(NULL, bytes);
    assert_computes(loaded, (float[]){1, -2}, FLOATS(-1, 2));
    assert_string_equal(loaded->last->name, "same_2");
    og_bytes_free(bytes.bytes);
    og_graph_destroy(loaded);
    og_graph_destroy(branch);
    og_graph_destroy(graph);
}

static og_graph *new_product(float weight) {
    static float weights[3][WIDTH];
    for (int i = 0; i < 3 * WIDTH; i++)
        weights[i / WIDTH][i % WIDTH] = weight;
    og_graph *graph = new_graph();
    og_value *w = new_constant(graph, TENSOR(OG_F32, SHAPE(3, WIDTH), weights));
    og_value *y = apply(graph, OP("MatMul", VALUES(new_input(graph, "x", SHAPE(3)), w)));
    add_output(graph, apply(graph, OP("ReduceMax", VALUES(y))));
    return graph;
}

/* As if protobuf could hold only that many bytes. */
static og_status save_product(float weight, const char *path, size_t most_bytes) {
    og_graph *graph = new_product(weight);
    og_arena arena = {graph->arena->allocator};
    og_exporter e;
    og_export_begin(&e, &arena, graph, &(og_export_options){0}, &last_error);
    OG_FOR_NODES (node, graph) {
        og_export_node(&e, &e.document.graph, node);
    }
    assert_ok(og_export_end(&e));
    e.document.most_bytes = most_bytes;
    const og_status status =
        og_document_write(&e.document, OG_FORMAT_ONNX, &(og_target){path}, &last_error);
    og_arena_release(&arena);
    og_graph_destroy(graph);
    return status;
}

static void assert_product(const char *path, float expected) {
    og_graph *loaded = load_file(NULL, path);
    assert_computes(loaded, (float[]){1, 2, 3}, 1, &expected);
    og_graph_destroy(loaded);
}

TEST(a_side_file_is_replaced_together_with_its_model) {
    for (int weight = 1; weight <= 2; weight++) {
        assert_ok(save_product((float)weight, "m.onnx", 1000));
        assert_int_equal(count_files(), 2);
        assert_product("m.onnx", 6 * (float)weight);
    }
    assert_int_equal(mkdir("folder.onnx", 0700), 0);
    assert_refused(save_product(3, "folder.onnx", 1000), OG_IO_ERROR, "cannot write");
    assert_int_equal(count_files(), 3);
    assert_ok(save_product(3, "m.onnx", 10000));
    assert_int_equal(count_files(), 2);
    assert_product("m.onnx", 18);
}

TEST(only_onnx_is_optimized) {
    og_graph *graph = new_product(1);
    saved to;
    assert_refused(og_graph_save_memory_with(graph, OG_FORMAT_OG,
                                             &(og_save_options){sizeof(og_save_options), true},
                                             (void **)&to.bytes, &to.size, &last_error),
                   OG_INVALID_ARGUMENT, "only ONNX");
    og_graph_destroy(graph);
}

/* The sample, with composites that become functions. */
static og_graph *new_layered_sample(void) {
    og_graph *graph = new_sample(context);
    og_value *q = new_input(graph, "q", SHAPE(1, 2, 4, 8));
    og_value *open = new_value(graph, DESC(OG_ROLE_INPUT, .dtype = OG_F32, DESC_SHAPE(1, 2, -1, 8),
                                           .dim_names = (const char *[]){NULL, NULL, "n", NULL}));
    for (int i = 0; i < 6; i++)
        q = apply(graph,
                  OP("ScaledDotProductAttention", VALUES(q, i % 2 ? q : open, i % 2 ? q : open),
                     OP_ATTRS(OG_FLOAT_ATTR("scale", i), OG_BOOL_ATTR("is_causal", true))));
    add_output(graph, q);
    return graph;
}

TEST(each_allocation_may_fail) {
    assert_ok(register_notes(context));
    og_graph *graph = new_layered_sample();
    for (int mode = 0; mode < 3; mode++) {
        const og_save_options options = {sizeof options, mode == 1};
        const og_format format = mode == 2 ? OG_FORMAT_ONNX_JSON : OG_FORMAT_ONNX;
        for (size_t failing = 1; failing == 1 || book.requests >= failing - 1; failing++) {
            saved to;
            og_graph *loaded = NULL;
            book.requests = 0;
            book.failing_request = failing;
            SURVIVE(og_graph_save_memory_with(graph, format, &options, (void **)&to.bytes, &to.size,
                                              &last_error));
            if (mode == 0)
                SURVIVE(og_graph_load_memory(context, to.bytes, to.size, &loaded, &last_error));
            og_graph_destroy(loaded);
            og_bytes_free(to.bytes);
        }
    }
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opaque_nodes_are_named_in_warnings_and_come_back),
        IN_CONTEXT(a_custom_op_with_an_expansion_runs_where_it_is_unknown),
        cmocka_unit_test(default_types_become_casts),
        cmocka_unit_test(equal_names_are_told_apart_and_a_subgraph_may_be_shared),
        IN_FOLDER(a_side_file_is_replaced_together_with_its_model),
        cmocka_unit_test(only_onnx_is_optimized),
        IN_CONTEXT(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

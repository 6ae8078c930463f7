/* Files of each format version, which every later build must open. They are never made again. */
#include "sample.h"

static const char *const fixtures[] = {FIXTURES "/1.0.og", FIXTURES "/1.0.json"};

static og_value_desc desc_of(const og_graph *graph, uint64_t uid) {
    og_value_desc desc = {sizeof desc};
    assert_ok(og_value_get_desc(og_graph_find_value(graph, uid), &desc, &last_error));
    return desc;
}

static void check_values(const og_graph *graph) {
    const uint64_t input_uids[] = {X, COUNTER, BIAS, FLAG, FIXED, OPEN};
    const og_role roles[] = {OG_ROLE_INPUT, OG_ROLE_VARIABLE, OG_ROLE_INPUT,
                             OG_ROLE_INPUT, OG_ROLE_CONSTANT, OG_ROLE_INPUT};
    og_value *inputs[COUNT_OF(input_uids)];
    assert_int_equal(og_graph_inputs(graph, inputs, COUNT_OF(inputs)), COUNT_OF(inputs));
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        assert_int_equal(info_of(inputs[i]).uid, input_uids[i]);
        assert_int_equal(info_of(inputs[i]).role, roles[i]);
    }
    assert_int_equal(desc_of(graph, X).dtype, OG_DTYPE_UNSET);
    assert_strides(inputs[0], SHAPE(1, 2));
    assert_true(desc_of(graph, FLAG).is_by_value);
    assert_null(desc_of(graph, FIXED).data);
    assert_string_equal(info_of(inputs[5]).name, BROKEN_NAME);
    assert_string_equal(info_of(inputs[5]).dim_names[0], "batch");
    assert_null(info_of(inputs[5]).dim_names[1]);
    assert_int_equal(og_fallback_of(inputs[5])->type.dims[1], 2);
    assert_string_equal(desc_of(graph, PRODUCT).name, "product");
    assert_int_equal((uintptr_t)desc_of(graph, UINT64_MAX).data % 64, 0);
    assert_memory_equal(desc_of(graph, OG_FIRST_ASSIGNED_UID).data, odd_halves, sizeof odd_halves);
    assert_memory_equal(desc_of(graph, OG_FIRST_ASSIGNED_UID + 2).data, odd_floats,
                        sizeof odd_floats);
}

static void check_notes(const og_node *notes) {
    size_t count;
    og_node_attrs(notes, &count);
    assert_int_equal(count, 11);
    assert_null(og_node_find_attr(notes, "unset"));
    assert_null(og_node_find_attr(notes, "private"));
    assert_string_equal(node_info(notes).name, AWKWARD_NAME);
    assert_false(og_node_find_attr(notes, "bool")->value.b);
    assert_true(og_node_find_attr(notes, "int")->value.i == INT64_MIN);
    assert_true(og_node_find_attr(notes, "float")->value.f == 0.1);
    assert_memory_equal(og_node_find_attr(notes, "floats")->value.floats.data, odd_doubles,
                        sizeof odd_doubles);
    assert_string_equal(og_node_find_attr(notes, "strings")->value.strings.data[1], BROKEN_NAME);
    og_graph_options inner = {sizeof inner};
    og_graph_get_options(og_node_find_attr(notes, "graph")->value.graph, &inner);
    assert_string_equal(inner.name, "inner");
    assert_true(inner.compute_dtype == OG_F64 && inner.intermediate_dtype == OG_BF16 &&
                inner.io_dtype == OG_F16);
    assert_true(inner.has_preferred_engine && inner.preferred_engine == 0 && inner.override_shapes);
}

static void check_nodes(const og_graph *graph) {
    const char *const kinds[] = {"MatMul",     "Add", "Clip",  "If", "LayerNormalization",
                                 "test.Notes", "Add", "Assign"};
    og_node *nodes[COUNT_OF(kinds)], *earlier[2];
    assert_int_equal(og_graph_nodes(graph, nodes, COUNT_OF(nodes)), COUNT_OF(nodes));
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        assert_string_equal(node_info(nodes[i]).kind, kinds[i]);
    assert_ptr_equal(og_graph_find_node(graph, UINT64_MAX), nodes[0]);
    assert_ptr_equal(og_graph_find_node(graph, 0), nodes[5]);
    assert_false(node_info(nodes[1]).has_id);
    assert_int_equal(node_info(nodes[0]).compute_dtype, OG_F64);
    assert_true(og_node_input(nodes[2], 1) == NULL && og_node_input(nodes[2], 2) != NULL);
    assert_int_equal(node_info(nodes[3]).capture_count, 1);
    assert_true(og_node_output(nodes[4], 1) == NULL && og_node_output(nodes[4], 2) != NULL);
    assert_int_equal(og_node_controls(nodes[7], earlier, 2), 2);
    assert_true(earlier[0] == nodes[0] && earlier[1] == nodes[5]);
    check_notes(nodes[5]);
    og_output_desc output = {sizeof output};
    assert_true(og_graph_get_output(graph, 0, &output));
    assert_string_equal(output.name, "y");
    assert_string_equal(output.dim_names[0], "rows");
    assert_int_equal(og_graph_outputs(graph, NULL, 0), 3);
}

static void check_results(const og_graph *graph, const char *engine, bool flag) {
    float by_columns[] = {1, -1, 2, 0, 3, 0.5F}, counter = 4, fixed = 1.5F, expected[2][WIDTH];
    for (int column = 0; column < WIDTH; column++) {
        const float sums[] = {1 + 2 * 2 + 3 * 3, -1 + 3 * 0.5F};
        for (int row = 0; row < 2; row++) {
            const float v = fminf(sums[row] * (float)(column % 7 - 3) + (float)column / 4, 30);
            expected[row][column] = flag ? -v : fabsf(v);
        }
    }
    const runner r = start_runner(graph, engine);
    bind_value(r, og_graph_find_value(graph, X), by_columns);
    bind_value(r, og_graph_find_value(graph, COUNTER), &counter);
    bind_value(r, og_graph_find_value(graph, FIXED), &fixed);
    bind_value(r, og_graph_find_value(graph, FLAG), &flag);
    assert_close(execute(r), &expected[0][0], sizeof expected / sizeof(float));
    assert_true(counter == 5.5F);
    stop_runner(r);
}

TEST(each_fixture_holds_the_sample_and_runs) {
    og_context *context = sample_context();
    og_graph *sample = new_sample(context);
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        og_graph *graph = load_file(context, fixtures[i]);
        check_values(graph);
        check_nodes(graph);
        assert_true(graphs_equal(graph, sample, OG_COMPARE_ALL));
        check_results(graph, "cpu", true);
        check_results(graph, "reference", false);
        og_graph_destroy(graph);
    }
    og_graph_destroy(sample);
    og_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_fixture_holds_the_sample_and_runs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

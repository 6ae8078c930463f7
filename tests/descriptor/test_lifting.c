/* What survives lowering and lifting. The first five tests are hipDNN's cases. */
#include "descriptor/samples.h"

/* Takes over the graph. */
static og_graph *round_trip(og_graph *graph) {
    const og_descriptor *descriptor = lower(graph, true);
    og_graph_destroy(graph);
    return lift(descriptor);
}

static og_graph_options options_of(const og_graph *graph) {
    og_graph_options options = {sizeof options};
    og_graph_get_options(graph, &options);
    return options;
}

static og_node *only_pooling(const og_graph *graph) {
    og_node *node = NULL;
    assert_int_equal(og_graph_nodes(graph, &node, 1), 1);
    assert_string_equal(node_info(node).kind, "hipdnn.ResampleFwd");
    return node;
}

static void assert_tensor(const og_graph *graph, uint64_t uid, const char *name, og_dtype dtype,
                          int64_t side) {
    const og_value *value = og_graph_find_value(graph, uid);
    assert_non_null(value);
    assert_int_equal(info_of(value).uid, uid);
    assert_string_equal(info_of(value).name, name);
    assert_int_equal(info_of(value).dtype, dtype);
    assert_shape(value, SHAPE(1, 3, side, side));
    assert_strides(value, SHAPE(3 * side * side, side * side, side, 1));
}

static void assert_pair(const og_node *node, const char *name, int64_t each) {
    const og_ints list = og_node_find_attr(node, name)->value.ints;
    assert_int_equal(list.count, 2);
    assert_true(list.data[0] == each && list.data[1] == each);
}

static void assert_is_the_fixture(const og_graph *graph) {
    const og_graph_options options = options_of(graph);
    assert_string_equal(options.name, "ResampleFwdLiftingTestGraph");
    assert_int_equal(options.compute_dtype, OG_F32);
    assert_int_equal(options.intermediate_dtype, OG_F32);
    assert_int_equal(options.io_dtype, OG_F32);
    assert_false(options.has_preferred_engine || options.override_shapes);
    assert_int_equal(og_graph_values(graph, NULL, 0), 2);
    assert_tensor(graph, 40, "x", OG_F32, 32);
    assert_tensor(graph, 41, "y", OG_F32, 16);
    assert_null(og_graph_find_value(graph, 42));
    const og_node *node = only_pooling(graph);
    assert_string_equal(node_info(node).name, "test_op");
    assert_string_equal(og_node_find_attr(node, "resample_mode")->value.string, "maxpool");
    assert_string_equal(og_node_find_attr(node, "padding_mode")->value.string, "zero_pad");
    assert_pair(node, "pre_padding", 1);
    assert_pair(node, "post_padding", 1);
    assert_pair(node, "stride", 2);
    assert_pair(node, "window", 3);
    assert_null(og_node_find_attr(node, "generate_index"));
}

TEST(every_field_survives) {
    og_graph *lifted = round_trip(usual_pooling_graph());
    assert_is_the_fixture(lifted);
    og_graph_destroy(lifted);
}

TEST(tensors_are_shared_not_copied) {
    og_graph *lifted = round_trip(usual_pooling_graph());
    const og_node *node = only_pooling(lifted);
    assert_int_equal(info_of(og_node_input(node, 0)).uid, 40);
    assert_ptr_equal(og_node_input(node, 0), og_graph_find_value(lifted, 40));
    assert_int_equal(info_of(og_node_output(node, 0)).uid, 41);
    assert_ptr_equal(og_node_output(node, 0), og_graph_find_value(lifted, 41));
    og_graph_destroy(lifted);
}

TEST(lifting_needs_neither_a_handle_nor_finalizing) {
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        og_graph *graph = usual_pooling_graph();
        const saved data = save(graph, formats[i]);
        og_graph_destroy(graph);
        assert_true(data.size > 0);
        og_descriptor *descriptor = NULL;
        assert_ok(og_descriptor_deserialize(bench.context, formats[i], data.bytes, data.size,
                                            &descriptor, &last_error));
        og_bytes_free(data.bytes);
        assert_int_equal(count_of(keep(descriptor), OG_GRAPH_HANDLE, OG_TAG_HANDLE), 0);
        graph = lift(descriptor);
        assert_is_the_fixture(graph);
        og_graph_destroy(graph);
        set(descriptor, OG_GRAPH_NAME, STRINGS("it is still open"));
    }
}

TEST(the_optional_output_survives) {
    og_graph *lifted = round_trip(pooling_graph("ResampleFwdGenerateIndexLiftTest",
                                                "test_generate_index", OG_FLAG_TRUE, true));
    const og_attr *flag = og_node_find_attr(only_pooling(lifted), "generate_index");
    assert_true(flag != NULL && flag->value.b);
    assert_int_equal(og_graph_values(lifted, NULL, 0), 3);
    assert_tensor(lifted, 42, "index", OG_I8, 16);
    og_graph_destroy(lifted);
}

TEST(uids_are_assigned) {
    og_graph *lifted = round_trip(
        pooling_graph("AutoUidResampleFwdLiftTest", "auto_uid_pool_op", OG_FLAG_UNSET, false));
    og_value *values[2];
    assert_int_equal(og_graph_values(lifted, values, 2), 2);
    assert_int_not_equal(info_of(values[0]).uid, info_of(values[1]).uid);
    const og_node *node = only_pooling(lifted);
    const uint64_t x = info_of(og_node_input(node, 0)).uid;
    assert_int_not_equal(x, info_of(og_node_output(node, 0)).uid);
    assert_shape(og_graph_find_value(lifted, x), SHAPE(1, 3, 32, 32));
    og_graph_destroy(lifted);
}

TEST(generate_index_false_is_not_unset) {
    og_graph *lifted = round_trip(pooling_graph(NULL, NULL, OG_FLAG_FALSE, true));
    const og_attr *flag = og_node_find_attr(only_pooling(lifted), "generate_index");
    assert_true(flag != NULL && !flag->value.b);
    assert_null(og_node_output(only_pooling(lifted), 1));
    og_graph_destroy(lifted);
}

TEST(the_options_survive) {
    const int64_t engines[] = {0, -1, INT64_MIN, og_name_id("reference")};
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        og_graph *graph = usual_pooling_graph();
        const og_graph_options given = {sizeof given,
                                        NULL,
                                        OG_F64,
                                        OG_BF16,
                                        OG_F16,
                                        true,
                                        engines[i],
                                        i % 2,
                                        i / 2,
                                        true,
                                        OG_FPMATH_TF32,
                                        1,
                                        &(og_metadata){"labels", "cat,dog"}};
        assert_ok(og_graph_set_options(graph, &given, &last_error));
        graph = round_trip(graph);
        const og_graph_options lifted = options_of(graph);
        assert_true(lifted.has_preferred_engine && lifted.preferred_engine == engines[i]);
        assert_int_equal(lifted.override_shapes, i % 2);
        assert_int_equal(lifted.ports_by_uid, i / 2);
        assert_true(lifted.fpmath_applies_to_int && lifted.fpmath_mode == OG_FPMATH_TF32);
        assert_int_equal(lifted.metadata_count, 1);
        assert_string_equal(lifted.metadata->key, "labels");
        assert_string_equal(lifted.metadata->value, "cat,dog");
        assert_int_equal(lifted.compute_dtype, OG_F64);
        assert_int_equal(lifted.intermediate_dtype, OG_BF16);
        assert_int_equal(lifted.io_dtype, OG_F16);
        og_graph_destroy(graph);
    }
}

TEST(two_nodes_share_a_virtual_tensor) {
    og_graph *graph = bench_graph(NULL);
    og_value *hidden = apply(graph, OP("Relu", VALUES(new_input(graph, "x", SHAPE(2)))));
    add_output(graph, apply(graph, OP("Add", VALUES(hidden, hidden))));
    const og_descriptor *lowered = lower(graph, false);
    const og_descriptor *made =
        item_at(item_at(lowered, OG_GRAPH_OPERATIONS, 0), OG_OPERATION_OUTPUTS, 0);
    assert_ptr_equal(made,
                     item_at(item_at(lowered, OG_GRAPH_OPERATIONS, 1), OG_OPERATION_INPUTS, 1));
    assert_items(made, OG_TENSOR_IS_VIRTUAL, BOOLS(true));

    graph = round_trip(graph);
    og_node *nodes[2];
    assert_int_equal(og_graph_nodes(graph, nodes, 2), 2);
    hidden = og_node_output(nodes[0], 0);
    assert_true(og_node_input(nodes[1], 0) == hidden && og_node_input(nodes[1], 1) == hidden);
    assert_true(info_of(hidden).is_virtual);
    assert_false(info_of(og_node_output(nodes[1], 0)).is_virtual);
    og_graph_destroy(graph);
}

TEST(a_lowered_tensor_tells_what_was_inferred_from_what_was_declared) {
    og_graph *graph = usual_pooling_graph();
    const og_descriptor *pool = item_at(lower(graph, false), OG_GRAPH_OPERATIONS, 0);
    og_graph_destroy(graph);
    assert_items(pool, og_name_id("window"), INTS(3, 3));
    assert_int_equal(count_of(pool, og_name_id("generate_index"), OG_TAG_BOOL), 0);
    const og_descriptor *y = item_at(pool, OG_OPERATION_OUTPUTS, 0);
    assert_items(y, OG_TENSOR_UID, UIDS(41));
    assert_items(y, OG_TENSOR_DTYPE, INTS(OG_F32));
    assert_items(y, OG_TENSOR_DIMS, INTS(1, 3, 16, 16));
    assert_items(y, OG_TENSOR_STRIDES, INTS(768, 256, 16, 1));
    assert_items(y, OG_TENSOR_IS_VIRTUAL, BOOLS(false));
    assert_int_equal(count_of(y, OG_TENSOR_DECLARED_DIMS, OG_TAG_INT), 0);
    assert_items(item_at(pool, OG_OPERATION_INPUTS, 0), OG_TENSOR_DECLARED_DIMS,
                 INTS(1, 3, 32, 32));
}

TEST(all_that_was_declared_survives) {
    og_graph *graph = rich_graph();
    assert_survives(graph);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        og_graph *lifted = lift(lower(graph, false));
        saved again = {0};
        assert_ok(og_descriptor_serialize(lower(lifted, i == 0), formats[i], &again.bytes,
                                          &again.size, &last_error));
        assert_same_bytes(save(graph, formats[i]), again);
        og_graph_destroy(lifted);
    }
    og_graph_destroy(graph);
}

TEST(internal_attributes_do_not) {
    og_graph *graph = usual_pooling_graph();
    const og_attr note = {"note", OG_KIND_INT, {1}, .is_internal = true};
    assert_ok(og_node_set_attrs(only_pooling(graph), &note, 1, &last_error));
    graph = round_trip(graph);
    assert_null(og_node_find_attr(only_pooling(graph), "note"));
    og_graph_destroy(graph);
}

static const void *data_of(const og_graph *graph, const char *name) {
    og_value_desc desc = {sizeof desc};
    assert_ok(og_value_get_desc(og_graph_find_named_value(graph, name), &desc, &last_error));
    return desc.data;
}

TEST(weights_are_shared_and_outlive_their_graph) {
    float weights[100] = {[99] = 7};
    og_graph *graph = bench_graph(NULL);
    og_value *w =
        new_value(graph, DESC(OG_ROLE_CONSTANT, .name = "w", OG_F32, SHAPE(100), .data = weights));
    add_output(graph, apply(graph, OP("Neg", VALUES(w))));
    const void *original = data_of(graph, "w");
    graph = round_trip(graph);
    destroy_kept();
    assert_ptr_equal(data_of(graph, "w"), original);
    assert_memory_equal(original, weights, sizeof weights);
    og_graph_destroy(graph);
}

static og_status do_nothing(void *state, const og_node *node, const void *const *inputs,
                            void *const *outputs, og_error *err) {
    (void)state, (void)node, (void)inputs, (void)outputs, (void)err;
    return OG_OK;
}

static void register_op(const char *kind, size_t attr_count, const og_attr_schema *attrs) {
    const og_custom_op op = {sizeof op,           kind, 1, .attr_count = attr_count, .attrs = attrs,
                             .kernel = do_nothing};
    assert_ok(og_register_op(bench.context, &op, &last_error));
}

TEST(a_custom_op_survives_with_attributes_of_every_kind) {
    og_graph *graph = bench_graph(NULL), *body = bench_graph(NULL);
    add_output(body, new_input(body, "own", SHAPE(1)));
    const og_attr attrs[] = {OG_BOOL_ATTR("a", true),
                             OG_INT_ATTR("b", INT64_MIN),
                             OG_FLOAT_ATTR("c", -0.0),
                             OG_STRING_ATTR("d", ""),
                             OG_BOOLS_ATTR("e", ((bool[]){true, false, true}), 3),
                             OG_INTS_ATTR("f", ((int64_t[]){1, -2}), 2),
                             OG_FLOATS_ATTR("g", ((double[]){INFINITY, 0.1}), 2),
                             OG_STRINGS_ATTR("h", ((const char *[]){"one", "", "three"}), 3),
                             OG_TENSOR_ATTR("i", TENSOR(OG_U8, SHAPE(3), "abc")),
                             OG_GRAPH_ATTR("j", body),
                             OG_INTS_ATTR("k", NULL, 0),
                             OG_STRINGS_ATTR("l", NULL, 0)};
    og_attr_schema schemas[COUNT_OF(attrs)];
    for (size_t i = 0; i < COUNT_OF(attrs); i++)
        schemas[COUNT_OF(attrs) - 1 - i] = (og_attr_schema){
            sizeof *schemas, attrs[i].name, attrs[i].kind, attrs[i].kind == OG_KIND_GRAPH};
    register_op("Everything", COUNT_OF(schemas), schemas);
    add_output(graph, apply(graph, OP("Everything", VALUES(new_input(graph, "x", SHAPE(2))),
                                      .attr_count = COUNT_OF(attrs), attrs)));
    assert_survives(graph);
    og_graph_destroy(body);
    og_graph_destroy(graph);
}

TEST(attributes_that_an_id_cannot_tell_apart_are_refused) {
    const og_attr_schema twins[] = {{sizeof *twins, "gMPflVXtwGDXbIhP73TX", OG_KIND_INT},
                                    {sizeof *twins, "LtHf1prlU1bCeYZEdqWf", OG_KIND_INT}};
    const og_attr_schema zero = {sizeof zero, "77kepQFQ8Kl", OG_KIND_INT};
    assert_int_equal(og_name_id(twins[0].name), og_name_id(twins[1].name));
    assert_int_equal(og_name_id(zero.name), 0);
    register_op("Twins", 2, twins);
    register_op("Zero", 1, &zero);
    og_descriptor *d = create(OG_DESCRIPTOR_OPERATION);
    assert_refused(og_descriptor_set(d, OG_OPERATION_KIND, STRINGS("Zero"), &last_error),
                   OG_UNSUPPORTED, "has a reserved id");
    set(d, OG_OPERATION_KIND, STRINGS("Twins"));
    assert_refused(og_descriptor_set(d, og_name_id(twins[0].name), INTS(1), &last_error),
                   OG_UNSUPPORTED, "have the same id");
}

/* Each operation holds the one before, so recursion would overflow the stack. */
TEST(a_long_chain_of_control_edges_survives) {
    og_graph *graph = bench_graph(NULL);
    og_value *x = new_input(graph, "x", SHAPE(2));
    og_node *last = NULL;
    for (int i = 0; i < 100000; i++) {
        og_node *next = new_node(graph, OP("Neg", VALUES(x)));
        if (last != NULL)
            assert_ok(og_node_add_control(last, next, &last_error));
        last = next;
    }
    og_graph *lifted = lift(lower(graph, false));
    assert_true(graphs_equal(graph, lifted, OG_COMPARE_ALL));
    og_graph_destroy(lifted);
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BENCH_TEST(every_field_survives),
        BENCH_TEST(tensors_are_shared_not_copied),
        BENCH_TEST(lifting_needs_neither_a_handle_nor_finalizing),
        BENCH_TEST(the_optional_output_survives),
        BENCH_TEST(uids_are_assigned),
        BENCH_TEST(generate_index_false_is_not_unset),
        BENCH_TEST(the_options_survive),
        BENCH_TEST(two_nodes_share_a_virtual_tensor),
        BENCH_TEST(a_lowered_tensor_tells_what_was_inferred_from_what_was_declared),
        BENCH_TEST(all_that_was_declared_survives),
        BENCH_TEST(internal_attributes_do_not),
        BENCH_TEST(weights_are_shared_and_outlive_their_graph),
        BENCH_TEST(a_custom_op_survives_with_attributes_of_every_kind),
        BENCH_TEST(attributes_that_an_id_cannot_tell_apart_are_refused),
        BENCH_TEST(a_long_chain_of_control_edges_survives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The typed shorthands, each against the op that it stands for. */
#include "building.h"

#define LIST(...)                                                                                  \
    { (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})) }
#define LIST_ATTR(name, ...)                                                                       \
    { name, OG_KIND_INTS, {.ints = LIST(__VA_ARGS__)}, false }

/* The graph's only node must be the producer of `y`, and be as `desc` would make it. */
static void assert_stands_for(og_graph *graph, const og_value *y, const og_op_desc *desc) {
    og_node *made = info_of(y).producer;
    assert_int_equal(og_graph_nodes(graph, NULL, 0), 1);
    assert_ptr_equal(og_node_output(made, 0), y);
    assert_string_equal(node_info(made).name, desc->name != NULL ? desc->name : "");
    assert_int_equal(node_info(made).input_count, desc->input_count);
    for (size_t i = 0; i < desc->input_count; i++)
        assert_ptr_equal(og_node_input(made, i), desc->inputs[i]);
    og_node *spelled_out = new_node(graph, desc);
    bool is_equal = false;
    assert_ok(og_node_equal(made, spelled_out, OG_COMPARE_STRUCTURE, &is_equal, &last_error));
    assert_true(is_equal);
    assert_ok(og_node_remove(made, &last_error));
    assert_ok(og_node_remove(spelled_out, &last_error));
}

TEST(a_convolution_sets_only_what_is_given) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(1, 4, 9)), *b = new_input(graph, "b", SHAPE(2)), *y;
    og_value *w = new_input(graph, "w", SHAPE(2, 4, 3)),
             *half = new_input(graph, "h", SHAPE(2, 2, 3));
    assert_ok(og_graph_add_conv(graph, x, w, NULL, NULL, &y, &last_error));
    assert_stands_for(graph, y, OP("Conv", VALUES(x, w)));
    const og_conv_params params = {sizeof params, "c", LIST(1, 0), LIST(2), LIST(3), 2};
    assert_ok(og_graph_add_conv(graph, x, half, b, &params, &y, &last_error));
    assert_stands_for(graph, y,
                      OP("Conv", VALUES(x, half, b), .name = "c",
                         OP_ATTRS(LIST_ATTR("pads", 1, 0), LIST_ATTR("strides", 2),
                                  LIST_ATTR("dilations", 3), OG_INT_ATTR("group", 2))));
    og_graph_destroy(graph);
}

TEST(products_and_pointwise_ops_take_their_inputs_in_order) {
    og_graph *graph = new_graph();
    og_value *a = new_input(graph, "a", SHAPE(2, 2)), *b = new_input(graph, "b", SHAPE(2, 2)), *y;
    og_value *limit = new_input(graph, "limit", 0, NULL);
    assert_ok(og_graph_add_matmul(graph, a, b, "m", &y, &last_error));
    assert_stands_for(graph, y, OP("MatMul", VALUES(a, b), .name = "m"));
    assert_ok(og_graph_add_pointwise(graph, "Gelu", a, NULL, NULL, NULL, &y, &last_error));
    assert_stands_for(graph, y, OP("Gelu", VALUES(a)));
    assert_ok(og_graph_add_pointwise(graph, "Sub", b, a, NULL, "s", &y, &last_error));
    assert_stands_for(graph, y, OP("Sub", VALUES(b, a), .name = "s"));
    assert_ok(og_graph_add_pointwise(graph, "Clip", a, NULL, limit, NULL, &y, &last_error));
    assert_stands_for(graph, y, OP("Clip", VALUES(a, NULL, limit)));
    og_graph_destroy(graph);
}

TEST(norms_count_their_axes_from_the_end) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(2, 3, 3)), *p[4], *y;
    for (int i = 0; i < 4; i++)
        p[i] = new_input(graph, NULL, SHAPE(3));
    const og_norm_params two_axes = {sizeof two_axes, "n", .axis_count = 2};
    const og_norm_params loose = {sizeof loose, .epsilon = 0.5};
    assert_ok(og_graph_add_layer_norm(graph, x, p[0], p[1], &two_axes, &y, &last_error));
    assert_stands_for(graph, y,
                      OP("LayerNormalization", VALUES(x, p[0], p[1]), .name = "n",
                         OP_ATTRS(OG_INT_ATTR("axis", -2))));
    assert_ok(og_graph_add_rms_norm(graph, x, p[0], NULL, &y, &last_error));
    assert_stands_for(graph, y, OP("RMSNormalization", VALUES(x, p[0])));
    assert_ok(og_graph_add_batch_norm(graph, x, p[0], p[1], p[2], p[3], &loose, &y, &last_error));
    assert_stands_for(graph, y,
                      OP("BatchNormalization", VALUES(x, p[0], p[1], p[2], p[3]),
                         OP_ATTRS(OG_FLOAT_ATTR("epsilon", 0.5))));
    og_graph_destroy(graph);
}

TEST(attention_tells_a_scale_of_zero_from_none) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(2, 3)), *y;
    assert_ok(og_graph_add_attention(graph, x, x, x, NULL, NULL, &y, &last_error));
    assert_stands_for(graph, y, OP("ScaledDotProductAttention", VALUES(x, x, x)));
    const og_attention_params params = {sizeof params, "a", .has_scale = true};
    assert_ok(og_graph_add_attention(graph, x, x, x, NULL, &params, &y, &last_error));
    assert_stands_for(graph, y,
                      OP("ScaledDotProductAttention", VALUES(x, x, x), .name = "a",
                         OP_ATTRS(OG_FLOAT_ATTR("scale", 0))));
    og_graph_destroy(graph);
}

TEST(generate_index_has_three_states) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(1, 1, 4)), *y, *index;
    for (og_flag flag = OG_FLAG_UNSET; flag <= OG_FLAG_TRUE; flag++) {
        const og_resample_params params = {sizeof params, "p", OG_RESAMPLE_MAX, .window = LIST(2),
                                           .generate_index = flag};
        const og_attr attrs[] = {OG_STRING_ATTR("resample_mode", "maxpool"), LIST_ATTR("window", 2),
                                 OG_BOOL_ATTR("generate_index", flag == OG_FLAG_TRUE)};
        assert_ok(og_graph_add_resample(graph, x, &params, &y, &index, &last_error));
        assert_int_equal(index != NULL, flag == OG_FLAG_TRUE);
        assert_stands_for(graph, y,
                          OP("hipdnn.ResampleFwd", VALUES(x), .name = "p", .attrs = attrs,
                             .attr_count = flag == OG_FLAG_UNSET ? 2 : 3));
    }
    og_graph_destroy(graph);
}

TEST(a_refusal_adds_nothing) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(1, 1, 4)), *y = x;
    assert_refused(og_graph_add_conv(graph, NULL, x, NULL, NULL, &y, &last_error), OG_INVALID_GRAPH,
                   "input 0 is missing");
    assert_refused(og_graph_add_conv(graph, x, x, NULL, &(og_conv_params){0}, &y, &last_error),
                   OG_INVALID_ARGUMENT, "og_conv_params.struct_size");
    assert_refused(og_graph_add_matmul(graph, x, x, "m", &y, &last_error), OG_INVALID_GRAPH,
                   "node 'm' (MatMul)");
    assert_refused(og_graph_add_matmul(NULL, x, x, NULL, &y, &last_error), OG_INVALID_ARGUMENT,
                   "the graph is NULL");
    const og_norm_params backwards = {sizeof backwards, .axis_count = -1};
    assert_refused(og_graph_add_rms_norm(graph, x, x, &backwards, &y, &last_error),
                   OG_INVALID_ARGUMENT, "axis_count cannot be -1");
    og_resample_params params = {sizeof params, .window = LIST(2)};
    assert_refused(og_graph_add_resample(graph, x, &params, &y, NULL, &last_error),
                   OG_INVALID_GRAPH, "'resample_mode' is missing");
    params.mode = (og_resample_mode)4;
    assert_refused(og_graph_add_resample(graph, x, &params, &y, NULL, &last_error),
                   OG_INVALID_ARGUMENT, "mode cannot be 4");
    assert_ptr_equal(y, x);
    assert_int_equal(og_graph_nodes(graph, NULL, 0), 0);
    assert_int_equal(og_graph_values(graph, NULL, 0), 1);
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_convolution_sets_only_what_is_given),
        cmocka_unit_test(products_and_pointwise_ops_take_their_inputs_in_order),
        cmocka_unit_test(norms_count_their_axes_from_the_end),
        cmocka_unit_test(attention_tells_a_scale_of_zero_from_none),
        cmocka_unit_test(generate_index_has_three_states),
        cmocka_unit_test(a_refusal_adds_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

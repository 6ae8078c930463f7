#include "building.h"

static size_t attr_count(const og_node *node) {
    size_t count = 0;
    og_node_attrs(node, &count);
    return count;
}

static og_status set(og_node *node, size_t count, const og_attr *attrs) {
    return og_node_set_attrs(node, attrs, count, &last_error);
}

static bool attrs_equal(const og_node *a, const og_node *b, const char *exception) {
    bool is_equal = false;
    assert_ok(og_node_attrs_equal(a, b, &exception, exception != NULL, &is_equal, &last_error));
    return is_equal;
}

static bool nodes_equal(const og_node *a, const og_node *b, og_comparison comparison) {
    bool is_equal = false;
    uint64_t hashes[2] = {0};
    assert_ok(og_node_equal(a, b, comparison, &is_equal, &last_error));
    assert_ok(og_node_hash(a, comparison, &hashes[0], &last_error));
    assert_ok(og_node_hash(b, comparison, &hashes[1], &last_error));
    assert_int_equal(hashes[0] == hashes[1], is_equal);
    return is_equal;
}

TEST(unset_is_not_the_default) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(2, 2));
    og_node *plain = new_node(graph, OP("Gemm", VALUES(x, x)));
    og_node *spelled =
        new_node(graph, OP("Gemm", VALUES(x, x), OP_ATTRS(OG_FLOAT_ATTR("alpha", 1))));
    og_attr_value value = {0};
    assert_null(og_node_find_attr(plain, "alpha"));
    assert_true(og_node_get_attr(plain, "alpha", &value) && value.f == 1);
    assert_false(og_node_get_attr(plain, "gamma", &value));
    assert_false(attrs_equal(plain, spelled, NULL));
    assert_true(attrs_equal(plain, spelled, "alpha"));
    assert_ok(og_node_remove_attr(spelled, "alpha", &last_error));
    assert_ok(og_node_remove_attr(spelled, "alpha", &last_error));
    assert_true(attrs_equal(plain, spelled, NULL));
    og_graph_destroy(graph);
}

TEST(merging_replaces_by_name_and_infers_again) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(2, 3));
    og_node *a = new_node(graph, OP("Gemm", VALUES(x, x),
                                    OP_ATTRS(OG_INT_ATTR("transB", 1), OG_FLOAT_ATTR("alpha", 2))));
    og_node *b = new_node(graph, OP("Gemm", VALUES(x, x),
                                    OP_ATTRS(OG_INT_ATTR("transA", 1), OG_INT_ATTR("transB", 0))));
    assert_refused(set(a, ATTRS(OG_INT_ATTR("transA", 1))), OG_INVALID_GRAPH, "(Gemm)");
    assert_int_equal(attr_count(a), 2);
    size_t count = 0;
    const og_attr *others = og_node_attrs(b, &count);
    assert_ok(set(a, count, others));
    const og_attr *merged = og_node_attrs(a, &count);
    assert_int_equal(count, 3);
    assert_true(strcmp(merged[0].name, "transB") == 0 && merged[0].value.i == 0);
    assert_true(merged[1].value.f == 2 && strcmp(merged[2].name, "transA") == 0);
    assert_shape(og_node_output(a, 0), SHAPE(3, 3));
    assert_true(attrs_equal(a, b, "alpha"));
    og_graph_destroy(graph);
}

TEST(bad_attributes_are_refused) {
    og_graph *graph = new_graph();
    og_node *node =
        new_node(graph, OP("Gelu", VALUES(new_input(graph, "x", SHAPE(2))), .name = "g"));
    assert_refused(set(node, ATTRS(OG_INT_ATTR("axis", 1))), OG_INVALID_GRAPH,
                   "node 'g' (Gelu): unknown attribute 'axis'");
    assert_refused(set(node, ATTRS(OG_BOOL_ATTR("approximate", true))), OG_INVALID_GRAPH,
                   "must be a string, but is a bool");
    assert_refused(set(node, ATTRS(OG_STRING_ATTR("approximate", "sine"))), OG_UNSUPPORTED,
                   "unknown value 'sine'");
    assert_refused(set(node, ATTRS(OG_STRING_ATTR("approximate", NULL))), OG_INVALID_ARGUMENT,
                   "is NULL");
    assert_refused(set(node, ATTRS(OG_STRING_ATTR("approximate", "tanh"),
                                   OG_STRING_ATTR("approximate", "none"))),
                   OG_INVALID_GRAPH, "given twice");
    assert_refused(set(node, ATTRS({"approximate", OG_KIND_INT, {0}, true})), OG_INVALID_GRAPH,
                   "not internal");
    assert_refused(set(node, ATTRS({"note", OG_KIND_INTS, {.ints = {NULL, 2}}, true})),
                   OG_INVALID_ARGUMENT, "has 2 items at NULL");
    assert_refused(set(node, ATTRS({"note", (og_attr_kind)0, {0}, true})), OG_INVALID_ARGUMENT,
                   "not a kind");
    assert_int_equal(attr_count(node), 0);
    og_graph_destroy(graph);
}

TEST(internal_attributes_of_every_kind_are_copied_and_not_compared) {
    og_graph *graph = new_graph(), *subgraph = new_graph(), *clone = NULL;
    new_input(subgraph, "inner", SHAPE(1));
    og_node *node =
        new_node(graph, OP("Constant", OP_ATTRS(OG_INT_ATTR("value_int", 4)), .has_id = true));
    assert_ok(og_graph_clone(graph, &clone, &last_error));
    char text[] = "text";
    bool bools[] = {true, false};
    int64_t ints[] = {INT64_MIN, 7, 8, 9};
    double floats[] = {0.1};
    const og_tensor reversed = {sizeof reversed, OG_I64, SHAPE(2), (int64_t[]){-2}, &ints[3]};
    og_attr notes[] = {OG_BOOL_ATTR("bool", true),
                       OG_INT_ATTR("int", -1),
                       OG_FLOAT_ATTR("float", 0.5),
                       OG_STRING_ATTR("string", text),
                       OG_BOOLS_ATTR("bools", bools, 2),
                       OG_INTS_ATTR("ints", ints, 1),
                       OG_FLOATS_ATTR("floats", floats, 1),
                       OG_STRINGS_ATTR("strings", ((const char *[]){"", text}), 2),
                       OG_TENSOR_ATTR("tensor", &reversed),
                       OG_GRAPH_ATTR("graph", subgraph)};
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        og_attr_kind kind = OG_KIND_INT;
        assert_string_equal(og_attr_kind_name(notes[i].kind), notes[i].name);
        assert_true(og_attr_kind_from_name(notes[i].name, &kind) && kind == notes[i].kind);
        notes[i].is_internal = true;
    }
    assert_ok(set(node, COUNT_OF(notes), notes));
    text[0] = '\0';
    bools[0] = false;
    ints[0] = ints[1] = 0;
    floats[0] = 0;
    og_graph_destroy(subgraph);
    assert_true(graphs_equal(graph, clone, OG_COMPARE_ALL));
    og_graph_destroy(clone);

    assert_ok(og_graph_clone(graph, &clone, &last_error));
    og_graph_destroy(graph);
    size_t count = 0;
    const og_attr *read = og_node_attrs(og_graph_find_node(clone, 0), &count) + 1;
    assert_int_equal(count, 1 + COUNT_OF(notes));
    assert_true(read[0].is_internal && read[0].value.b && read[1].value.i == -1 &&
                read[2].value.f == 0.5);
    assert_string_equal(read[3].value.string, "text");
    assert_true(read[4].value.bools.data[0] && read[5].value.ints.data[0] == INT64_MIN &&
                read[6].value.floats.data[0] == 0.1);
    assert_string_equal(read[7].value.strings.data[1], "text");
    assert_memory_equal(read[8].value.tensor->data, ((int64_t[]){9, 7}), 2 * sizeof(int64_t));
    assert_non_null(og_graph_find_named_value(read[9].value.graph, "inner"));
    og_graph_destroy(clone);
}

TEST(attributes_that_count_outputs_add_and_remove_them) {
    og_graph *graph = new_graph();
    og_node *split = new_node(graph, OP("Split", VALUES(new_input(graph, "x", SHAPE(12))),
                                        OP_ATTRS(OG_INT_ATTR("num_outputs", 2))));
    assert_ok(set(split, ATTRS(OG_INT_ATTR("num_outputs", 4))));
    assert_shape(og_node_output(split, 3), SHAPE(3));
    add_output(graph, og_node_output(split, 2));
    assert_refused(set(split, ATTRS(OG_INT_ATTR("num_outputs", 2))), OG_INVALID_GRAPH,
                   "output 2 is still");
    assert_ok(set(split, ATTRS(OG_INT_ATTR("num_outputs", 3))));
    assert_int_equal(og_graph_values(graph, NULL, 0), 4);
    assert_shape(og_node_output(split, 2), SHAPE(4));
    og_graph_destroy(graph);
}

TEST(nodes_are_equal_by_kind_attributes_and_ports) {
    og_graph *graph = new_graph(), *other = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(2)), *y = new_input(other, "y", SHAPE(2));
    const og_node *node =
        new_node(graph, OP("Elu", VALUES(x), OP_ATTRS(OG_FLOAT_ATTR("alpha", 0))));
    const og_node *same =
        new_node(other, OP("Elu", VALUES(y), OP_ATTRS(OG_FLOAT_ATTR("alpha", 0))));
    assert_true(nodes_equal(node, same, OG_COMPARE_STRUCTURE));
    assert_false(nodes_equal(node, same, OG_COMPARE_ALL));
    const og_op_desc *different[] = {
        OP("Elu", VALUES(y)),
        OP("Elu", VALUES(y), OP_ATTRS(OG_FLOAT_ATTR("alpha", -0.0))),
        OP("Elu", VALUES(y), OP_ATTRS(OG_FLOAT_ATTR("alpha", 0)), .compute_dtype = OG_F16),
        OP("Elu", VALUES(new_input(other, "z", SHAPE(3))), OP_ATTRS(OG_FLOAT_ATTR("alpha", 0))),
        OP("LeakyRelu", VALUES(y), OP_ATTRS(OG_FLOAT_ATTR("alpha", 0))),
    };
    for (size_t i = 0; i < COUNT_OF(different); i++)
        assert_false(nodes_equal(node, new_node(other, different[i]), OG_COMPARE_STRUCTURE));
    og_graph_destroy(graph);
    og_graph_destroy(other);
}

typedef enum variant {
    USUAL,
    REORDERED,
    RENAMED,
    SWAPPED,
    SHARED,
    OTHER_WEIGHT,
    CONTROLLED,
    STRIDED,
    VARIANTS
} variant;

/* (Neg(x) + Neg(x)) - weights, with two Negs. */
static og_graph *make_variant(variant which) {
    og_graph *graph = new_graph();
    float weights[100] = {[99] = which == OTHER_WEIGHT ? 2 : 1};
    og_value *x =
        new_value(graph, DESC(OG_ROLE_INPUT, .name = which == RENAMED ? "z" : "x", OG_F32,
                              SHAPE(100), .strides = (int64_t[]){which == STRIDED ? 2 : 1}));
    og_node *first = new_node(graph, OP("Neg", VALUES(x))),
            *second = new_node(graph, OP("Neg", VALUES(x)));
    og_value *a = og_node_output(which == REORDERED ? second : first, 0);
    og_value *b = og_node_output(which == REORDERED || which == SHARED ? first : second, 0);
    og_value *sum = apply(graph, OP("Add", VALUES(a, b)));
    og_value *w = new_constant(graph, TENSOR(OG_F32, SHAPE(100), weights));
    add_output(graph, apply(graph, OP("Sub", VALUES(which == SWAPPED ? w : sum,
                                                    which == SWAPPED ? sum : w))));
    if (which == CONTROLLED)
        assert_ok(og_node_add_control(first, second, &last_error));
    return graph;
}

TEST(graphs_are_equal_whatever_their_order_and_names) {
    og_graph *usual = make_variant(USUAL);
    for (variant which = USUAL; which < VARIANTS; which++) {
        og_graph *graph = make_variant(which);
        uint64_t hashes[2] = {0};
        assert_ok(og_graph_hash(usual, OG_COMPARE_STRUCTURE, &hashes[0], &last_error));
        assert_ok(og_graph_hash(graph, OG_COMPARE_STRUCTURE, &hashes[1], &last_error));
        assert_int_equal(hashes[0] == hashes[1], which <= RENAMED);
        assert_int_equal(graphs_equal(usual, graph, OG_COMPARE_STRUCTURE), which <= RENAMED);
        assert_int_equal(graphs_equal(usual, graph, OG_COMPARE_ALL), which == USUAL);
        og_graph_destroy(graph);
    }
    og_graph_destroy(usual);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unset_is_not_the_default),
        cmocka_unit_test(merging_replaces_by_name_and_infers_again),
        cmocka_unit_test(bad_attributes_are_refused),
        cmocka_unit_test(internal_attributes_of_every_kind_are_copied_and_not_compared),
        cmocka_unit_test(attributes_that_count_outputs_add_and_remove_them),
        cmocka_unit_test(nodes_are_equal_by_kind_attributes_and_ports),
        cmocka_unit_test(graphs_are_equal_whatever_their_order_and_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

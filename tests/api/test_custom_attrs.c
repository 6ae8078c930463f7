/* A custom op with attributes of every kind, and more than a built-in op has, wherever a graph
 * goes.
 */
#include "custom.h"

enum { EXTRAS = 20, READINGS = 11 };

INFER(infer_readings) {
    return og_inference_set_output(inference, 0, OG_F32, SHAPE(READINGS), err);
}

/* A number from each attribute. */
KERNEL(read_attrs) {
    const og_tensor *tensor = attr_of(node, "tensor").tensor;
    const og_graph *graph = attr_of(node, "graph").graph;
    float readings[READINGS] = {attr_of(node, "bool").b,
                                (float)attr_of(node, "int").i,
                                (float)attr_of(node, "float").f,
                                (float)strlen(attr_of(node, "string").string),
                                attr_of(node, "bools").bools.data[1],
                                (float)attr_of(node, "ints").ints.data[1],
                                (float)attr_of(node, "floats").floats.data[1],
                                (float)strlen(attr_of(node, "strings").strings.data[1]),
                                0,
                                graph != NULL ? (float)og_graph_nodes(graph, NULL, 0) : -1,
                                (float)attr_of(node, "extra19").i + *(const float *)inputs[0]};
    memcpy(&readings[8], (const char *)tensor->data + sizeof(float), sizeof(float));
    memcpy(outputs[0], readings, sizeof readings);
    return OG_OK;
}

static void add_reader(og_context *owner) {
    og_attr_schema attrs[10 + EXTRAS] = {
        SCHEMA("bool", OG_KIND_BOOL, .default_value.b = true),
        SCHEMA("int", OG_KIND_INT, .default_value.i = 2),
        SCHEMA("float", OG_KIND_FLOAT, .default_value.f = 3.5),
        SCHEMA("string", OG_KIND_STRING, .choices = (const char *[]){"four", "eleven", NULL}),
        SCHEMA("bools", OG_KIND_BOOLS, .default_value.bools = {(bool[]){false, true}, 2}),
        SCHEMA("ints", OG_KIND_INTS, .default_value.ints = {(int64_t[]){0, 6}, 2}),
        SCHEMA("floats", OG_KIND_FLOATS, .default_value.floats = {(double[]){0, 7}, 2}),
        SCHEMA("strings", OG_KIND_STRINGS,
               .default_value.strings = {(const char *[]){"", "ab"}, 2}),
        SCHEMA("tensor", OG_KIND_TENSOR,
               .default_value.tensor = TENSOR(OG_F32, SHAPE(2), ((float[]){0, 9}))),
        SCHEMA("graph", OG_KIND_GRAPH)};
    char names[EXTRAS][16];
    for (int i = 0; i < EXTRAS; i++) {
        snprintf(names[i], sizeof names[i], "extra%d", i);
        attrs[10 + i] = SCHEMA(names[i], OG_KIND_INT, .is_required = i == EXTRAS - 1);
    }
    const og_custom_op *op = CUSTOM("my.Reader", 1, .attr_count = COUNT_OF(attrs), .attrs = attrs,
                                    .infer = infer_readings, .kernel = read_attrs);
    assert_ok(og_register_op(owner, op, &last_error));
}

/* The readings of a node that has its defaults, and of one that has every attribute set. */
static const float readings[] = {1, 2,  3.5F,  4, 1, 6,  7,  2, 9,  -1, 11,
                                 0, -2, 0.25F, 6, 0, 16, 17, 3, 19, 1,  21};

static og_graph *readers_graph(void) {
    og_graph *graph = context_graph(), *inner = unary_graph("Neg");
    og_value *x = new_input(graph, "x", SHAPE(1));
    og_value *plain =
        apply(graph, OP("my.Reader", VALUES(x), OP_ATTRS(OG_INT_ATTR("extra19", 10))));
    const og_attr attrs[] = {
        OG_BOOL_ATTR("bool", false),
        OG_INT_ATTR("int", -2),
        OG_FLOAT_ATTR("float", 0.25),
        OG_STRING_ATTR("string", "eleven"),
        OG_BOOLS_ATTR("bools", ((bool[]){true, false, true}), 3),
        OG_INTS_ATTR("ints", ((int64_t[]){INT64_MIN, 16}), 2),
        OG_FLOATS_ATTR("floats", ((double[]){INFINITY, 17}), 2),
        OG_STRINGS_ATTR("strings", ((const char *[]){"", "a\"c"}), 2),
        OG_TENSOR_ATTR("tensor", TENSOR(OG_F32, SHAPE(100), ((float[100]){0, 19}))),
        OG_GRAPH_ATTR("graph", inner),
        OG_INT_ATTR("extra0", 0),
        OG_INT_ATTR("extra19", 20)};
    og_value *full =
        apply(graph, OP("my.Reader", VALUES(x), .attr_count = COUNT_OF(attrs), .attrs = attrs));
    add_output(graph,
               apply(graph, OP("Concat", VALUES(plain, full), OP_ATTRS(OG_INT_ATTR("axis", 0)))));
    og_graph_destroy(inner);
    return graph;
}

static void assert_reads(const og_graph *graph) {
    assert_computes(graph, &(float){1}, COUNT_OF(readings), readings);
}

TEST(a_kernel_reads_attributes_and_their_defaults) {
    add_reader(context);
    og_graph *graph = readers_graph();
    assert_reads(graph);
    og_node *node = NULL;
    og_graph_nodes(graph, &node, 1);
    assert_refused(og_node_remove_attr(node, "extra19", &last_error), OG_INVALID_GRAPH,
                   "attribute 'extra19' is missing");
    assert_refused(
        og_node_set_attrs(node, &(og_attr)OG_STRING_ATTR("string", "five"), 1, &last_error),
        OG_UNSUPPORTED, "unknown value 'five'");
    assert_refused(og_node_set_attrs(node, &(og_attr)OG_INT_ATTR("bool", 1), 1, &last_error),
                   OG_INVALID_GRAPH, "must be a bool");
    og_graph_destroy(graph);
}

TEST(a_saved_graph_loads_in_any_context_that_has_the_op) {
    add_reader(context);
    og_graph *graph = readers_graph();
    const og_format formats[] = {OG_FORMAT_OG, OG_FORMAT_JSON};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        void *bytes = NULL;
        size_t size = 0;
        og_context *other = NULL;
        og_graph *loaded = NULL;
        assert_ok(og_graph_save_memory(graph, formats[i], &bytes, &size, &last_error));
        assert_ok(og_context_create(NULL, &other, &last_error));
        assert_refused(og_graph_load_memory(other, bytes, size, &loaded, &last_error),
                       OG_UNSUPPORTED, "my.Reader");
        add_reader(other);
        assert_ok(og_graph_load_memory(other, bytes, size, &loaded, &last_error));
        og_bytes_free(bytes);
        assert_true(graphs_equal(graph, loaded, OG_COMPARE_ALL));
        assert_reads(loaded);
        og_graph_destroy(loaded);
        og_context_destroy(other);
    }
    og_graph_destroy(graph);
}

TEST(it_is_lowered_to_descriptors_and_lifted_back) {
    add_reader(context);
    og_graph *graph = readers_graph(), *lifted = NULL;
    for (int with_handle = 0; with_handle < 2; with_handle++) {
        og_descriptor *lowered = NULL;
        assert_ok(og_graph_lower(graph, with_handle, &lowered, &last_error));
        assert_ok(og_graph_lift(lowered, &lifted, &last_error));
        og_descriptor_destroy(lowered);
        assert_true(graphs_equal(graph, lifted, OG_COMPARE_ALL));
        assert_reads(lifted);
    }
    og_graph_destroy(lifted);
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_CONTEXT(a_kernel_reads_attributes_and_their_defaults),
        IN_CONTEXT(a_saved_graph_loads_in_any_context_that_has_the_op),
        IN_CONTEXT(it_is_lowered_to_descriptors_and_lifted_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

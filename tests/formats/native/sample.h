/* A graph with all that version 1.0 of the formats can hold. The fixtures of that version hold it,
 * so it must not change. */
#ifndef OG_TESTS_FORMATS_NATIVE_SAMPLE_H
#define OG_TESTS_FORMATS_NATIVE_SAMPLE_H

#include "graph/editor.h"
#include "saving.h"

#define AWKWARD_NAME "\"q\" \\ \t\n\x01\x7F/ слой 层 \xF0\x9F\x98\x80"
#define BROKEN_NAME "caf\xE9 \xED\xA0\x80"
#define NAMED_ATTR(name, kind)                                                                     \
    { sizeof(og_attr_schema), name, kind }

enum { X = 0, BIAS = 5, COUNTER = 6, FLAG = 7, FIXED = 8, OPEN = 9, PRODUCT = 20, WIDTH = 100 };

/* -0, the least denormal, -inf, a plain NaN, a signalling one, and the greatest number. */
static const uint16_t odd_halves[] = {0x8000, 1, 0xFC00, 0x7E00, 0xFC01, 0x7BFF};
static const uint16_t odd_bfloats[] = {0x8000, 1, 0xFF80, 0x7FC0, 0xFF81, 0x7F7F};
static const uint32_t odd_floats[] = {0x80000000, 1,          0xFF800000,
                                      0x7FC00000, 0xFF800001, 0x7F7FFFFF};
static const uint64_t odd_doubles[] = {0x8000000000000000, 1,
                                       0xFFF0000000000000, 0x7FF8000000000000,
                                       0xFFF0000000000001, 0x7FEFFFFFFFFFFFFF};

static inline og_status copy_float(void *state, const og_node *node, const void *const *inputs,
                                   void *const *outputs, og_error *err) {
    (void)state, (void)node, (void)err;
    memcpy(outputs[0], inputs[0], sizeof(float));
    return OG_OK;
}

/* An op with an attribute of each kind. */
static inline og_status register_notes(og_context *context) {
    static const og_attr_schema attrs[] = {
        NAMED_ATTR("bool", OG_KIND_BOOL),     NAMED_ATTR("int", OG_KIND_INT),
        NAMED_ATTR("float", OG_KIND_FLOAT),   NAMED_ATTR("string", OG_KIND_STRING),
        NAMED_ATTR("bools", OG_KIND_BOOLS),   NAMED_ATTR("ints", OG_KIND_INTS),
        NAMED_ATTR("floats", OG_KIND_FLOATS), NAMED_ATTR("strings", OG_KIND_STRINGS),
        NAMED_ATTR("tensor", OG_KIND_TENSOR), NAMED_ATTR("graph", OG_KIND_GRAPH),
        NAMED_ATTR("empty", OG_KIND_FLOATS),  NAMED_ATTR("unset", OG_KIND_INT)};
    const og_custom_op op = {sizeof op,      "test.Notes",        1, .attr_count = COUNT_OF(attrs),
                             .attrs = attrs, .kernel = copy_float};
    return og_register_op(context, &op, &last_error);
}

static inline og_context *sample_context(void) {
    og_context *context = NULL;
    const og_context_options options = {sizeof options, 1};
    assert_ok(og_context_create(&options, &context, &last_error));
    assert_ok(register_notes(context));
    return context;
}

static inline og_graph *graph_in(og_context *context, og_graph_options options) {
    og_graph *graph = NULL;
    options.struct_size = sizeof options;
    assert_ok(og_graph_create(context, &options, &graph, &last_error));
    return graph;
}

static inline float sample_weight(int row, int column) {
    return (float)((row + 1) * (column % 7 - 3));
}

static inline void add_unread_constants(og_graph *graph) {
    const og_tensor *tensors[] = {TENSOR(OG_F16, SHAPE(6), (void *)odd_halves),
                                  TENSOR(OG_BF16, SHAPE(6), (void *)odd_bfloats),
                                  TENSOR(OG_F32, SHAPE(2, 3), (void *)odd_floats),
                                  TENSOR(OG_F64, SHAPE(6), (void *)odd_doubles),
                                  TENSOR(OG_I8, SHAPE(2), ((int8_t[]){INT8_MIN, INT8_MAX})),
                                  TENSOR(OG_I16, SHAPE(2), ((int16_t[]){INT16_MIN, INT16_MAX})),
                                  TENSOR(OG_I32, SHAPE(2), ((int32_t[]){INT32_MIN, INT32_MAX})),
                                  TENSOR(OG_I64, SHAPE(2), ((int64_t[]){INT64_MIN, INT64_MAX})),
                                  TENSOR(OG_U8, SHAPE(1), &(uint8_t){UINT8_MAX}),
                                  TENSOR(OG_U16, SHAPE(1), &(uint16_t){UINT16_MAX}),
                                  TENSOR(OG_U32, SHAPE(1), &(uint32_t){UINT32_MAX}),
                                  TENSOR(OG_U64, SHAPE(1), &(uint64_t){UINT64_MAX}),
                                  TENSOR(OG_BOOL, SHAPE(2), ((bool[]){true, false})),
                                  TENSOR(OG_F32, SHAPE(0, 3), NULL)};
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        new_constant(graph, tensors[i]);
}

/* As ONNX allows: a default whose shape the input leaves open. */
static inline void add_open_input(og_graph *graph) {
    static const og_literal fallback = {{OG_I32, 2, {1, 2}}, "\1\0\0\0\2\0\0"};
    const og_value *value =
        new_value(graph, DESC(OG_ROLE_INPUT, true, OPEN, BROKEN_NAME, OG_I32,
                              SHAPE(OG_UNKNOWN, OG_UNKNOWN), (const char *[]){"batch", NULL}));
    graph->inputs.items[value->position].fallback = &fallback;
}

static inline og_graph *new_branch(og_context *context, const char *kind) {
    og_graph *graph = graph_in(context, (og_graph_options){.name = kind});
    og_value *captured = new_value(graph, DESC(OG_ROLE_INPUT, .rank = OG_UNKNOWN));
    add_output(graph, apply(graph, OP(kind, VALUES(captured))));
    return graph;
}

static inline og_node *add_choice(og_context *context, og_graph *graph, og_value *value) {
    og_graph *negative = new_branch(context, "Neg"), *absolute = new_branch(context, "Abs");
    og_node *node = new_node(graph, OP("If", VALUES(og_graph_find_value(graph, FLAG), value),
                                       .capture_count = 1,
                                       OP_ATTRS(OG_GRAPH_ATTR("then_branch", negative),
                                                OG_GRAPH_ATTR("else_branch", absolute))));
    og_graph_destroy(negative);
    og_graph_destroy(absolute);
    return node;
}

static inline og_node *add_notes(og_context *context, og_graph *graph, og_value *value) {
    static uint8_t ramp[1025];
    for (size_t i = 0; i < sizeof ramp; i++)
        ramp[i] = (uint8_t)i;
    double floats[COUNT_OF(odd_doubles)];
    memcpy(floats, odd_doubles, sizeof floats);
    og_graph *inner =
        graph_in(context, (og_graph_options){0, "inner", OG_F64, OG_BF16, OG_F16, true, 0, true});
    add_output(inner, new_constant(inner, TENSOR(OG_U8, SHAPE(sizeof ramp), ramp)));
    og_node *node = new_node(
        graph,
        OP("test.Notes", VALUES(value), .has_id = true, .id = 0, .name = AWKWARD_NAME,
           OP_ATTRS(OG_BOOL_ATTR("bool", false), OG_INT_ATTR("int", INT64_MIN),
                    OG_FLOAT_ATTR("float", 0.1), OG_STRING_ATTR("string", ""),
                    OG_BOOLS_ATTR("bools", ((bool[]){true, false, true}), 3),
                    OG_INTS_ATTR("ints", ((int64_t[]){INT64_MAX, -1}), 2),
                    OG_FLOATS_ATTR("floats", floats, COUNT_OF(floats)),
                    OG_STRINGS_ATTR("strings", ((const char *[]){"", BROKEN_NAME, "inf"}), 3),
                    OG_TENSOR_ATTR("tensor", TENSOR(OG_U8, SHAPE(5, 205), ramp)),
                    OG_GRAPH_ATTR("graph", inner), OG_FLOATS_ATTR("empty", NULL, 0),
                    {"private", OG_KIND_INT, {.i = 1}, true})));
    og_graph_destroy(inner);
    return node;
}

static inline void add_sources(og_graph *graph) {
    float weights[3][WIDTH], bias[WIDTH];
    for (int column = 0; column < WIDTH; column++) {
        bias[column] = (float)column / 4;
        for (int row = 0; row < 3; row++)
            weights[row][column] = sample_weight(row, column);
    }
    new_value(graph,
              DESC(OG_ROLE_INPUT, true, X, "x", DESC_SHAPE(2, 3), .strides = (int64_t[]){1, 2}));
    new_value(graph, DESC(OG_ROLE_CONSTANT, true, UINT64_MAX, "w", OG_F32, SHAPE(3, WIDTH),
                          .data = weights));
    new_value(graph, DESC(OG_ROLE_VARIABLE, true, COUNTER, "counter", OG_F32));
    new_value(graph, DESC(OG_ROLE_INPUT, true, BIAS, "bias", OG_F32, SHAPE(WIDTH), .data = bias));
    new_value(graph, DESC(OG_ROLE_INPUT, true, FLAG, "flag", OG_BOOL, .is_by_value = true));
    new_value(graph, DESC(OG_ROLE_CONSTANT, true, FIXED, "fixed", OG_F32));
    add_open_input(graph);
    add_unread_constants(graph);
}

/* With v = min(x @ w + bias, 30), the first two outputs are -v if `flag` is set, and else |v|. The
 * third is the inverse deviation of v's rows. `counter` grows by `fixed`. */
static inline og_graph *new_sample(og_context *context) {
    og_graph *graph = graph_in(
        context, (og_graph_options){0, "sample", .io_dtype = OG_F32, .has_preferred_engine = true,
                                    .preferred_engine = og_name_id("reference")});
    add_sources(graph);
    og_value *product = new_value(graph, DESC(OG_ROLE_RESULT, true, PRODUCT, "product", OG_F32,
                                              SHAPE(2, WIDTH), .strides = (int64_t[]){1, 2}));
    og_node *multiply = new_node(graph, OP("MatMul", 2, NULL, ((uint64_t[]){X, UINT64_MAX}),
                                           .output_count = 1, .outputs = &product, .has_id = true,
                                           .id = UINT64_MAX, .compute_dtype = OG_F64));
    og_value *sum = apply(graph, OP("Add", VALUES(product, og_graph_find_value(graph, BIAS))));
    og_value *limit = new_value(
        graph, DESC(OG_ROLE_CONSTANT, .dtype = OG_F32, .data = &(float){30}, .is_by_value = true));
    og_value *clipped = apply(graph, OP("Clip", VALUES(sum, NULL, limit)));
    og_value *chosen = og_node_output(add_choice(context, graph, clipped), 0);
    og_value *norms[] = {new_value(graph, DESC(OG_ROLE_RESULT)), NULL,
                         new_value(graph, DESC(OG_ROLE_RESULT, .name = "inverse"))};
    new_node(graph, OP("LayerNormalization", VALUES(clipped, og_graph_find_value(graph, BIAS)),
                       .output_count = 3, .outputs = norms));
    og_node *notes = add_notes(context, graph, og_graph_find_value(graph, FIXED));
    og_value *counter = og_graph_find_value(graph, COUNTER);
    og_value *grown = apply(graph, OP("Add", VALUES(counter, og_node_output(notes, 0))));
    og_node *write = new_node(graph, OP("Assign", VALUES(counter, grown)));
    assert_ok(og_node_add_control(notes, write, &last_error));
    assert_ok(og_node_add_control(multiply, write, &last_error));
    const og_output_desc named = {sizeof named, chosen, "y", SHAPE(OG_UNKNOWN, WIDTH),
                                  (const char *[]){"rows", NULL}};
    assert_ok(og_graph_set_output(graph, 0, &named, &last_error));
    add_output(graph, chosen);
    add_output(graph, norms[2]);
    return graph;
}

#endif

/* Graphs that several tests of descriptors use. */
#ifndef OG_TESTS_DESCRIPTOR_SAMPLES_H
#define OG_TESTS_DESCRIPTOR_SAMPLES_H

#include "descriptor/shorthands.h"

static const og_format formats[] = {OG_FORMAT_OG, OG_FORMAT_JSON};

/* hipDNN's fixture: one max pooling. */
static inline og_graph *pooling_graph(const char *name, const char *node_name,
                                      og_flag generate_index, bool has_uids) {
    og_graph *graph =
        bench_graph(&(og_graph_options){sizeof(og_graph_options), name, OG_F32, OG_F32, OG_F32});
    og_value *x =
        new_value(graph, DESC(OG_ROLE_INPUT, has_uids, 40, "x", OG_F32, SHAPE(1, 3, 32, 32),
                              .strides = (int64_t[]){3072, 1024, 32, 1}));
    const og_resample_params params = {sizeof params,
                                       node_name,
                                       OG_RESAMPLE_MAX,
                                       OG_PADDING_ZERO,
                                       .window = {(int64_t[]){3, 3}, 2},
                                       .stride = {(int64_t[]){2, 2}, 2},
                                       .pre_padding = {(int64_t[]){1, 1}, 2},
                                       .post_padding = {(int64_t[]){1, 1}, 2},
                                       generate_index};
    og_value *y, *index;
    assert_ok(og_graph_add_resample(graph, x, &params, &y, &index, &last_error));
    assert_ok(og_value_set_desc(y, DESC(OG_ROLE_RESULT, has_uids, 41, "y"), &last_error));
    add_output(graph, y);
    if (index != NULL) {
        assert_ok(
            og_value_set_desc(index, DESC(OG_ROLE_RESULT, true, 42, "index", OG_I8), &last_error));
        add_output(graph, index);
    }
    assert_ok(og_graph_validate(graph, &last_error));
    return graph;
}

static inline og_graph *usual_pooling_graph(void) {
    return pooling_graph("ResampleFwdLiftingTestGraph", "test_op", OG_FLAG_UNSET, true);
}

/* Gives its captured input, after `kind` unless that is NULL. */
static inline og_graph *branch_of(const char *kind) {
    og_graph *branch = bench_graph(&(og_graph_options){sizeof(og_graph_options), kind});
    og_value *x = new_value(branch, DESC(OG_ROLE_INPUT, .name = "captured", .rank = OG_UNKNOWN));
    add_output(branch, kind != NULL ? apply(branch, OP(kind, VALUES(x))) : x);
    return branch;
}

/* A graph with one of everything that can be declared, and with gaps where things were removed. */
static inline og_graph *rich_graph(void) {
    og_graph *graph = bench_graph(&(og_graph_options){sizeof(og_graph_options), "rich", OG_F64,
                                                      OG_F64, OG_F32, true, -5, true});
    static const float weights[100] = {1, 2, 3};
    new_value(graph, DESC(OG_ROLE_INPUT, true, UINT64_MAX, "unread", OG_I8, OG_UNKNOWN));
    new_constant(graph, TENSOR(OG_F32, SHAPE(10, 10), (void *)weights));
    new_constant(graph, TENSOR(OG_I64, SHAPE(0), NULL));
    og_value *flag = new_value(graph, DESC(OG_ROLE_INPUT, .dtype = OG_BOOL, .data = &(bool){true}));
    og_value *limit = new_value(
        graph, DESC(OG_ROLE_CONSTANT, .dtype = OG_F32, .data = &(float){6}, .is_by_value = true));
    og_value *w = new_value(
        graph, DESC(OG_ROLE_VARIABLE, .name = "w", DESC_SHAPE(2, 3), .strides = (int64_t[]){1, 2}));
    og_value *frozen = new_value(graph, DESC(OG_ROLE_CONSTANT, DESC_SHAPE(3)));
    og_value *x = new_value(graph, DESC(OG_ROLE_INPUT, true, 0, "x", DESC_SHAPE(OG_UNKNOWN, 3),
                                        .dim_names = (const char *[]){"batch", NULL}));

    og_value *clipped =
        apply(graph, OP("Clip", VALUES(x, NULL, limit), .has_id = true, .name = "clip"));
    assert_ok(og_value_set_desc(clipped, DESC(.dtype = OG_F32, DESC_SHAPE(OG_UNKNOWN, OG_UNKNOWN)),
                                &last_error));
    og_value *deviation = new_value(graph, DESC(.name = "deviation"));
    og_node *norm =
        new_node(graph, OP("LayerNormalization", VALUES(clipped, frozen),
                           OP_ATTRS(OG_FLOAT_ATTR("epsilon", 0.5), OG_INT_ATTR("axis", -1)),
                           .output_count = 3,
                           .outputs = (og_value *[]){new_value(graph, DESC()), NULL, deviation},
                           .compute_dtype = OG_F32));
    og_node *fill = new_node(
        graph, OP("Constant",
                  OP_ATTRS(OG_TENSOR_ATTR("value", TENSOR(OG_F32, SHAPE(2, 3), (void *)weights)))));
    og_node *write = new_node(
        graph, OP("Assign", VALUES(w, og_node_output(fill, 0)), .has_id = true, .id = UINT64_MAX));
    assert_ok(og_node_add_control(write, norm, &last_error));
    assert_ok(og_node_add_control(fill, norm, &last_error));
    og_value *dropped = new_constant(graph, TENSOR(OG_F32, SHAPE(1), (void *)weights));
    assert_ok(og_node_remove(new_node(graph, OP("Neg", VALUES(dropped))), &last_error));
    assert_ok(og_value_remove(dropped, &last_error));
    og_graph *negated = branch_of("Neg"), *unchanged = branch_of(NULL);
    og_value *y = apply(graph, OP("If", VALUES(flag, og_node_output(norm, 0)), .capture_count = 1,
                                  OP_ATTRS(OG_GRAPH_ATTR("then_branch", negated),
                                           OG_GRAPH_ATTR("else_branch", unchanged))));
    og_graph_destroy(negated);
    og_graph_destroy(unchanged);

    const og_output_desc outputs[] = {
        {sizeof *outputs, y, "y", SHAPE(OG_UNKNOWN, 3), (const char *[]){"rows", NULL}},
        {sizeof *outputs, deviation},
        {sizeof *outputs, y, "y again"},
        {sizeof *outputs, x},
        {sizeof *outputs, limit, .dims = (int64_t[]){0}}};
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        assert_ok(og_graph_set_output(graph, i, &outputs[i], &last_error));
    return graph;
}

#endif

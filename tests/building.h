/* Shorthands for tests that build graphs through the public API. Each fails the test if its call
 * does. */
#ifndef OG_TESTS_BUILDING_H
#define OG_TESTS_BUILDING_H

#include "check.h"
#include "opgraph/opgraph.h"

/* Each of these stands for two arguments: a count, and the items. */
#define COUNTED(type, ...) COUNT_OF(((type[]){__VA_ARGS__})), ((type[]){__VA_ARGS__})
#define SHAPE(...) (int)COUNTED(int64_t, __VA_ARGS__)
#define VALUES(...) COUNTED(og_value *, __VA_ARGS__)
#define ATTRS(...) COUNTED(og_attr, __VA_ARGS__)

/* OP("Concat", VALUES(a, b), .name = "c") */
#define OP(...) (&(og_op_desc){sizeof(og_op_desc), __VA_ARGS__})
#define OP_ATTRS(...)                                                                              \
    .attr_count = COUNT_OF(((og_attr[]){__VA_ARGS__})), .attrs = ((og_attr[]){__VA_ARGS__})
#define DESC(...) (&(og_value_desc){sizeof(og_value_desc), __VA_ARGS__})
#define DESC_SHAPE(...)                                                                            \
    .rank = (int)COUNT_OF(((int64_t[]){__VA_ARGS__})), .dims = ((int64_t[]){__VA_ARGS__})
#define TENSOR(dtype, shape, data) (&(og_tensor){sizeof(og_tensor), dtype, shape, NULL, data})

static inline og_graph *new_graph(void) {
    og_graph *graph = NULL;
    assert_ok(og_graph_create(NULL, NULL, &graph, &last_error));
    return graph;
}

static inline og_value *new_value(og_graph *graph, const og_value_desc *desc) {
    og_value *value = NULL;
    assert_ok(og_graph_add_value(graph, desc, &value, &last_error));
    return value;
}

static inline og_value *new_input(og_graph *graph, const char *name, int rank,
                                  const int64_t *dims) {
    og_value *value = NULL;
    assert_ok(og_graph_add_input(graph, name, OG_F32, rank, dims, &value, &last_error));
    return value;
}

static inline og_value *new_constant(og_graph *graph, const og_tensor *tensor) {
    og_value *value = NULL;
    assert_ok(og_graph_add_constant(graph, NULL, tensor, &value, &last_error));
    return value;
}

static inline og_node *new_node(og_graph *graph, const og_op_desc *desc) {
    og_node *node = NULL;
    assert_ok(og_graph_add_op(graph, desc, &node, &last_error));
    return node;
}

/* The first result of a new op. */
static inline og_value *apply(og_graph *graph, const og_op_desc *desc) {
    return og_node_output(new_node(graph, desc), 0);
}

static inline void add_output(og_graph *graph, og_value *value) {
    assert_ok(og_graph_add_output(graph, value, &last_error));
}

static inline og_value_info info_of(const og_value *value) {
    og_value_info info = {sizeof info};
    og_value_get_info(value, &info);
    return info;
}

static inline og_node_info node_info(const og_node *node) {
    og_node_info info = {sizeof info};
    og_node_get_info(node, &info);
    return info;
}

static inline void assert_shape(const og_value *value, int rank, const int64_t *dims) {
    const og_value_info info = info_of(value);
    assert_int_equal(info.rank, rank);
    assert_memory_equal(info.dims, dims, (size_t)rank * sizeof *dims);
}

static inline void assert_strides(const og_value *value, int rank, const int64_t *strides) {
    const og_value_info info = info_of(value);
    assert_int_equal(info.rank, rank);
    assert_non_null(info.strides);
    assert_memory_equal(info.strides, strides, (size_t)rank * sizeof *strides);
}

static inline bool graphs_equal(const og_graph *a, const og_graph *b, og_comparison comparison) {
    bool is_equal = false;
    assert_ok(og_graph_equal(a, b, comparison, &is_equal, &last_error));
    return is_equal;
}

/* A session of a graph, and one run of it. */
typedef struct runner {
    og_session *session;
    og_run *run;
} runner;

/* `engine` may be NULL. */
static inline runner start_runner(const og_graph *graph, const char *engine) {
    runner r = {0};
    const og_session_options options = {sizeof options, engine};
    assert_ok(og_session_open_graph(graph, &options, &r.session, &last_error));
    assert_ok(og_run_create(r.session, &r.run, &last_error));
    return r;
}

static inline void bind_value(runner r, const og_value *value, void *data) {
    assert_ok(og_run_bind_uid(r.run, info_of(value).uid, data, &last_error));
}

/* Executes, and gives the first output's elements; NULL if there is no output. */
static inline const void *execute(runner r) {
    assert_ok(og_run_execute(r.run, &last_error));
    const og_tensor *output = og_run_output(r.run, 0);
    return output != NULL ? output->data : NULL;
}

static inline void stop_runner(runner r) {
    og_run_destroy(r.run);
    og_session_close(r.session);
}

#endif

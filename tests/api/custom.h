/* What the tests of custom ops and rules share. Each test has a context of its own. */
#ifndef OG_TESTS_API_CUSTOM_H
#define OG_TESTS_API_CUSTOM_H

#include "building.h"
#include "ledger.h"

#include <stdio.h>

#define CUSTOM(...) (&(og_custom_op){sizeof(og_custom_op), __VA_ARGS__})
#define SCHEMA(...) ((og_attr_schema){sizeof(og_attr_schema), __VA_ARGS__})
#define SCHEMAS(...)                                                                               \
    .attr_count = COUNT_OF(((og_attr_schema[]){__VA_ARGS__})),                                     \
    .attrs = ((og_attr_schema[]){__VA_ARGS__})
#define DTYPES(...)                                                                                \
    .dtype_count = COUNT_OF(((og_dtype[]){__VA_ARGS__})), .dtypes = ((og_dtype[]){__VA_ARGS__})
#define RULE(...) (&(og_custom_rule){sizeof(og_custom_rule), __VA_ARGS__})
#define ROOTS(...) COUNTED(const char *, __VA_ARGS__)

/* These declare callbacks, which need not use all their parameters. */
#define SPARE __attribute__((unused))
#define INFER(name)                                                                                \
    static SPARE og_status name(SPARE void *state, SPARE const og_node *node,                      \
                                SPARE og_inference *inference, SPARE og_error *err)
#define KERNEL(name)                                                                               \
    static SPARE og_status name(SPARE void *state, SPARE const og_node *node,                      \
                                SPARE const void *const *inputs, SPARE void *const *outputs,       \
                                SPARE og_error *err)
#define MAP(name)                                                                                  \
    static SPARE void name(SPARE void *state, SPARE const og_node *node, size_t count,             \
                           const void *const *inputs, void *output)
#define REWRITE(name)                                                                              \
    static SPARE og_status name(SPARE void *state, SPARE const og_node *node,                      \
                                SPARE og_rewriter *rewriter, SPARE og_value **outputs,             \
                                SPARE og_error *err)

#define FOR_ENGINES(engine)                                                                        \
    for (const char *const *engine##_at = engine_names, *(engine); ((engine) = *engine##_at);      \
         engine##_at++)

static const char *const engine_names[] = {"cpu", "reference", NULL};

static ledger book;
static og_context *context;

static inline int open_context(SPARE void **state) {
    book = (ledger){0};
    return ledger_context(&book, 2, &context, &last_error) != OG_OK;
}

static inline int close_context(SPARE void **state) {
    og_context_destroy(context);
    return book.live_bytes != 0;
}

#define IN_CONTEXT(test) cmocka_unit_test_setup_teardown(test, open_context, close_context)

static inline void add_kind(const og_custom_op *op) {
    assert_ok(og_register_op(context, op, &last_error));
}

static inline void add_rule(const og_custom_rule *rule) {
    assert_ok(og_register_rule(context, rule, &last_error));
}

static inline og_graph *context_graph(void) {
    og_graph *graph = NULL;
    assert_ok(og_graph_create(context, NULL, &graph, &last_error));
    return graph;
}

static inline og_status fail_with(og_error *err, og_status status, const char *cause) {
    snprintf(err->message, sizeof err->message, "%s", cause);
    return status;
}

static inline og_attr_value attr_of(const og_node *node, const char *name) {
    og_attr_value value = {0};
    og_node_get_attr(node, name, &value);
    return value;
}

static inline size_t element_count(const og_value *value) {
    const og_value_info info = info_of(value);
    size_t count = 1;
    for (int axis = 0; axis < info.rank; axis++)
        count *= (size_t)info.dims[axis];
    return count;
}

/* Small whole numbers, so that sums and products of them are exact. */
static inline void fill_pattern(float *x, size_t count, size_t seed) {
    for (size_t i = 0; i < count; i++)
        x[i] = (float)((i * i + 3 * i * seed + seed) % 7) - 3;
}

/* The first result of a new op; NULL once the rewriter has failed, which it remembers. */
static inline og_value *emit(og_rewriter *rewriter, const og_op_desc *desc) {
    og_value *result = NULL;
    return og_rewriter_add_op(rewriter, desc, &result, NULL) == OG_OK ? result : NULL;
}

static inline og_value *emit_scalar(og_rewriter *rewriter, float scalar) {
    og_value *result = NULL;
    const og_tensor tensor = {sizeof tensor, OG_F32, .data = &scalar};
    return og_rewriter_add_constant(rewriter, &tensor, &result, NULL) == OG_OK ? result : NULL;
}

static inline const og_plan_report *report_of(runner r) {
    const og_plan_report *report = NULL;
    assert_ok(og_run_report(r.run, &report, &last_error));
    return report;
}

/* The groups other than copies, with spaces between. */
static inline void assert_groups(runner r, const char *expected) {
    const og_plan_report *report = report_of(r);
    char text[1024] = "";
    size_t length = 0;
    for (size_t i = 0; i < report->group_count; i++)
        if (strcmp(report->groups[i]->ops, "Copy") != 0)
            length += (size_t)snprintf(text + length, sizeof text - length, "%s%s",
                                       length > 0 ? " " : "", report->groups[i]->ops);
    assert_string_equal(text, expected);
}

static inline void assert_floats(const void *actual, size_t count, const float *expected) {
    assert_close(actual, expected, count);
}
#define FLOATS(...) COUNTED(float, __VA_ARGS__)

/* Gives `x` to the graph's first input, and checks its first output on both engines. */
static inline void assert_computes(const og_graph *graph, float *x, size_t count,
                                   const float *expected) {
    og_value *input = NULL;
    og_graph_inputs(graph, &input, 1);
    FOR_ENGINES(engine) {
        const runner r = start_runner(graph, engine);
        if (input != NULL)
            bind_value(r, input, x);
        assert_close(execute(r), expected, count);
        stop_runner(r);
    }
}

/* Opens, binds and executes until something fails. */
static inline og_status try_to_run(const og_graph *graph, const char *engine, void *x) {
    og_value *input = NULL;
    og_graph_inputs(graph, &input, 1);
    runner r = {0};
    const og_session_options options = {sizeof options, engine};
    og_status status = og_session_open_graph(graph, &options, &r.session, &last_error);
    if (status == OG_OK)
        status = og_run_create(r.session, &r.run, &last_error);
    if (status == OG_OK && input != NULL)
        status = og_run_bind_uid(r.run, info_of(input).uid, x, &last_error);
    if (status == OG_OK)
        status = og_run_execute(r.run, &last_error);
    stop_runner(r);
    return status;
}

/* A graph of one op on the input x[3]. */
static inline og_graph *unary_graph(const char *kind) {
    og_graph *graph = context_graph();
    og_value *x = new_input(graph, "x", SHAPE(3));
    add_output(graph, apply(graph, OP(kind, VALUES(x), .name = "only")));
    return graph;
}

/* The elements backwards. */
KERNEL(reverse) {
    const size_t count = element_count(og_node_output(node, 0));
    for (size_t i = 0; i < count; i++)
        ((float *)outputs[0])[i] = ((const float *)inputs[0])[count - 1 - i];
    return OG_OK;
}

MAP(cube) {
    const float *x = inputs[0];
    for (size_t i = 0; i < count; i++)
        ((float *)output)[i] = x[i] * x[i] * x[i];
}

#endif

/* What stages, loops and sequences compile and allocate, and how sequences cross the API. */
#include "journeys.h"
#include "ledger.h"
#include "survive.h"

#include "api/handles.h"

static og_value *typed_input(og_graph *graph, const char *name, og_dtype dtype) {
    return new_value(graph, DESC(OG_ROLE_INPUT, .name = name, .dtype = dtype, .rank = OG_UNKNOWN));
}

static og_value *list_of(og_graph *graph, int64_t value) {
    return new_constant(graph, TENSOR(OG_I64, SHAPE(1), &value));
}

#define SCALAR(dtype, element) (&(og_tensor){sizeof(og_tensor), dtype, .data = (element)})

static void feed(runner r, const char *name, const og_tensor *tensor) {
    assert_ok(og_run_bind_input(r.run, name, tensor, &last_error));
}

static size_t count_plans(runner r) {
    return r.session->program.plans.count;
}

static og_graph *graph_of(const char *kind) {
    og_graph *graph = new_graph();
    add_output(graph, apply(graph, OP(kind, VALUES(typed_input(graph, "x", OG_F32)))));
    return graph;
}

TEST(data_with_the_same_count_shares_a_plan) {
    og_graph *graph = graph_of("NonZero");
    const runner r = start_runner(graph, NULL);
    for (int i = 0; i < 8; i++) {
        float x[8] = {0};
        x[i] = (float)i + 1;
        feed(r, "x", TENSOR(OG_F32, SHAPE(8), x));
        assert_int_equal(*(const int64_t *)execute(r), i);
    }
    assert_int_equal(count_plans(r), 2);
    stop_runner(r);
    og_graph_destroy(graph);
}

/* Each If goes by the sign of another element, once the one before has been taken. */
TEST(a_chain_of_ifs_needs_two_plans_for_each_and_not_one_for_each_way_through) {
    enum { IFS = 6 };
    og_graph *graph = new_graph(), *negate = graph_of("Neg"), *keep = graph_of("Identity");
    og_value *x = new_input(graph, "x", SHAPE(IFS));
    og_value *zero = new_constant(graph, SCALAR(OG_F32, &(float){0}));
    for (int i = 0; i < IFS; i++) {
        og_value *element = apply(graph, OP("Gather", VALUES(x, list_of(graph, i))));
        x = apply(graph, OP("If", VALUES(apply(graph, OP("Less", VALUES(element, zero))), x),
                            OP_ATTRS(OG_GRAPH_ATTR("then_branch", negate),
                                     OG_GRAPH_ATTR("else_branch", keep)),
                            .capture_count = 1));
    }
    add_output(graph, x);
    const runner r = start_runner(graph, NULL);
    for (int signs = 0; signs < 1 << IFS; signs++) {
        float given[IFS];
        for (int i = 0; i < IFS; i++)
            given[i] = signs >> i & 1 ? -1 : 1;
        feed(r, "x", TENSOR(OG_F32, SHAPE(IFS), given));
        assert_true(*(const float *)execute(r) == given[0] * given[IFS - 1]);
    }
    assert_int_equal(count_plans(r), 1 + 2 * IFS);
    stop_runner(r);
    og_graph_destroy(graph);
    og_graph_destroy(negate);
    og_graph_destroy(keep);
}

/* Trip i joins x[i:i+1] to the carried value by an op of this kind, and also gives it to a stack.
 */
static og_graph *new_loop(const char *kind, og_dtype carried) {
    og_graph *body = new_graph(), *graph = new_graph();
    og_value *start = new_value(body, DESC(OG_ROLE_INPUT, .dtype = OG_I64, DESC_SHAPE(1)));
    add_output(body, typed_input(body, "on", OG_BOOL));
    og_value *state = typed_input(body, "state", carried), *x = typed_input(body, "x", OG_F32);
    og_value *end = apply(body, OP("Add", VALUES(start, list_of(body, 1))));
    og_value *window = apply(body, OP("Slice", VALUES(x, start, end)));
    add_output(body, apply(body, OP(kind, VALUES(state, window))));
    add_output(body, window);
    og_value *inputs[] = {typed_input(graph, "n", OG_I64), NULL,
                          typed_input(graph, "start", carried), typed_input(graph, "x", OG_F32)};
    const og_node *loop =
        new_node(graph, OP("Loop", COUNT_OF(inputs), inputs, OP_ATTRS(OG_GRAPH_ATTR("body", body)),
                           .capture_count = 1));
    add_output(graph, og_node_output(loop, 0));
    add_output(graph, og_node_output(loop, 1));
    og_graph_destroy(body);
    return graph;
}

/* A copy of the graph in that context, which takes the graph's place. */
static og_graph *moved_to(og_context *context, og_graph *graph) {
    const saved file = save(graph, OG_FORMAT_OG);
    og_graph *copy = load(context, file);
    og_bytes_free(file.bytes);
    og_graph_destroy(graph);
    return copy;
}

enum { TRIPS = 100 };

static const og_tensor *counting(void) {
    static float elements[TRIPS];
    static const int64_t length = TRIPS;
    static const og_tensor tensor = {sizeof tensor, OG_F32, 1, &length, .data = elements};
    for (int i = 0; i < TRIPS; i++)
        elements[i] = (float)i;
    return &tensor;
}

TEST(a_body_is_compiled_once_and_a_warm_loop_allocates_nothing) {
    ledger book = {0};
    og_context *context = NULL;
    assert_ok(ledger_context(&book, 1, &context, &last_error));
    og_graph *graph = moved_to(context, new_loop("Add", OG_F32));
    const runner r = start_runner(graph, NULL);
    float start = 5;
    int64_t trips = TRIPS;
    feed(r, "n", SCALAR(OG_I64, &trips));
    feed(r, "start", TENSOR(OG_F32, SHAPE(1), &start));
    feed(r, "x", counting());
    execute(r);
    assert_int_equal(count_plans(r), 4); /* two stages each */
    const size_t requests = book.requests;
    assert_true(*(const float *)execute(r) == 4955);
    assert_int_equal(book.requests, requests);
    assert_close(og_run_output(r.run, 1)->data, counting()->data, TRIPS);
    stop_runner(r);
    og_graph_destroy(graph);
    og_context_destroy(context);
    assert_int_equal(book.live_bytes, 0);
}

/* The bytes that a session holds once it has run so many NonZeros in a row. */
static size_t held_by_chain(int links) {
    ledger book = {0};
    og_context *context = NULL;
    assert_ok(ledger_context(&book, 1, &context, &last_error));
    og_graph *graph = new_graph();
    og_value *x = typed_input(graph, "x", OG_F32);
    for (int i = 0; i < links; i++)
        x = apply(graph, OP("NonZero", VALUES(x)));
    add_output(graph, x);
    graph = moved_to(context, graph);
    const runner r = start_runner(graph, NULL);
    feed(r, "x", TENSOR(OG_F32, SHAPE(1), &(float){0}));
    execute(r);
    const size_t held = book.live_bytes;
    stop_runner(r);
    og_graph_destroy(graph);
    og_context_destroy(context);
    return held;
}

TEST(a_chain_of_stages_takes_memory_in_proportion_to_its_length) {
    assert_in_range(held_by_chain(400), 1, 5 * held_by_chain(100));
}

static const og_dtype list_type = OG_SEQUENCE | OG_F32;

static void assert_list(const og_tensor *list, int count, const float *firsts) {
    assert_true(list->dtype == list_type && list->rank == 1 && list->dims[0] == count);
    for (int i = 0; i < count; i++)
        assert_true(*(float *)((const og_tensor *const *)list->data)[i]->data == firsts[i]);
}

TEST(a_sequence_is_copied_when_bound_and_may_be_the_runs_own_output) {
    og_graph *original = new_loop("SequenceInsert", list_type);
    og_graph *graph = lowered_and_lifted(original);
    assert_true(graphs_equal(original, graph, OG_COMPARE_ALL));
    const runner r = start_runner(graph, NULL);
    assert_int_equal(og_session_output(r.session, 0)->dtype, list_type);
    float element = 7;
    int64_t trips = 2;
    const og_tensor *tensors[] = {SCALAR(OG_F32, &element), SCALAR(OG_I64, &trips), NULL};
    feed(r, "n", tensors[1]);
    feed(r, "x", counting());
    feed(r, "start", TENSOR(list_type, SHAPE(1), tensors));
    element = 8;
    const struct {
        const og_tensor *tensor;
        const char *cause;
    } wrong[] = {
        {TENSOR(list_type, SHAPE(2), tensors), "tensor 1: expected type float32, got int64"},
        {TENSOR(list_type, SHAPE(1), tensors + 2), "tensor 0: is NULL"},
        {TENSOR(list_type, SHAPE(1, 1), tensors), "needs rank 1"},
        {tensors[0], "expected type sequence(float32), got float32"}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_int_equal(og_run_bind_input(r.run, "start", wrong[i].tensor, &last_error),
                         OG_INVALID_ARGUMENT);
        assert_non_null(strstr(last_error.message, wrong[i].cause));
    }
    execute(r);
    const og_tensor *list = og_run_output(r.run, 0);
    feed(r, "start", list);
    feed(r, "x", ((const og_tensor *const *)list->data)[2]);
    assert_list(list, 3, (float[]){7, 0, 1});
    trips = 1;
    for (int round = 0; round < 2; round++) {
        execute(r);
        assert_list(og_run_output(r.run, 0), 4, (float[]){7, 0, 1, 1});
    }
    stop_runner(r);
    og_graph_destroy(graph);
    og_graph_destroy(original);
}

TEST(a_sequence_has_neither_a_shape_nor_data_and_cannot_be_declared_of_a_tensor) {
    og_graph *graph = graph_of("Relu");
    og_value *result = NULL;
    og_graph_outputs(graph, &result, 1);
    assert_int_equal(og_value_set_desc(result, DESC(.dtype = list_type), NULL), OG_INVALID_GRAPH);
    const og_value_desc *wrong[] = {DESC(OG_ROLE_INPUT, .dtype = list_type, DESC_SHAPE(2)),
                                    DESC(OG_ROLE_INPUT, .dtype = list_type, .data = &result),
                                    DESC(OG_ROLE_VARIABLE, .dtype = OG_OPTIONAL | OG_F32),
                                    DESC(OG_ROLE_INPUT, .dtype = OG_SEQUENCE)};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(og_graph_add_value(graph, wrong[i], NULL, NULL), OG_INVALID_ARGUMENT);
    og_graph_destroy(graph);
}

/* Returns how many allocations it took from the graph to the result. */
static size_t append_with_failure(size_t failing, int64_t trips) {
    ledger book = {0};
    og_context *context = NULL;
    assert_ok(ledger_context(&book, 1, &context, &last_error));
    og_graph *graph = moved_to(context, new_loop("SequenceInsert", list_type));
    const size_t before = book.requests;
    book.failing_request = failing > 0 ? before + failing : 0;
    runner r;
    const og_plan_report *report;
    const og_tensor *first = SCALAR(OG_F32, &(float){0});
    SURVIVE(og_session_open_graph(graph, NULL, &r.session, &last_error));
    SURVIVE(og_run_create(r.session, &r.run, &last_error));
    SURVIVE(og_run_bind_input(r.run, "start", TENSOR(list_type, SHAPE(1), &first), &last_error));
    feed(r, "n", SCALAR(OG_I64, &trips));
    feed(r, "x", counting());
    SURVIVE(og_run_report(r.run, &report, &last_error));
    SURVIVE(og_run_execute(r.run, &last_error));
    assert_int_equal(og_run_output(r.run, 0)->dims[0], 1 + trips);
    assert_close(og_run_output(r.run, 1)->data, counting()->data, (size_t)trips);
    stop_runner(r);
    og_graph_destroy(graph);
    og_context_destroy(context);
    assert_int_equal(book.live_bytes, 0);
    return book.requests - before;
}

TEST(any_allocation_may_fail) {
    for (int64_t trips = 0; trips <= TRIPS; trips += TRIPS)
        for (size_t failing = append_with_failure(0, trips); failing > 0; failing--)
            append_with_failure(failing, trips);
}

static void cancel_after_many_steps(void *state, size_t done, size_t total) {
    (void)done, (void)total;
    static int steps;
    if (++steps == 1000)
        og_run_cancel(state);
}

TEST(an_endless_loop_can_be_cancelled) {
    og_graph *body = new_graph(), *graph = new_graph();
    typed_input(body, "i", OG_I64);
    add_output(body, typed_input(body, "on", OG_BOOL));
    add_output(body, typed_input(body, "x", OG_F32));
    add_output(graph,
               apply(graph, OP("Loop", VALUES(NULL, NULL, new_input(graph, "x", SHAPE(TRIPS))),
                               OP_ATTRS(OG_GRAPH_ATTR("body", body)))));
    const runner r = start_runner(graph, NULL);
    feed(r, "x", counting());
    og_run_set_progress(r.run, cancel_after_many_steps, r.run);
    assert_int_equal(og_run_execute(r.run, &last_error), OG_CANCELLED);
    stop_runner(r);
    og_graph_destroy(graph);
    og_graph_destroy(body);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(data_with_the_same_count_shares_a_plan),
        cmocka_unit_test(a_chain_of_ifs_needs_two_plans_for_each_and_not_one_for_each_way_through),
        cmocka_unit_test(a_body_is_compiled_once_and_a_warm_loop_allocates_nothing),
        cmocka_unit_test(a_chain_of_stages_takes_memory_in_proportion_to_its_length),
        cmocka_unit_test(a_sequence_is_copied_when_bound_and_may_be_the_runs_own_output),
        cmocka_unit_test(
            a_sequence_has_neither_a_shape_nor_data_and_cannot_be_declared_of_a_tensor),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(an_endless_loop_can_be_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

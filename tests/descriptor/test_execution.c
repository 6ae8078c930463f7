/* Building and running through descriptors alone. */
#include "descriptor/samples.h"

#include <pthread.h>

enum { X = 0, W, PRODUCT, BIAS, SUM, Y };

#define assert_run_refused(plan, pack, words)                                                      \
    assert_refused(og_descriptor_execute(plan, finalize(pack), &last_error), OG_INVALID_ARGUMENT,  \
                   words)

static og_descriptor *choice_for(og_descriptor *graph) {
    return set(create(OG_DESCRIPTOR_ENGINE_CHOICE), OG_CHOICE_GRAPH, DESCRIPTORS(graph));
}

static og_descriptor *plan_for(og_descriptor *choice) {
    return set(create(OG_DESCRIPTOR_PLAN), OG_PLAN_CHOICE, DESCRIPTORS(finalize(choice)));
}

static og_descriptor *compile(og_descriptor *graph) {
    return finalize(plan_for(choice_for(finalize(graph))));
}

/* Takes UIDS(...), POINTERS(...), and leaves the pack open. */
static og_descriptor *pack_of(og_tag uid_tag, size_t uid_count, const uint64_t *uids,
                              og_tag pointer_tag, size_t pointer_count, void *const *pointers) {
    og_descriptor *pack =
        set(create(OG_DESCRIPTOR_VARIANT_PACK), OG_PACK_UIDS, uid_tag, uid_count, uids);
    return set(pack, OG_PACK_POINTERS, pointer_tag, pointer_count, pointers);
}

static void run(const og_descriptor *plan, og_descriptor *pack) {
    assert_ok(og_descriptor_execute(plan, finalize(pack), &last_error));
}

static og_descriptor *matrix(uint64_t uid, int64_t rows, int64_t columns, int64_t row_stride,
                             int64_t column_stride) {
    return set(tensor(uid, SHAPE(rows, columns)), OG_TENSOR_STRIDES,
               INTS(row_stride, column_stride));
}

/* y [3, 2] = Relu(x [3, 2] w + bias), with the operations out of order. w is [[1, 2], [3, -4]],
 * given by its columns, y is column-major, and the bias has the default 1. */
static og_descriptor *layer_graph(void) {
    og_descriptor *x = finalize(matrix(X, 3, 2, 2, 1)), *y = finalize(matrix(Y, 3, 2, 1, 3));
    og_descriptor *w =
        finalize(set(matrix(W, 2, 2, 1, 2), OG_TENSOR_DATA, FLOAT_BYTES(1, 3, 2, -4)));
    og_descriptor *bias = set(tensor(BIAS, SHAPE(1)), OG_TENSOR_DATA, FLOAT_BYTES(1));
    finalize(
        set(set(bias, OG_TENSOR_ROLE, INTS(OG_ROLE_INPUT)), OG_TENSOR_IS_BY_VALUE, BOOLS(true)));
    og_descriptor *product = finalize(virtual_tensor(PRODUCT)),
                  *sum = finalize(virtual_tensor(SUM));
    return graph_of(DESCRIPTORS(operation("Relu", y, DESCRIPTORS(sum)),
                                operation("MatMul", product, DESCRIPTORS(x, w)),
                                operation("Add", sum, DESCRIPTORS(product, bias))));
}

static float layer_x[] = {1, 0, 0, 1, 2, 1};
static const float layer_y[] = {2, 4, 6, 3, 0, 1};

TEST(a_graph_written_as_descriptors_runs_on_each_engine) {
    og_descriptor *graph = finalize(layer_graph());
    const int64_t engines[] = {og_name_id("cpu"), og_name_id("reference")};
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        float y[6] = {0};
        const og_descriptor *plan =
            finalize(plan_for(set(choice_for(graph), OG_CHOICE_ENGINE, INTS(engines[i]))));
        assert_items(plan, OG_PLAN_ENGINE, INTS(engines[i]));
        run(plan, pack_of(UIDS(Y, X), POINTERS(y, layer_x)));
        assert_close(y, layer_y, 6);
    }
}

TEST(a_preference_is_soft_and_a_choice_is_hard) {
    const int64_t cpu = og_name_id("cpu"), reference = og_name_id("reference");
    assert_items(finalize(choice_for(finalize(layer_graph()))), OG_CHOICE_ENGINES,
                 INTS(cpu, reference));
    assert_items(compile(set(layer_graph(), OG_GRAPH_PREFERRED_ENGINE, INTS(99))), OG_PLAN_ENGINE,
                 INTS(cpu));
    og_descriptor *graph = set(layer_graph(), OG_GRAPH_PREFERRED_ENGINE, INTS(reference));
    assert_items(compile(graph), OG_PLAN_ENGINE, INTS(reference));
    og_descriptor *choice = set(choice_for(graph), OG_CHOICE_ENGINE, INTS(99));
    assert_refused(og_descriptor_finalize(choice, &last_error), OG_UNSUPPORTED,
                   "no engine has the id 99");
    assert_items(finalize(plan_for(set(choice, OG_CHOICE_ENGINE, INTS(cpu)))), OG_PLAN_ENGINE,
                 INTS(cpu));
    assert_items(choice, OG_CHOICE_ENGINES, INTS(reference, cpu));
}

/* Only the reference engine sums in double precision, in which the products do not overflow. */
TEST(the_chosen_engine_is_the_one_that_runs) {
    og_descriptor *a = finalize(tensor(1, SHAPE(1, 3))), *b = finalize(tensor(2, SHAPE(3, 1)));
    og_descriptor *graph = finalize(graph_of(
        DESCRIPTORS(operation("MatMul", finalize(tensor(3, SHAPE(1, 1))), DESCRIPTORS(a, b)))));
    for (int is_reference = 0; is_reference <= 1; is_reference++) {
        float terms[] = {3e38F, -3e38F, 1}, factors[] = {2, 2, 1}, y = -1;
        const int64_t engine = og_name_id(is_reference ? "reference" : "cpu");
        run(finalize(plan_for(set(choice_for(graph), OG_CHOICE_ENGINE, INTS(engine)))),
            pack_of(UIDS(1, 2, 3), POINTERS(terms, factors, &y)));
        assert_true(is_reference ? y == 1 : !isfinite(y));
    }
}

TEST(nothing_of_an_earlier_pack_lingers) {
    const og_descriptor *plan = compile(layer_graph());
    float y[6], bias = 10;
    run(plan, pack_of(UIDS(X, Y, BIAS), POINTERS(layer_x, y, &bias)));
    assert_close(y, (float[]){11, 13, 15, 12, 6, 10}, 6);
    run(plan, pack_of(UIDS(X, Y), POINTERS(layer_x, y)));
    assert_close(y, layer_y, 6);
    assert_run_refused(plan, pack_of(UIDS(Y), POINTERS(y)), "the pack lacks uid 0");
    assert_run_refused(plan, pack_of(UIDS(X), POINTERS(layer_x)), "the pack lacks uid 5");
    assert_run_refused(plan, pack_of(UIDS(X, Y, SUM), POINTERS(layer_x, y, y)),
                       "no input or output has the uid 4");
}

TEST(finalizing_a_plan_compiles_it_so_that_executing_allocates_nothing) {
    const og_descriptor *plan = compile(layer_graph());
    float y[2][6];
    const og_descriptor *packs[] = {finalize(pack_of(UIDS(X, Y), POINTERS(layer_x, y[0]))),
                                    finalize(pack_of(UIDS(Y, X), POINTERS(y[1], layer_x)))};
    const size_t requests = bench.book.requests;
    for (int i = 0; i < 4; i++) {
        assert_ok(og_descriptor_execute(plan, packs[i % 2], &last_error));
        assert_close(y[i % 2], layer_y, 6);
    }
    assert_int_equal(bench.book.requests, requests);
}

TEST(an_index_too_narrow_is_refused_by_the_plan) {
    og_graph *graph = pooling_graph(NULL, NULL, OG_FLAG_TRUE, true);
    og_descriptor *plan = plan_for(choice_for(lower(graph, true)));
    og_graph_destroy(graph);
    assert_refused(og_descriptor_finalize(plan, &last_error), OG_UNSUPPORTED,
                   "int8 cannot hold positions up to 1023");
    assert_int_equal(og_descriptor_list(plan, NULL, 0), 1);
}

typedef struct worker {
    const og_descriptor *plan, *pack;
    float x[6], y[6], base;
    int wrong_results;
} worker;

static void *work(void *argument) {
    worker *w = argument;
    for (int round = 0; round < 500; round++) {
        w->x[0] = w->base + (float)round;
        w->wrong_results += og_descriptor_execute(w->plan, w->pack, NULL) != OG_OK ||
                            w->y[0] != w->x[0] + 1 || w->y[3] != 2 * w->x[0] + 1;
    }
    return NULL;
}

TEST(threads_share_a_plan) {
    const og_descriptor *plan = compile(layer_graph());
    worker workers[4];
    pthread_t threads[COUNT_OF(workers)];
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        workers[i] = (worker){plan, .base = 1000 * (float)i};
        workers[i].pack = finalize(pack_of(UIDS(X, Y), POINTERS(workers[i].x, workers[i].y)));
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(workers[i].wrong_results, 0);
    }
}

TEST(a_variable_is_written_in_the_packs_buffer) {
    og_descriptor *total =
        finalize(set(tensor(1, SHAPE(2)), OG_TENSOR_ROLE, INTS(OG_ROLE_VARIABLE)));
    og_descriptor *step = finalize(tensor(2, SHAPE(2))), *sum = finalize(virtual_tensor(3));
    const og_descriptor *plan = compile(graph_of(
        DESCRIPTORS(operation("Assign", finalize(virtual_tensor(4)), DESCRIPTORS(total, sum)),
                    operation("Neg", finalize(tensor(5, SHAPE(2))), DESCRIPTORS(total)),
                    operation("Add", sum, DESCRIPTORS(total, step)))));
    float totals[] = {1, 2}, steps[] = {10, 20}, before[2];
    for (int i = 0; i < 3; i++)
        run(plan, pack_of(UIDS(1, 2, 5), POINTERS(totals, steps, before)));
    assert_close(totals, (float[]){31, 62}, 2);
    assert_close(before, (float[]){-21, -42}, 2);
}

TEST(a_uid_has_one_buffer_however_often_it_is_an_output) {
    og_descriptor *x = finalize(tensor(1, SHAPE(1))), *y = finalize(tensor(2, SHAPE(1)));
    og_descriptor *c = finalize(set(tensor(3, SHAPE(1)), OG_TENSOR_DATA, FLOAT_BYTES(5)));
    og_descriptor *graph = set(graph_of(DESCRIPTORS(operation("Add", y, DESCRIPTORS(x, c)))),
                               OG_GRAPH_OUTPUTS, DESCRIPTORS(y, x, y, c));
    const og_descriptor *plan =
        compile(set(graph, OG_GRAPH_OUTPUT_NAMES, STRINGS("a", NULL, "b", NULL)));
    float data[] = {1, 0, 0};
    run(plan, pack_of(UIDS(1, 2, 3), POINTERS(data, data + 1, data + 2)));
    assert_close(data, (float[]){1, 6, 5}, 3);
    data[0] = data[2] = 2;
    run(plan, pack_of(UIDS(1, 2), POINTERS(data, data + 1)));
    assert_close(data, (float[]){2, 7, 2}, 3);
}

static og_descriptor *overriding(float *y, og_descriptor *x_shape, og_descriptor *y_shape) {
    return set(pack_of(UIDS(X, Y), POINTERS(layer_x, y)), OG_PACK_OVERRIDES,
               DESCRIPTORS(finalize(x_shape), finalize(y_shape)));
}

static og_descriptor *two_rows_of_y(void) {
    return matrix(Y, 2, 2, 1, 2);
}

TEST(overrides_apply_to_one_execution) {
    const og_descriptor *plan = compile(set(layer_graph(), OG_GRAPH_OVERRIDE_SHAPES, BOOLS(true)));
    float y[6] = {-1, -1, -1, -1, -1, -1};
    run(plan, overriding(y, matrix(X, 2, 2, 4, 1), two_rows_of_y()));
    assert_close(y, (float[]){2, 6, 3, 1, -1, -1}, 6);
    run(plan, overriding(y, matrix(X, 1, 2, 1, 3), matrix(Y, 1, 2, 9, 1)));
    assert_close(y, (float[]){5, 0, 3, 1, -1, -1}, 6);
    run(plan, set(pack_of(UIDS(X, Y), POINTERS(layer_x, y)), OG_PACK_OVERRIDES, OG_TAG_DESCRIPTOR,
                  0, NULL));
    assert_close(y, layer_y, 6);
}

TEST(overrides_that_break_a_rule_are_refused) {
    float y[8];
    assert_run_refused(compile(layer_graph()),
                       overriding(y, matrix(X, 2, 2, 2, 1), two_rows_of_y()),
                       "the override of uid 0: OG_GRAPH_OVERRIDE_SHAPES is not true");
    const og_descriptor *plan = compile(set(layer_graph(), OG_GRAPH_OVERRIDE_SHAPES, BOOLS(true)));
    const struct {
        og_descriptor *x;
        const char *words;
    } cases[] = {
        {matrix(X, 4, 2, 2, 1), "axis 0 has the length 4, over the declared 3"},
        {matrix(X, 2, 2, 1, 2), "the strides are not in the declared order"},
        {set(tensor(X, SHAPE(2)), OG_TENSOR_STRIDES, INTS(1)), "the rank is 1, not 2"},
        {matrix(X, 3, 2, 2, 1), "has shape [3,2], but its buffer has shape [2,2]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_run_refused(plan, overriding(y, cases[i].x, two_rows_of_y()), cases[i].words);
}

TEST(a_pack_that_contradicts_itself_is_not_finalized) {
    float y[6];
    const struct {
        og_descriptor *pack;
        const char *words;
    } cases[] = {
        {pack_of(UIDS(X, Y), POINTERS(y)), "2 uids, but 1 pointers"},
        {pack_of(UIDS(Y, Y), POINTERS(y, y)), "uid 5 is in the pack twice"},
        {pack_of(UIDS(X, Y), POINTERS(y, NULL)), "uid 5 has a NULL pointer"},
        {overriding(y, two_rows_of_y(), two_rows_of_y()),
         "the override of uid 5: it is given twice"},
        {overriding(y, matrix(W, 2, 2, 2, 1), two_rows_of_y()), "uid 1: it is not in the pack"},
        {overriding(y, matrix(X, 0, 2, 2, 1), two_rows_of_y()), "must be positive"},
        {overriding(y, matrix(X, 2, 2, 2, 0), two_rows_of_y()), "must be positive"},
        {overriding(y, tensor(X, SHAPE(2, 2)), two_rows_of_y()), "needs dims and strides"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(og_descriptor_finalize(cases[i].pack, &last_error), OG_INVALID_ARGUMENT,
                       cases[i].words);
}

TEST(an_open_shape_needs_an_override_but_no_flag) {
    og_descriptor *x = finalize(tensor(X, SHAPE(OG_UNKNOWN, 2))),
                  *out = finalize(tensor(Y, SHAPE(OG_UNKNOWN, 2)));
    const og_descriptor *plan =
        compile(graph_of(DESCRIPTORS(operation("Neg", out, DESCRIPTORS(x)))));
    float y[4];
    assert_run_refused(plan, pack_of(UIDS(X, Y), POINTERS(layer_x, y)), "uid 0 has no fixed shape");
    assert_run_refused(plan, overriding(y, matrix(X, 2, 1, 1, 1), matrix(Y, 2, 1, 1, 1)),
                       "expected shape [?,2]");
    run(plan, overriding(y, matrix(X, 2, 2, 3, 1), two_rows_of_y()));
    assert_close(y, (float[]){-1, -1, 0, -2}, 4);
}

static void add_amount(void *state, const og_node *node, size_t count, const void *const *inputs,
                       void *output) {
    (void)state;
    const double amount = og_node_find_attr(node, "amount")->value.f;
    for (size_t i = 0; i < count; i++)
        ((float *)output)[i] = ((const float *)inputs[0])[i] + (float)amount;
}

TEST(a_custom_op_runs_in_a_handle_that_knows_it) {
    const og_attr_schema amount = {sizeof amount, "amount", OG_KIND_FLOAT, true};
    const og_custom_op shift = {sizeof shift,     "Shift", 1,
                                .attr_count = 1,  &amount, OG_FUSION_ELEMENTWISE,
                                .map = add_amount};
    assert_ok(og_register_op(bench.context, &shift, &last_error));
    og_descriptor *op = operation("Shift", finalize(tensor(Y, SHAPE(2))),
                                  DESCRIPTORS(finalize(tensor(X, SHAPE(2)))));
    og_descriptor *graph =
        graph_of(DESCRIPTORS(set(op, og_name_id("amount"), OG_TAG_FLOAT, 1, &(double){0.5})));
    assert_refused(og_descriptor_finalize(set(graph, OG_GRAPH_HANDLE, HANDLE(NULL)), &last_error),
                   OG_UNSUPPORTED, "operation 0: no op 'Shift' is registered");
    float y[2];
    run(compile(set(graph, OG_GRAPH_HANDLE, HANDLE(bench.context))),
        pack_of(UIDS(X, Y), POINTERS(layer_x, y)));
    assert_close(y, (float[]){1.5F, 0.5F}, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BENCH_TEST(a_graph_written_as_descriptors_runs_on_each_engine),
        BENCH_TEST(a_preference_is_soft_and_a_choice_is_hard),
        BENCH_TEST(the_chosen_engine_is_the_one_that_runs),
        BENCH_TEST(nothing_of_an_earlier_pack_lingers),
        BENCH_TEST(finalizing_a_plan_compiles_it_so_that_executing_allocates_nothing),
        BENCH_TEST(an_index_too_narrow_is_refused_by_the_plan),
        BENCH_TEST(threads_share_a_plan),
        BENCH_TEST(a_variable_is_written_in_the_packs_buffer),
        BENCH_TEST(a_uid_has_one_buffer_however_often_it_is_an_output),
        BENCH_TEST(overrides_apply_to_one_execution),
        BENCH_TEST(overrides_that_break_a_rule_are_refused),
        BENCH_TEST(a_pack_that_contradicts_itself_is_not_finalized),
        BENCH_TEST(an_open_shape_needs_an_override_but_no_flag),
        BENCH_TEST(a_custom_op_runs_in_a_handle_that_knows_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

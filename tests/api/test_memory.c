/* What the API allocates, and what it does when it can't. */
#include "api/models.h"
#include "survive.h"

TEST(a_warm_run_allocates_nothing) {
    const char *const engines[] = {NULL, "reference"}; /* NULL is the default */
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        const og_session_options options = {sizeof options, .engine = engines[i]};
        fixture *f = open_fixture("network.onnx", &options);
        float x[2][NETWORK_INPUT] = {{0}}, y[NETWORK_OUTPUT];
        bind_input(f->run, "x", FLOATS(x[0], 1, 3, 6, 6));
        bind_output(f->run, "y", FLOATS(y, 1, 9, 8));
        execute(f->run);
        const size_t requests = f->book.requests;
        for (int round = 0; round < 4; round++) {
            bind_input(f->run, "x", FLOATS(x[round % 2], 1, 3, 6, 6));
            execute(f->run);
        }
        assert_int_equal(f->book.requests, requests);
        close_fixture(f);
    }
}

TEST(a_prepared_run_allocates_nothing) {
    fixture *f = open_fixture("network.onnx", NULL);
    float x[2 * NETWORK_INPUT] = {0};
    bind_input(f->run, "x", FLOATS(x, 2, 3, 6, 6));
    const size_t before = f->book.requests;
    assert_ok(og_run_prepare(f->run, &last_error));
    const size_t prepared = f->book.requests;
    assert_true(prepared > before);
    execute(f->run);
    assert_int_equal(f->book.requests, prepared);
    close_fixture(f);
}

/* The bytes held after running every batch size, the largest first. */
static size_t held_after_every_batch(size_t max_plans) {
    const og_session_options options = {sizeof options, .max_plans = max_plans};
    fixture *f = open_fixture("affine.onnx", &options);
    size_t held[3];
    for (size_t lap = 0; lap < COUNT_OF(held); lap++) {
        for (int batch = MAX_BATCH; batch > 0; batch--)
            assert_true(affine_is_right(f->run, batch, batch));
        held[lap] = f->book.live_bytes;
    }
    assert_int_equal(held[2], held[1]);
    close_fixture(f);
    return held[2];
}

TEST(max_plans_bounds_what_changing_shapes_hold) {
    assert_true(held_after_every_batch(1) < held_after_every_batch(MAX_BATCH));
}

typedef struct scenario {
    const char *path, *engine;
    const og_tensor *inputs[2];
    size_t output_size;
} scenario;

/* Goes from no context to a result and back, and returns how many allocations that asked for. */
static size_t play(const scenario *scene, size_t failing_request, float *result) {
    ledger book = {.failing_request = failing_request};
    const og_session_options options = {sizeof options, .engine = scene->engine};
    og_context *context;
    og_session *session;
    og_run *run;
    const og_plan_report *plan;
    SURVIVE(ledger_context(&book, 2, &context, &last_error));
    SURVIVE(og_session_open(context, scene->path, &options, &session, &last_error));
    SURVIVE(og_run_create(session, &run, &last_error));
    for (size_t i = 0; i < COUNT_OF(scene->inputs) && scene->inputs[i] != NULL; i++)
        SURVIVE(og_run_bind_input(run, og_session_input(session, i)->name, scene->inputs[i],
                                  &last_error));
    SURVIVE(og_run_prepare(run, &last_error));
    SURVIVE(og_run_report(run, &plan, &last_error));
    SURVIVE(og_run_profile(run, 2, &plan, &last_error));
    SURVIVE(og_run_execute(run, &last_error));
    memcpy(result, og_run_output(run, 0)->data, scene->output_size * sizeof(float));
    og_run_destroy(run);
    og_session_close(session);
    og_context_destroy(context);
    assert_int_equal(book.live_bytes, 0);
    return book.requests;
}

TEST(each_allocation_may_fail) {
    float x[NETWORK_INPUT], expected[NETWORK_OUTPUT], actual[NETWORK_OUTPUT];
    fill(x, COUNT_OF(x), 0);
    og_tensor *strided = FLOATS(x, 4, 3);
    strided->strides = (int64_t[]){1, 4};
    const scenario scenes[] = {
        {"network.onnx", NULL, {FLOATS(x, 1, 3, 6, 6)}, NETWORK_OUTPUT},
        {"external.onnx", "reference", {FLOATS(x, 1, 3, 6, 6)}, NETWORK_OUTPUT},
        {"reshape.onnx", NULL, {FLOATS(x, 6), INT64S(2, 3)}, 6},
        {"affine.onnx", NULL, {strided}, 8},
    };
    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        const size_t requests = play(&scenes[i], 0, expected);
        assert_true(requests > 0);
        for (size_t failing = 1; failing <= requests; failing++) {
            play(&scenes[i], failing, actual);
            assert_memory_equal(actual, expected, scenes[i].output_size * sizeof(float));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_warm_run_allocates_nothing),
        cmocka_unit_test(a_prepared_run_allocates_nothing),
        cmocka_unit_test(max_plans_bounds_what_changing_shapes_hold),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* How often a model whose caches grow is compiled. test_growing_caches.py checks the results. */
#include "api/models.h"
#include "survive.h"

enum { BATCH = 2, SHARED = 2, DEPTH = 20, WIDTH = 120, CAPACITY = 64, FIRST_LENGTH = 4 };

typedef struct tally {
    int plans, refusals;
} tally;

static void count(void *state, const char *rule, const char *message) {
    (void)message;
    ((tally *)state)->plans += strcmp(rule, "attention") == 0;
    ((tally *)state)->refusals += strcmp(rule, "growing-cache") == 0;
}

static float x[BATCH * WIDTH], caches[2][BATCH * SHARED * CAPACITY * DEPTH];
static int64_t mask[BATCH * CAPACITY];

static void bind_step(const fixture *f, int64_t length, bool in_place) {
    static const char *const names[][2] = {{"past_k", "present_k"}, {"past_v", "present_v"}};
    const og_port *port = og_session_input(f->session, 2);
    const int axis = port->dims[1] < 0 ? 1 : 2;
    int64_t dims[] = {BATCH, SHARED, SHARED, DEPTH};
    dims[axis] = CAPACITY;
    const int64_t strides[] = {dims[1] * dims[2] * DEPTH, dims[2] * DEPTH, DEPTH, 1};
    for (int i = 0; i < 2; i++) {
        const og_tensor cache = {sizeof cache, port->dtype, 4, dims, in_place ? strides : NULL,
                                 caches[i]};
        dims[axis] = length;
        bind_input(f->run, names[i][0], &cache);
        dims[axis]++;
        bind_output(f->run, names[i][1], in_place ? &cache : NULL);
    }
    bind_input(f->run, "x", FLOATS(x, BATCH, 1, WIDTH));
    bind_input(
        f->run, "mask",
        (&(og_tensor){sizeof(og_tensor), OG_I64, 2, (int64_t[]){BATCH, length + 1}, NULL, mask}));
}

static tally decode(const char *path, bool in_place) {
    tally seen = {0};
    fixture *f = open_fixture(path, &(og_session_options){sizeof(og_session_options),
                                                          .trace = count, .trace_state = &seen});
    for (int64_t length = FIRST_LENGTH; length < CAPACITY; length++) {
        bind_step(f, length, in_place);
        execute(f->run);
    }
    close_fixture(f);
    return seen;
}

static void one_plan_serves_all_lengths(void **state) {
    (void)state;
    const char *const paths[] = {"decoder_usual.onnx", "decoder_tokens_first.onnx",
                                 "decoder_halves.onnx", "decoder_selected.onnx"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const tally in_place = decode(paths[i], true), copied = decode(paths[i], false);
        assert_int_equal(in_place.refusals + copied.refusals, 0);
        assert_int_equal(in_place.plans, 1);
        assert_int_equal(copied.plans, 2); /* the first length has its own */
    }
}

static void a_model_that_ends_early_has_shorter_ranges(void **state) {
    (void)state;
    assert_int_equal(decode("decoder_short_table.onnx", true).plans, 2);
}

static void a_refusal_is_remembered(void **state) {
    (void)state;
    assert_int_equal(decode("decoder_mean.onnx", true).refusals, 3); /* once for each range */
}

static void a_report_has_the_true_lengths(void **state) {
    (void)state;
    fixture *f = open_fixture("decoder_usual.onnx", NULL);
    const og_plan_report *report;
    double flops[2];
    for (int i = 0; i < 2; i++) {
        bind_step(f, 10 + i, true);
        execute(f->run);
        assert_ok(og_run_report(f->run, &report, &last_error));
        flops[i] = report->flops;
    }
    assert_true(flops[1] - flops[0] == 2 * 2 * BATCH * WIDTH);
    close_fixture(f);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    for (size_t failing = 1, made = 1; failing <= made; failing++) {
        fixture *f = open_fixture("decoder_usual.onnx", NULL);
        bind_step(f, FIRST_LENGTH, true);
        const size_t before = f->book.requests;
        f->book.failing_request = before + failing;
        SURVIVE(og_run_execute(f->run, &last_error));
        made = f->book.requests - before;
        assert_int_equal(og_run_output(f->run, 1)->dims[2], FIRST_LENGTH + 1);
        close_fixture(f);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_plan_serves_all_lengths),
        cmocka_unit_test(a_model_that_ends_early_has_shorter_ranges),
        cmocka_unit_test(a_refusal_is_remembered),
        cmocka_unit_test(a_report_has_the_true_lengths),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
